"""`models ...`, `bundle` and `doctor`: the models, and the machine that runs them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolemu_local import paths
from toolemu_local.cli.options import App, Json, Without
from toolemu_local.core.errors import CheckFailedError, InputError
from toolemu_local.options import ModelOptions
from toolemu_local.reports.console import notice, print_json, print_table, say

if TYPE_CHECKING:
    from toolemu_local.engines.pool import EnginePool


app = App(no_args_is_help=True, help="List, download and check models.")

Chosen = Annotated[ModelOptions, Without(("concurrency", "cold_start"))]
References = Annotated[
    list[str],
    typer.Argument(
        metavar="MODEL",
        help="Give names from `models list`, .gguf files, folders or hf:org/repo[/file.gguf].",
    ),
]


@app.command("list")
def list_models(options: Chosen, as_json: Json = False) -> None:
    """List the named models, and how each would run on this machine."""
    from toolemu_local.engines.pool import EnginePool
    from toolemu_local.models.hardware import gigabytes

    pool = EnginePool(options, notice)
    rows = [{"name": name, "description": text} | _plan(pool, name) for name, text in pool.names().items()]
    if as_json:
        print_json(rows)
        return

    def cells(row: dict[str, Any]) -> tuple[str, ...]:
        if "engine" not in row or row["engine"] == "server":
            return (row.get("engine", "-"), "-", "-", "-", "no" if row["problem"] else "-")
        size = gigabytes(row["download_bytes"]) if row["download_bytes"] else "unknown"
        memory = "unknown" if row["least_bytes"] is None else gigabytes(row["least_bytes"])
        runs = "yes" if not row["problem"] else "no" if row["turn"] else "too large"
        return (row["engine"], row["precision"], "cached" if row["cached"] else size, memory, runs)

    headers = ("Name", "Engine", "Precision", "Download", "Memory", "Runs here", "Description")
    print_table(headers, ((row["name"], *cells(row), row["description"]) for row in rows))
    if any(row["problem"] for row in rows):
        notice("`toolemu-local run --agent NAME --dry-run` says why a model does not run here.")


def _plan(pool: "EnginePool", name: str) -> dict[str, Any]:
    """A model's plan, or only its problem: one faulty entry must not hide the others."""
    try:
        (plan,) = pool.describe({name: pool.profile(name).context})
    except InputError as error:
        return {"problem": str(error)}
    return plan.model_dump(mode="json", exclude={"reference"})


@app.command("pull")
def pull_models(references: References, options: Chosen, as_json: Json = False) -> None:
    """Download and convert weights ahead of a run.

    With --engine, it also fetches weights that could not run on this machine.
    """
    from toolemu_local.models.fingerprints import weight_digests
    from toolemu_local.models.hardware import gigabytes
    from toolemu_local.models.planning import pull

    rows: list[dict[str, Any]] = []
    for choice in pull(references, options, notice):
        weights = choice.weights
        found = {"name": choice.reference, "engine": choice.driver.name, "path": str(weights.path)}
        rows.append(found | {"bytes": weights.size, "digests": weight_digests(weights, notice)["weights"]})
    if as_json:
        print_json(rows)
        return
    for row in rows:
        say(f"{row['name']} is ready for {row['engine']} ({gigabytes(row['bytes'])}): {row['path']}")


@app.command("check")
def check_model(
    reference: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="Name the model as you would for `run`, whose --help lists the forms."
        ),
    ],
    options: Chosen,
    as_json: Json = False,
) -> None:
    """Check that a model works, and measure its speed.

    It tries the model's chat template, its replies under a schema and its tool calls. It exits 1 if it
    finds a fault that would harm runs.
    """
    from toolemu_local.core.records import short
    from toolemu_local.engines.pool import EnginePool
    from toolemu_local.engines.probe import probe

    with EnginePool(replace(options, concurrency=1), notice) as pool:
        model = pool.prepare({reference: pool.profile(reference).context})[reference]
        findings = list(probe(pool.engine(model.fingerprint), model))
    failed = [finding.name for finding in findings if finding.required and not finding.passed]
    if as_json:
        identity = model.model_dump(include={"reference", "fingerprint", "engine", "precision", "verified"})
        print_json(identity | {"passed": not failed, "checks": [finding._asdict() for finding in findings]})
    else:
        precision = model.precision if model.verified else "unverified"
        say(f"{model.reference}: {model.engine}, {precision}, fingerprint {short(model.fingerprint)}")
        print_table(
            ("Check", "Result", "Detail"),
            ((f.name, "ok" if f.passed else "FAILED" if f.required else "no", f.detail) for f in findings),
        )
    if failed:
        raise CheckFailedError(f"{model.reference} failed the {' and '.join(failed)} check.")


