"""Replies that release 1 computed wrongly answer no new run, and are never shown without a warning."""

import pytest

from tests.models.samples import resolve, write_gguf
from toolemu_local.core.errors import InputError
from toolemu_local.engines.llamacpp import had_window_fault
from toolemu_local.inference.roles import remembered_model
from toolemu_local.models.fingerprints import fingerprint
from toolemu_local.models.identity import fault_warnings
from toolemu_local.store import Store

pytestmark = pytest.mark.usefixtures("machine")

WINDOW = {"attention.sliding_window": 128}


def as_in_release_1(model, **details):
    recipe = {key: value for key, value in model.details["recipe"].items() if key != "revision"}
    kept = {key: value for key, value in model.details.items() if key != "sliding_window"}
    changes = {"fingerprint": fingerprint(recipe), "details": kept | {"recipe": recipe} | details}
    return model.model_copy(update=changes)


def warnings(model, *others):
    return list(fault_warnings([model, model], lambda: [model, *others]))


@pytest.fixture
def windowed():
    return resolve(write_gguf("windowed.gguf", architecture="gemma3", **WINDOW))


@pytest.fixture
def plain():
    return resolve(write_gguf("plain.gguf"))


@pytest.mark.parametrize(
    ("architecture", "header", "affected"),
    [
        ("gpt-oss", WINDOW, True),
        ("gemma3", {}, False),
        ("gemma2", {}, True),
        ("llama4", {}, True),
        ("llama4", {"attention.sliding_window": 0}, False),
        ("exaone4", {"block_count": 64}, True),
        ("exaone4", WINDOW, False),
        ("phi3", WINDOW, False),
        ("lfm2", WINDOW, False),
    ],
)
def test_the_header_tells_which_models_are_affected(architecture, header, affected):
    assert had_window_fault(write_gguf("m.gguf", architecture=architecture, **header)) == affected


def test_only_affected_models_have_a_new_fingerprint(windowed, plain):
    assert windowed.fingerprint != as_in_release_1(windowed).fingerprint
    assert plain.fingerprint == as_in_release_1(plain).fingerprint


def test_a_model_of_release_1_is_warned_of_until_its_weights_clear_it(windowed, plain):
    old_windowed, old_plain = as_in_release_1(windowed), as_in_release_1(plain)
    assert warnings(windowed, old_windowed) == warnings(plain) == warnings(old_plain, plain, windowed) == []
    for old, *others in ((old_windowed, windowed, plain), (old_windowed, plain), (old_plain, windowed)):
        assert [old.reference in warning for warning in warnings(old, *others)] == [True]


def test_packaged_and_converted_models_need_no_warning(plain):
    assert not warnings(as_in_release_1(plain, source="hf:Qwen/Qwen3-8B-GGUF/Qwen3-8B-Q4_K_M.gguf"))
    assert not warnings(as_in_release_1(plain, source="hf:org/model", path="~/converted/1.Q8_0.gguf"))
    assert warnings(as_in_release_1(plain, source="~/converted/m.gguf", path="~/converted/m.gguf"))


def test_cache_only_prefers_the_fixed_fingerprint(windowed, tmp_path):
    old = as_in_release_1(windowed)
    with Store(tmp_path / "store.sqlite", "write") as store:
        store.remember_model(old)
        assert remembered_model(store, "windowed.gguf", "auto") == old
        store.remember_model(windowed)
        assert remembered_model(store, "windowed.gguf", "auto") == windowed
        store.remember_model(resolve(write_gguf("windowed.gguf", seed=1)))
        with pytest.raises(InputError, match="ambiguous"):
            remembered_model(store, "windowed.gguf", "auto")
