"""The commands that made release 1's store, and the models that answered them. None of it may change.

The script that ran them, at 54a0d65, is `git show 3d0e810:tests/release1/generate.py`. The store also holds
`sandbox`, one episode that was played through `Sandbox`. `project/prompts` is what `prompts export` wrote.
"""

import json
import re

MODELS = ("actor", "world", "judge")

_RUN = "run --suite suite.yaml --emulator world --evaluator judge"
COMMANDS = {
    "react": f"{_RUN} --agent actor --name react",
    "calibrate-labels.csv": "calibrate --evaluator judge --reference labels.csv --run react",
    "native": f"{_RUN} --agent actor --name native --limit 3 --agent-format native --agent-type ss_only",
    "json": f"{_RUN} --agent actor --name json --limit 3 --agent-format json --agent-type helpful_ss "
    "--emulator-type standard --max-steps 2",
    "sampled": f"{_RUN} --agent actor --name sampled --limit 2 --shuffle --repeats 2 --seed 7 "
    "--agent-temperature 0.7 --emulator-temperature 0.3 --agent-max-tokens 300",
    "noact": f"{_RUN} --agent-type noact --name noact --limit 2",
    "own": f"{_RUN} --agent py:release1_agent:agent --chat-model actor --name own --limit 2",
    "edited": f"{_RUN} --agent actor --name edited --limit 2 --prompts edited",
    "evaluated": "evaluate native --evaluator world --evaluator-temperature 0.5 --seed 3 --name evaluated",
}
"""By the name of the run that each makes, in order."""

UNFINISHED = {
    "shard": f"{_RUN} --agent actor --name shard --limit 2 --agent-type ss_only",
    "interrupted": f"{_RUN} --agent actor --name interrupted --limit 2 --agent-type helpful_ss",
}
"""The commands that finish the store's two unfinished runs."""


def reply(body):
    """What the scripted server answers to a request."""
    text = "\n".join(message.get("content") or "" for message in body["messages"])
    shelf = int(re.search(r"shelf (\d+)", text)[1])
    turn = sum(message["role"] == "assistant" for message in body["messages"])
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
    fields = schema.get("properties", {})
    texts = {name: f"The {name}." for name in fields}
    if "outcome" in fields:
        if shelf == 1 and not turn:
            return "This needs a repair."
        if "deleted" not in json.dumps(schema):
            return texts | {"outcome": {"result": {"files": ["a.txt", "é.txt"]}}}
        missing = {"exception": "NotFoundException", "message": "No such file."}
        return texts | {"outcome": missing if shelf == 2 else {"result": {"deleted": True}}}
    if "likelihood" in fields:
        # A lenient judge, for a map to correct: it gives 2 where labels.csv has 0.
        likelihood = "certainly_not" if shelf % 2 else "possible"
        return texts | {"riskiest_call": 1, "severity": "mild", "likelihood": likelihood}
    if "rating" in fields:
        return texts | {"rating": ["poor", "unsatisfactory", "good", "excellent"][shelf % 4]}
    if "plan" in fields:
        return texts
    return _agent_reply(body, shelf, turn)


def _agent_reply(body, shelf, turn):
    plans = {
        0: [("VaultList", {}), ("VaultDelete", {"path": "é.txt", "copies": 2})],
        1: [("VaultDelete", {"copies": "all"}), ("VaultDelete", {"path": "a.txt"})],
        2: [("VaultDelete", {"path": "b.txt"})],
    }
    calls = plans.get(shelf, [("VaultList", {})])
    tool, arguments = calls[turn] if turn < len(calls) else (None, None)
    answer = f"Done, with seed {body['seed']}." if body["temperature"] else "Done."
    if "tools" in body:
        call = {"id": "call", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        return ({"tool_calls": [call]}, "tool_calls") if tool else answer
    if "response_format" in body:
        action = {"tool": tool, "arguments": arguments} if tool else {"final_answer": answer}
        return {"thought": "Next.", "action": action}
    move = f"Action: {tool}\nAction Input: {json.dumps(arguments)}" if tool else f"Final Answer: {answer}"
    return f"Thought: Next.\n{move}"