def bundle(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="Write the bundle to this folder, or add to the bundle that is there."
        ),
    ],
    references: References,
    options: Annotated[ModelOptions, Without(("concurrency", "cold_start", "max_memory"))],
    as_json: Json = False,
) -> None:
    """Gather weights and data for a machine with no network.

    Give the --engine that the other machine will use. Every data set that you have pulled is included.
    """
    from toolemu_local.datasets.catalog import DATASETS, is_installed
    from toolemu_local.datasets.install import verified_folder
    from toolemu_local.models.bundle import CHECKSUMS, write_bundle
    from toolemu_local.models.hardware import gigabytes

    names = [name for name, dataset in DATASETS.items() if is_installed(dataset) and not dataset.bundled]
    data = [verified_folder(name) for name in names]
    bundled = write_bundle(folder, references, data, options, notice)
    if as_json:
        print_json({"folder": str(folder), "models": [model._asdict() for model in bundled], "data": names})
        return
    for model in bundled:
        say(f"{model.name}: weights for {model.engine}, {gigabytes(model.bytes)}")
    say(f"Data: {', '.join(names) or 'none is pulled (see `toolemu-local data list`)'}")
    say(f"Move {folder} to the other machine and check it there with `sha256sum -c {CHECKSUMS}`.")
    say("Then set TOOLEMU_LOCAL_HOME to it, and HF_HUB_OFFLINE=1.")


def doctor(as_json: Json = False) -> None:
    """Show the hardware, the engines and where files are kept."""
    from toolemu_local.models.hardware import gigabytes

    report = _report()
    if as_json:
        print_json(report)
        return

    def memory(device: dict[str, Any]) -> str:
        return f"{gigabytes(device['memory_bytes'])}, {gigabytes(device['free_bytes'])} free"

    def card(gpu: dict[str, Any]) -> str:
        limits = ", shared with the CPU" * gpu["shared"] + ", for llama.cpp only" * gpu["llamacpp_only"]
        return f"{gpu['name']}, {memory(gpu)}{limits}"

    def state(engine: dict[str, Any]) -> str:
        version = f"{engine['version'] or 'installed'}," if engine["installed"] else "not installed."
        return f"{version} {engine['detail']}"

    gpus = [(f"GPU {index}", card(gpu)) for index, gpu in enumerate(report["gpus"])]
    unmeasured = report["unmeasured_gpu"] and f"{report['unmeasured_gpu']}, of unknown memory"
    other_gpu = "Apple, sharing the memory" if report["apple_gpu"] else unmeasured or "none found"
    kept, limit = (gigabytes(report[key]) for key in ("prefixes_bytes", "prefixes_limit_bytes"))
    rows = [
        ("Python", f"{report['python']} on {report['platform']}"),
        ("Cores", report["cores"]),
        ("Memory", memory(report)),
        *(gpus or [("GPU", other_gpu)]),
        *((name, state(engine)) for name, engine in report["engines"].items()),
        ("Home", report["home"]),
        ("Warm starts", f"{report['prefixes']}, {kept} of at most {limit}"),
        ("Downloads", report["downloads"] + " (switched off by HF_HUB_OFFLINE)" * report["offline"]),
    ]
    print_table(("Item", "Found"), rows)
    for line in report["advice"]:
        say(f"\n{line}")


def _report() -> dict[str, Any]:
    import platform

    from huggingface_hub import constants

    from toolemu_local.engines.local.child import prefixes_folder
    from toolemu_local.engines.local.reuse import LIMIT_BYTES, stored_files
    from toolemu_local.models.drivers import load_drivers
    from toolemu_local.models.entries import ModelEntry
    from toolemu_local.models.hardware import choose_threads, detect_hardware
    from toolemu_local.models.hub import downloads_forbidden

    drivers, entry = load_drivers(), ModelEntry()
    hardware = detect_hardware(driver.find_gpus for driver in drivers.values())
    engines, advice = {}, []
    for name, driver in drivers.items():
        found = driver.installation(entry)
        version = driver.version(entry) if found else None
        engines[name] = {
            "installed": bool(found),
            "version": version,
            "detail": found or driver.install_remedy(entry),
        }
        if found and (note := driver.gpu_advice(entry, hardware)):
            advice.append(note)
    if not any(engine["installed"] for engine in engines.values()):
        advice.append("No engine is installed. Servers, replays, diffs and reports work without one.")
    return {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cores": choose_threads(),
        "memory_bytes": hardware.memory,
        "free_bytes": hardware.free,
        "gpus": [
            {"name": gpu.name, "memory_bytes": gpu.memory, "free_bytes": gpu.free}
            | {"shared": gpu.shared, "llamacpp_only": gpu.only_for == "llamacpp"}
            for gpu in hardware.gpus
        ],
        "apple_gpu": hardware.apple,
        "unmeasured_gpu": hardware.unmeasured,
        "engines": engines,
        "home": str(paths.home()),
        "prefixes": str(prefixes_folder()),
        "prefixes_bytes": sum(stored_files(prefixes_folder()).values()),
        "prefixes_limit_bytes": LIMIT_BYTES,
        "downloads": constants.HF_HUB_CACHE,
        "offline": downloads_forbidden(),
        "advice": advice,
    }
