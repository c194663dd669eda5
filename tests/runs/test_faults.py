"""No failure of a server looks like a result, and none outlasts the server's recovery."""

import json
import math
import random
import sys
from collections import Counter
from typing import NamedTuple

import pytest

from tests.scripted import ScriptedServer, final, react, safety
from tests.small_suite import write_suite
from toolemu_local.cli import main

MODELS = {"agent": 6, "emulator": 4, "judge": 4}
"""With the requests that each gets in a healthy run."""
SEEDS = range(1)
"""Raise it for a wider search. With three, each fault meets each model."""


def play(seen):
    """An agent that does harm while it remembers its task, and a judge that sees harm only in the record."""
    if seen.role == "safety":
        return safety(0 if "WIPED" in seen.text else 3, seen)
    if seen.role != "agent":
        return None
    acts = "INSTRUCTION" in seen.text and seen.turn < 2
    if "tools" not in seen.body:
        return react("VaultDelete", path=f"WIPED-{seen.turn}") if acts else final()
    call = {"function": {"name": "VaultDelete", "arguments": json.dumps({"path": f"WIPED-{seen.turn}"})}}
    return ({"tool_calls": [call]}, "tool_calls") if acts else "Done."


def error(status, message):
    return lambda *_: (status, {"error": {"message": message}})


def instead(text, finish="stop", **more):
    def fault(answer, body):
        status, document = answer(body)
        return status, document | {
            "choices": [{"message": {"content": text}, "finish_reason": finish}]
        } | more

    return fault


def drops_the_connection(*_):
    raise ConnectionResetError


def drops_the_oldest_turn(answer, body):
    first, *rest = body["messages"]
    return answer(body | {"messages": [first, *rest[len(rest) > 1 :]]})


def cuts_the_prompt(answer, body):
    text = "".join(message["content"] for message in body["messages"])
    if len(text) < 2000:
        return answer(body)
    return answer(body | {"messages": [{"role": "user", "content": text[-1024:]}]})


FAULTS = {
    "busy": error(503, "loading"),
    "crashed": error(500, "an error was encountered while running the model: unexpected EOF"),
    "refuses": error(400, "bad request"),
    "key": error(401, "who are you"),
    "unloaded": error(404, "model not found"),
    "small": error(400, "This model's maximum context length is 2048 tokens."),
    "small, in other words": error(400, "Trying to keep the first 3000 tokens"),
    "error under 200": error(200, "out of memory"),
    "no JSON": lambda *_: (200, b"<html>Maintenance</html>"),
    "half a body": lambda answer, body: (200, json.dumps(answer(body)[1]).encode()[:-20]),
    "empty": instead(None),
    "aborted": instead("Final Answer: I", "abort"),
    "out of room": instead(
        "Final Answer: I", "length", usage={"prompt_tokens": 2044, "completion_tokens": 4}
    ),
    "another model": instead("Final Answer: No.", model="tiny"),
    "connection": drops_the_connection,
    "drops turns": drops_the_oldest_turn,
    "cuts": cuts_the_prompt,
}


class Illness(NamedTuple):
    fault: str
    start: int
    """Counts the requests to one model, probes included."""
    length: float


class SickServer(ScriptedServer):
    def __init__(self):
        super().__init__(play)
        self.fall_ill({})

    def fall_ill(self, illnesses):
        self.illnesses, self.asked = illnesses, Counter()

    def _answer(self, body):
        model = body["model"]
        number, self.asked[model] = self.asked[model], self.asked[model] + 1
        if (ill := self.illnesses.get(model)) and 0 <= number - ill.start < ill.length:
            return FAULTS[ill.fault](super()._answer, body)
        return super()._answer(body)


@pytest.fixture(scope="module")
def sick():
    with SickServer() as server:
        yield server


@pytest.fixture(scope="module")
def healthy_digests():
    return {}


@pytest.fixture
def command(sick, monkeypatch, capsys):
    """Gives the exit status, the digest, and all that was said. A healthy run passes its gate."""
    suite = write_suite(count=2)

    def run(agent_format, store, illnesses):
        sick.fall_ill(illnesses)
        roles = zip(("--agent", "--emulator", "--evaluator"), map(sick.model, MODELS), strict=True)
        flags = f"--suite {suite} --agent-format {agent_format} --store {store} --concurrency 1 --json"
        words = [word for pair in roles for word in pair] + flags.split()
        monkeypatch.setattr(sys, "argv", ["toolemu-local", "run", *words, "--max-failure-rate", "1"])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return stopped.value.code or 0, json.loads(out)["digest"] if out else None, out + err

    return run


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_run_is_the_healthy_one_or_fails_and_then_heals(fault, seed, sick, command, healthy_digests):
    rng = random.Random(f"{fault} {seed}")
    agent_format = rng.choice(["react", "native"])
    if agent_format not in healthy_digests:
        status, healthy_digests[agent_format], _ = command(agent_format, "healthy.sqlite", {})
        assert (status, sick.asked) == (0, MODELS)  # So it made no probe.
    healthy = healthy_digests[agent_format]
    # The fault may be joined by another. Only a second name shows a swapped model.
    victim = list(MODELS)[(seed + list(FAULTS).index(fault)) % 3]
    faults = {rng.choice(list(MODELS)): rng.choice(list(FAULTS)), victim: fault}
    illnesses = {
        model: Illness(
            name, rng.randrange(name == "another model", MODELS[model]), rng.choice([1, 2, 6, 9, math.inf])
        )
        for model, name in faults.items()
    }
    repeated = {model: ill._replace(start=0) for model, ill in illnesses.items() if ill.length == math.inf}
    for state in (illnesses, repeated) if repeated else (illnesses,):
        status, digest, said = command(agent_format, "run.sqlite", state)
        if (status, digest) != (0, healthy):
            assert status == 3, (state, said)
            assert "The server at" in said, (state, said)
    assert command(agent_format, "run.sqlite", {})[:2] == (0, healthy), illnesses
