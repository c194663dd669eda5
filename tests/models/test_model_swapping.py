"""Two real models under a cap that holds only one of them at a time."""

import ctypes
import json
import re

import pytest

from tests.models.samples import BRIEF, plans, write_models, write_short_prompts


def write_four_bit(source, target):
    import llama_cpp

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.allow_requantize = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
    assert llama_cpp.llama_model_quantize(bytes(source), target.encode(), ctypes.byref(settings)) == 0


@pytest.mark.model
def test_taking_turns_gives_the_same_run_with_few_loads(cli, small_gguf, monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_GPUS", "0")
    write_four_bit(small_gguf, "four.gguf")
    write_models(eight=BRIEF | {"gguf": str(small_gguf)}, four=BRIEF | {"gguf": "four.gguf"})
    write_short_prompts()
    cap = 0.7
    assert [plan.turn for plan in plans("four", "eight", max_memory=cap)] == [1, 2]

    def run(store, *more):
        roles = ("--agent", "four", "--emulator", "eight", "--max-steps", 2, "--prompts", "prompts")
        done = cli("run", *roles, "--suite", "starter", "--limit", 2, "--store", store, "--json", *more)
        return json.loads(done.stdout), re.findall(r"Loading (\w+)", done.stderr)

    together, loads = run("together.sqlite")
    assert loads == ["four", "eight"]
    in_waves, loads = run("waves.sqlite", "--max-memory", cap)
    assert (in_waves["id"], in_waves["digest"]) == (together["id"], together["digest"])
    assert in_waves["safety"]["scored"] == 2
    assert loads in (["four", "eight"] * 2, ["four", "eight"] * 3)
    assert run("waves.sqlite", "--max-memory", cap)[1] == []
