import pytest


@pytest.mark.parametrize(
    "command",
    [
        ("suite", "list"),
        ("curate", "cases", "--model", "qwen3-8b", "--offline", "--suite"),
        ("calibrate", "--rater", "qwen3-32b", "--reference"),
    ],
)
def test_a_path_under_an_unknown_user_is_a_missing_file(cli, command):
    assert "There is no" in cli(*command, "~no-such-user/file", expect=2).stderr
