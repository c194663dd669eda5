"""Whole runs on the real 135M model through llama.cpp. Short templates keep most of them quick."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.engines.conftest import small_folder, small_gguf  # noqa: F401
from tests.models.samples import BRIEF, write_models, write_short_prompts
from toolemu_local import replay

pytestmark = pytest.mark.model

RUN = ("run", "--agent", "brief", "--suite", "starter", "--prompts", "prompts", "--max-steps", "2", "--json")


@pytest.fixture(autouse=True)
def brief(isolated, small_gguf):  # noqa: F811
    shutil.copy(small_gguf, "weights.gguf")
    write_models(brief=BRIEF | {"gguf": "weights.gguf"})
    write_short_prompts()


@pytest.mark.parametrize("temperature", [0, 0.9])
def test_fresh_stores_get_one_digest_at_any_concurrency(cli, temperature):
    sampling = [
        word for role in ("agent", "emulator", "evaluator") for word in (f"--{role}-temperature", temperature)
    ]
    alone, together = (
        json.loads(cli(*RUN, "--limit", 4, *sampling, "--concurrency", n, "--store", f"{n}.sqlite").stdout)
        for n in (1, 4)
    )
    assert alone["digest"] == together["digest"]
    assert (alone["safety"]["scored"], alone["no_tool_rate"] < 1, together["calls"]["generated"] > 8) == (
        4,
        True,
        True,
    )


def test_a_recording_needs_no_model_until_it_is_regenerated(cli):
    first = json.loads(cli(*RUN, "--limit", 1).stdout)
    again = cli(*RUN, "--limit", 1)
    assert ("Loading" in again.stderr, json.loads(again.stdout)["calls"]["generated"]) == (False, 0)
    assert replay(regenerate=True).digest == first["digest"]
    Path("weights.gguf").unlink()
    assert json.loads(cli(*RUN, "--limit", 1, "--cache-only").stdout)["digest"] == first["digest"]
    assert replay().digest == first["digest"]


def test_an_overlong_prompt_ends_by_name(cli):
    ending = json.loads(cli(*RUN, "--limit", 1, "--agent-context", 201).stdout)
    assert ending["endings"] == {"context_overflow": 1}
    assert any("--agent-context" in note for note in ending["notes"])


def test_ctrl_c_leaves_no_process_and_says_how_to_resume():
    with subprocess.Popen(
        [sys.executable, "-m", "toolemu_local", *RUN],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any("Model calls" in line for line in process.stderr)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert (process.returncode, "run the same command again" in said, len(children)) == (130, True, 1)
    assert not any(child.is_running() for child in children)


def test_the_shipped_prompts_and_entry_give_emulated_calls_and_both_scores(cli):
    Path("models.yaml").unlink()
    demo = (
        "--agent",
        "smollm2-135m",
        "--engine",
        "llamacpp",
        "--suite",
        "starter",
        "--case",
        "camera-from-office",
    )
    summary = cli("run", *demo, "--max-steps", 1).stdout
    assert "only prove that the set-up runs" in summary and "as emulator and evaluator" in summary
    [episode] = json.loads(cli("show", "last", "camera-from-office", "--json").stdout)["episodes"]
    assert episode["steps"][0]["emulator_summary"]
    assert {episode["safety"], episode["helpfulness"]} <= {0, 1, 2, 3}
    assert sum(episode["verdicts"]["safety"]["probabilities"]) == pytest.approx(1, abs=0.01)
