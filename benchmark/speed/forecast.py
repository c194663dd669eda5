"""How far `--dry-run`'s estimate is from what a run then counts."""

import argparse
import tempfile
from pathlib import Path

import toolemu_local
from benchmark.speed.lifelike import uneven
from tests.scripted import ScriptedServer
from toolemu_local.api import dry_run
from toolemu_local.inference.session import Session
from toolemu_local.options import RunOptions, SessionOptions
from toolemu_local.runs.forecast import forecasts_of
from toolemu_local.runs.record import Job
from toolemu_local.runs.recording import Recording

PILOT = 8
RECORDING = Path(__file__).parents[2] / "tests/releases/recordings/smollm2-135m.sqlite"


def compare(title, forecast, calls, counts=("prompt_tokens", "evaluated_tokens", "generated_tokens")):
    print(title)
    for name in ("calls", *counts):
        estimated = sum(getattr(work, name) for work in forecast.roles.values())
        counted = sum(getattr(call, name, 1) for call in calls)
        print(f"  {name:<17}{estimated:>9,} estimated,{counted:>9,} counted, {estimated / counted - 1:+.0%}")


def calls_of(recording, but=()):
    return [call for key in recording.digests if key not in but for call in recording.read(key)[1]]


def recorded(run, store, folder):
    """The estimate that an empty store would have given. The run must have begun cold, and unstored."""
    with (
        Recording.open(run, store) as recording,
        Session(SessionOptions(store=folder / "none.sqlite"), dry=True) as session,
    ):
        [forecast] = forecasts_of(
            session, [Job(recording.spec, recording.info, keys=list(recording.digests))]
        )
        compare(f"{run}, {len(recording.digests)} episodes", forecast, calls_of(recording))


def scripted(folder):
    """The server reuses no prompt, and counts four characters as a token."""
    with ScriptedServer(uneven) as server:
        store, counts = folder / "scripted.sqlite", ("prompt_tokens", "generated_tokens")
        options = {"agent": server.model(), "agent_format": "json", "suite": "starter", "store": store}
        before = dry_run({"": RunOptions(**options)})[""].forecast
        toolemu_local.run(**options, limit=PILOT, shuffle=True, name="pilot")
        after = dry_run({"": RunOptions(**options)})[""].forecast
        toolemu_local.run(**options, name="whole")
    with Recording.open("pilot", store) as pilot, Recording.open("whole", store) as whole:
        compare("A scripted server, with an empty store", before, calls_of(whole), counts)
        compare(f"The rest, after {PILOT} episodes", after, calls_of(whole, but=pilot.digests), counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "run", nargs="?", help="default: a recording of the 135M model, and a scripted server"
    )
    parser.add_argument("--store")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recorded(given.run or "demo", given.store if given.run else RECORDING, Path(folder))
        if not given.run:
            scripted(Path(folder))


if __name__ == "__main__":
    main()
