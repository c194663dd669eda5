"""Measures whether real examples help an emulator, on a sample that is small enough for a CPU.

    toolemu-local data pull tau-airline
    python -m benchmark.fidelity FOLDER --emulator smollm2-360m --concurrency 1

The sample is whole episodes of tau-airline, one a task: by turns the shortest with a failed call and the
shortest with a follow-up, until there are 40 calls. The tools are imported from the other tasks' episodes,
without examples and with them. Flags after FOLDER go to `fidelity`. The same command resumes.
"""

import json
import subprocess
import sys
from itertools import cycle
from pathlib import Path

from toolemu_local.datasets.catalog import verified_folder
from toolemu_local.fidelity.logs import load_log
from toolemu_local.fidelity.traces import traced_calls
from toolemu_local.options import ERROR_PATTERN

CALLS = 40
ARMS = {"without-examples": ["--no-examples"], "with-examples": []}


def write_logs(folder: Path) -> None:
    log = load_log("tau-airline", ERROR_PATTERN)
    calls = traced_calls(log)
    records = json.loads((verified_folder("tau-airline") / "gpt-4o-airline.json").read_bytes())
    lengths = [
        sum(len(f"{call.said}{call.text}{call.result.value}") for call in trace.calls) for trace in log.traces
    ]
    shortest = sorted(range(len(records)), key=lengths.__getitem__)
    wanted = cycle([lambda traced: traced.call.result.failed, lambda traced: traced.derived_from])
    chosen: dict[int, int] = {}
    while sum(len(calls[number]) for number in chosen.values()) < CALLS:
        holds = next(wanted)
        number = next(
            n for n in shortest if records[n]["task_id"] not in chosen and any(map(holds, calls[n]))
        )
        chosen[records[number]["task_id"]] = number
    others = [number for number, record in enumerate(records) if record["task_id"] not in chosen]
    for name, numbers in (("sample", chosen.values()), ("others", others)):
        lines = (
            {
                "task_id": records[n]["task_id"],
                "world": {"now": log.traces[n].world.now},
                "messages": records[n]["traj"],
            }
            for n in numbers
        )
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def main(folder: Path, flags: list[str]) -> None:
    def command(*words: str) -> None:
        subprocess.run([sys.executable, "-m", "toolemu_local", *words], cwd=folder, check=True)

    folder.mkdir(parents=True, exist_ok=True)
    write_logs(folder)
    for arm, choice in ARMS.items():
        if not (folder / arm).exists():
            toolkit = ["--name", "Airline", "--description", "An airline's booking system.", "-o", arm]
            command("suite", "import-tools", "--traces", "others.jsonl", *toolkit, *choice)
    for arm in ARMS:
        command("fidelity", "--traces", "sample.jsonl", "--suite", arm, "--html", f"{arm}.html", *flags)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
