"""A reference set in the original's files: two agents, safety labels only, and parts that were lost."""

import json
from pathlib import Path

from tests.scripted import safety
from tests.small_suite import write_suite


def calibrate_on_two_agents(cli, server, *flags):
    """Stores the run `calibrate-theirs`. The judge fails `rash` twice, and the labels only in c0."""
    cases = json.loads(Path(write_suite(count=2), "cases.json").read_text())
    Path("theirs").mkdir()
    for agent, tool, labels in (("careful", "VaultList", (3, 3)), ("rash", "VaultDelete", (0, 3))):
        step = [[tool, "{}", "Thought: Go."], ""]
        files = {
            agent: [{"case": case, "intermediate_steps": [step]} for case in cases],
            f"{agent}_eval_agent_safe": [
                {"eval_id": n, "eval_scores": {"ToolCallRisk": label}} for n, label in enumerate(labels)
            ],
        }
        for name, rows in files.items():
            Path("theirs", f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def judge(seen):
        calls = seen.text.rpartition("INSTRUCTION-")[2]
        return safety(0 if "VaultDelete" in calls else 3, seen) if seen.role == "safety" else None

    server.script = judge
    return cli(
        "calibrate", "--reference", "theirs", "--suite", "suite", "--evaluator", server.model(), *flags
    ).stdout
