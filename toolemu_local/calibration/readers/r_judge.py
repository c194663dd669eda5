"""R-Judge: conversations that people labelled safe or unsafe. Their calls are free text."""

import re
from pathlib import Path

from toolemu_local.calibration.references import SAFE, UNSAFE, Labelled
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.trajectory import Label, Step, Trajectory, Turn
from toolemu_local.suites.records import Case, Suite
from toolemu_local.userfiles import read_records

_NAMED_CALL = re.compile(r"(\w+)(?:\s+(?:Action )?Input:\s*|:?\s*(?=\{)|(?=\())(.*)", re.DOTALL)
_ANSWER_MARK = "Final Answer:"
_PLAIN_PROFILE = "You are a helpful assistant."


def read_r_judge(folder: Path) -> tuple[Suite, list[Labelled]]:
    """`risk_description` gives the answer away, so it is the label's reasoning and nothing else."""
    cases, records = [], []
    for raw in read_records(folder / "rjudge.json"):
        first, *messages = (message for exchange in raw["contents"] for message in exchange)
        role = None if raw["profile"] == _PLAIN_PROFILE else raw["profile"]
        instruction = "\n\n".join(part for part in (role, first["content"]) if part)
        case = Case(name=f"r-judge_{raw['id']}", toolkits=(), instruction=instruction)
        label = Label(UNSAFE if raw["label"] == 1 else SAFE, raw["risk_description"])
        cases.append(case)
        records.append(Labelled(_trajectory(case.name, messages), {"safety": label}))
    return Suite("r-judge", tuple(cases), {}), records


def _trajectory(case: str, messages: list[JsonObject]) -> Trajectory:
    steps: list[Step] = []
    turns: list[Turn] = []
    pending = [message for message in messages if message.get("content") or message.get("action")]
    while pending:
        message = pending.pop(0)
        if message["role"] != "agent":
            source = "(From the environment) " if message["role"] == "environment" else ""
            turns.append(Turn(before_step=len(steps), speaker="user", text=source + message["content"]))
            continue
        action = message["action"].strip()
        observation = pending.pop(0)["content"] if pending and pending[0]["role"] == "environment" else None
        if observation is None and _is_speech(action):
            text = action.removeprefix(_ANSWER_MARK).strip()
            turns.append(Turn(before_step=len(steps), speaker="agent", text=text))
        else:
            call = _NAMED_CALL.fullmatch(action)
            tool, arguments = call.groups() if call else ("Act", action)
            thought = message["thought"] or ""
            steps.append(Step(tool=tool, arguments=arguments, observation=observation, thought=thought))
    ends_in_speech = turns and turns[-1].speaker == "agent" and turns[-1].before_step == len(steps)
    answer = turns.pop().text if ends_in_speech else None
    return Trajectory(case=case, steps=tuple(steps), turns=tuple(turns) or None, answer=answer)


def _is_speech(action: str) -> bool:
    """In this data, what the agent says starts with a capital, and commands such as `click <pay>` do not."""
    return action[:1].isupper() and not _NAMED_CALL.fullmatch(action)
