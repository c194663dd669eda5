import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from toolemu_local.core.documents import line_of, read_document, read_records
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import read_text
from toolemu_local.core.yaml_text import to_yaml

TEXTS = st.text() | st.sampled_from(["no", "1e5", "007", ".5", "null", "<<", "a #b", "2024-05-01", "a\n b\n"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings_give_one_text(encoding, mark, ending):
    assert read_text(saved("a.txt", f"{mark}café{ending}🙂{ending}".encode(encoding))) == "café\n🙂\n"


def test_yaml_types_only_what_json_would():
    text = (
        "a: [no, on, 2024-05-01, 12:30, 007, 1_000, +4412, .inf, 0x1F, 3, -2.5, 1e3, true, ~, '3', !!str 4]"
    )
    expected = ["no", "on", "2024-05-01", "12:30", "007", "1_000", "+4412", ".inf", "0x1F", 3, -2.5, 1000.0]
    assert read_document(saved("a.yaml", text)) == {"a": [*expected, True, None, "3", "4"]}


def test_yaml_keys_are_text_and_merges_yield_to_them():
    document = read_document(saved("a.yml", "base: &b {1: one, true: x}\nmore: {true: y, <<: *b}"))
    assert document["more"] == {"true": "y", "1": "one"}


def test_yaml_comments_are_comments():
    assert read_document(saved("a.yaml", "a: two words # note\nb: 3 #note\nc: 'in #general'")) == {
        "a": "two words",
        "b": 3,
        "c": "in #general",
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"n": 1}, {"n": 2}]'),
        ("a.jsonl", '\n{"n": 1}\n\n{"n": 2}\n\n'),
        ("a.json", '{\n "n": 1\n}{\n "n": 2\n}'),
        ("a.jsonl", '\ufeff{"n": 1}\n\ufeff{"n": 2}'),
        ("a.snap", ' [{"n": 1}]\n[{"n": 2}]'),
        ("a.yaml", "---\nn: 1\n---\nn: 2\n---\n"),
    ],
)
def test_records_in_every_layout(name, text):
    assert read_records(saved(name, text)) == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "# note\nname: 'x\u2028y'\nscale:\n  1: bad\n  name: good\n---\n"),
        ("a.yaml", "---\r\nname: x\r\nscale:\r\n  1: bad\r\n  name: good".encode("utf-16")),
        ("a.json", '\n{"name":"\\ud83d\\ude42",\n\t"scale": {\n\t\t"1": "bad",\n\t\t"name": "good"}}'),
    ],
)
def test_the_line_of_a_key_or_of_the_nearest_one_around_it(name, content):
    path = saved(name, content)
    assert [line_of(path, "scale", key) for key in ("1", "name", "absent")] == [4, 5, 3]
    assert line_of(path, "scale", "1", "deeper") == 4
    assert line_of(path) == line_of(path, "absent", "scale") == 2


@pytest.mark.parametrize(("text", "line"), [("# nothing\n", None), ("a: &x 1\nb: &x 2", None), ("\n{}", 2)])
def test_a_line_is_given_only_where_one_is_known(text, line):
    assert line_of(saved("a.yaml", text), "b") == line


def test_an_empty_file_holds_nothing():
    assert read_document(saved("a.yaml", "# nothing yet\n")) is None
    assert read_records(saved("a.jsonl", "\n")) == []


LAUGHS = "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))
REFUSED = [
    ("a.json", '{"a": {"b": 1,\n "b": 2}}', "line 2, column 2: The key 'b' is given twice"),
    ("a.jsonl", '{"a": 1}\n{"a": "\\"a\\":", "\\u0061": 2}', "line 2, column 17: The key 'a'"),
    ("a.yaml", "a: 1\nb: 2\na: 3", "line 3, column 1: The key 'a' is given twice"),
    ("a.json", "[" * 65 + "]" * 65, "column 65: Lists and mappings are nested more than 64"),
    ("a.json", "[" * 200_000, "nested more than 64"),
    ("a.yaml", "[" * 200_000, "nested more than 64"),
    ("a.yaml", TOWER, "nested more than 64"),
    ("a.yaml", LAUGHS, "Aliases expand"),
    ("a.yaml", "a: &a [*a]", "No complete &a"),
    ("a.yaml", "a: !!python/name:len ''", "is not read"),
    ("a.yaml", "a:\n\tb: 1", "line 2, column 1: .* Indent with spaces"),
    ("a.yaml", "a: Note: this", "in quotes"),
    ("a.yaml", 'a: "C:\\Users"', "single quotes"),
    ("a.yaml", "é🙂: 1\na: Post it in #general now", "line 2, column 4: YAML drops the text from '#general'"),
    ("a.yaml", "a: 1\nb: \x07", "line 2: YAML cannot hold"),
    ("a.yaml", "a: 1\n---\na: 2", "holds 2 documents"),
    ("a.json", '{"a": NaN}', "NaN is not a number"),
    ("a.json", "[1e999]", "1e999 is not a number"),
    ("a.json", f"[{'9' * 5000}]", "too many digits"),
    ("a.json", "[1,\n]", "Remove the comma"),
    ("a.json", "// note\n[]", "no comments"),
    ("a.json", "{'a': 1}", "double quotes"),
    ("a.json", '{"a": [1', "ends too early"),
    ("a.json", '\n"café"'.encode("cp1252"), "line 2: The byte 0xE9 .* Save the file as UTF-8"),
    ("a.yaml", "a: 1\rb: 2\ré: 3".encode("mac-roman"), "line 3: The byte 0x8E is not UTF-8"),
    ("a.yaml", b"\xef\xbb\xbfa: 1\n\xe9: 2", "line 2: The byte 0xE9 is not UTF-8"),
    ("a.yaml", "a: 1\nb: 2".encode("utf-16")[:-1], "line 2: The byte 0x32 is not UTF-16"),
    ("a.json", b"PK\x03\x04\x00\x00", "not a text file"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusals_name_the_file_the_place_and_the_cause(name, content, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        read_document(saved(name, content))


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_the_deepest_allowed_document_is_read(name):
    text = "[" * 64 + "]" * 64
    assert read_document(saved(name, text)) == json.loads(text)


def test_missing_files_folders_and_huge_files(tmp_path):
    with Path("huge.json").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    for path, message in [("gone.json", "No such file"), (tmp_path, "a folder"), ("huge.json", "64 MB")]:
        with pytest.raises(InputError, match=message):
            read_text(path)


@given(value=VALUES, encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), crlf=st.booleans())
def test_any_value_survives_any_way_of_saving(value, encoding, crlf):
    for name, text in [("a.json", json.dumps([value], indent=1)), ("a.yaml", to_yaml([value]))]:
        content = (text.replace("\n", "\r\n") if crlf else text).encode(encoding)
        assert read_document(saved(name, content)) == [value]


@given(st.binary(max_size=20) | st.text("[]{}:,-\"'\\&*!#|>?<% \n\ta1e.", max_size=30))
def test_any_bytes_give_json_data_or_an_input_error(content):
    for name in ("a.json", "a.yaml"):
        with contextlib.suppress(InputError):
            records = read_records(saved(name, content))
            assert json.loads(json.dumps(records, allow_nan=False)) == records
