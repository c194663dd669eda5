"""What a warm start saves a second command, on a case that the first did not have."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmark.speed.counting import gguf_of
from benchmark.speed.processes import command
from toolemu_local.engines.local.reuse import stored_files

COMMANDS = {
    "first command": ("podcast-discount",),
    "new case, cold": ("dental-subscription", "--cold-start"),
    "new case, warm": ("dental-subscription",),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m", help="a name in models.yaml")
    model = parser.parse_args().model
    entry = {"base": model, "gguf": gguf_of(model)}
    print(f"{'':14}  seconds  evaluated  generated  digest")
    with tempfile.TemporaryDirectory() as home:
        (models := Path(home, "models.yaml")).write_text(json.dumps({"models": {"bench": entry}}))
        run = command("run", "--agent", "bench", "--engine", "llamacpp", "--models", models, "--json")
        for number, (name, flags) in enumerate(COMMANDS.items()):
            started = time.perf_counter()
            output = subprocess.check_output(
                [*run, "--store", f"{home}/{number}.sqlite", "--suite", "starter", "--case", *flags],
                env=os.environ | {"TOOLEMU_LOCAL_HOME": home},
            )
            seconds, result = time.perf_counter() - started, json.loads(output)
            tokens = (f"{result['tokens'][kind]:10,}" for kind in ("evaluated", "generated"))
            print(f"{name:14}{seconds:9.1f}", *tokens, f" {result['digest'][:12]}", flush=True)
        size = sum(stored_files(Path(home, "prefixes")).values())
        print(f"The prefixes take {size / 1e6:,.0f} MB.")


if __name__ == "__main__":
    main()
