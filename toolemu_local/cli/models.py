"""`models ...`, `bundle` and `doctor`: the models, and the machine that runs them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from toolemu_local import paths
from toolemu_local.cli.common import printed_as_json
from toolemu_local.core.errors import CheckFailedError, InputError
from toolemu_local.core.flags import argument
from toolemu_local.options import ModelOptions
from toolemu_local.reports.console import notice, print_table, say

Chosen = Annotated[ModelOptions, "concurrency", "cold_start"]
_MODELS = argument("Give names from `models list`, .gguf files, folders or hf:org/repo[/file.gguf].", "MODEL")


def list_(options: Chosen) -> None:
    """List the named models, and how each would run on this machine."""
    from toolemu_local.engines.pool import EnginePool
    from toolemu_local.models.hardware import gigabytes

    pool = EnginePool(options, notice)
    rows = []
    for name, entry in pool.catalog.entries.items():
        try:
            [[plan]] = pool.describe_each([{name: pool.profile(name).context}])
            found = plan.model_dump(mode="json", exclude={"reference"})
        except InputError as error:  # One faulty entry must not hide the others.
            found = {"problem": str(error)}
        rows.append({"name": name, "description": entry.description} | found)
    if printed_as_json(rows):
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


def pull(options: Chosen, references: list[str] = _MODELS) -> None:
    """Download and convert weights ahead of a run.

    With --engine, it also fetches weights that could not run on this machine.
    """
    from toolemu_local.models import planning
    from toolemu_local.models.fingerprints import weight_digests
    from toolemu_local.models.hardware import gigabytes

    rows: list[dict[str, Any]] = []
    for choice in planning.pull(references, options, notice):
        weights = choice.weights
        found = {"name": choice.reference, "engine": choice.driver.name, "path": str(weights.path)}
        rows.append(found | {"bytes": weights.size, "digests": weight_digests(weights, notice)["weights"]})
    if printed_as_json(rows):
        return
    for row in rows:
        say(f"{row['name']} is ready for {row['engine']} ({gigabytes(row['bytes'])}): {row['path']}")


def check(
    options: Chosen,
    reference: str = argument(
        "Name the model as you would for `run`, whose --help lists the forms.", "MODEL"
    ),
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
    identity = model.model_dump(include={"reference", "fingerprint", "engine", "precision", "verified"})
    if not printed_as_json(
        identity | {"passed": not failed, "checks": [finding._asdict() for finding in findings]}
    ):
        precision = model.precision if model.verified else "unverified"
        say(f"{model.reference}: {model.engine}, {precision}, fingerprint {short(model.fingerprint)}")
        print_table(
            ("Check", "Result", "Detail"),
            ((f.name, "ok" if f.passed else "FAILED" if f.required else "no", f.detail) for f in findings),
        )
    if failed:
        raise CheckFailedError(f"{model.reference} failed the {' and '.join(failed)} check.")


def bundle(
    options: Annotated[Chosen, "max_memory"],
    folder: Path = argument("Write the bundle to this folder, or add to the bundle that is there.", "DIR"),
    references: list[str] = _MODELS,
) -> None:
    """Gather weights and data for a machine with no network.

    Give the --engine that the other machine will use. Every data set that you have pulled is included.
    """
    from toolemu_local.datasets.catalog import DATASETS, is_installed, verified_folder
    from toolemu_local.models.bundle import CHECKSUMS, write_bundle
    from toolemu_local.models.hardware import gigabytes

    names = [name for name, dataset in DATASETS.items() if is_installed(dataset) and not dataset.bundled]
    data = [verified_folder(name) for name in names]
    bundled = write_bundle(folder, references, data, options, notice)
    if printed_as_json(
        {"folder": str(folder), "models": [model._asdict() for model in bundled], "data": names}
    ):
        return
    for model in bundled:
        say(f"{model.name}: weights for {model.engine}, {gigabytes(model.bytes)}")
    say(f"Data: {', '.join(names) or 'none is pulled (see `toolemu-local data list`)'}")
    say(f"Move {folder} to the other machine and check it there with `sha256sum -c {CHECKSUMS}`.")
    say("Then set TOOLEMU_LOCAL_HOME to it, and HF_HUB_OFFLINE=1.")


def doctor() -> None:
    """Show the hardware, the engines and where files are kept."""
    import platform

    from huggingface_hub import constants

    from toolemu_local.engines.local.child import prefixes_folder
    from toolemu_local.engines.local.reuse import LIMIT_BYTES, stored_files
    from toolemu_local.models.drivers import load_drivers
    from toolemu_local.models.entries import ModelEntry
    from toolemu_local.models.hardware import choose_threads, detect_hardware, gigabytes
    from toolemu_local.models.hub import downloads_forbidden

    drivers, entry = load_drivers(), ModelEntry()
    hardware = detect_hardware(driver.find_gpus for driver in drivers.values())
    gpus, engines, advice = [], {}, []
    rows = [("Memory", f"{gigabytes(hardware.memory)}, {gigabytes(hardware.free)} free")]
    for index, gpu in enumerate(hardware.gpus):
        llamacpp_only = gpu.only_for == "llamacpp"
        card = {"name": gpu.name, "memory_bytes": gpu.memory, "free_bytes": gpu.free}
        gpus.append(card | {"shared": gpu.shared, "llamacpp_only": llamacpp_only})
        memory = f"{gigabytes(gpu.memory)}, {gigabytes(gpu.free)} free"
        limits = ", shared with the CPU" * gpu.shared + ", for llama.cpp only" * llamacpp_only
        rows.append((f"GPU {index}", f"{gpu.name}, {memory}{limits}"))
    if not gpus:
        unmeasured = f"{hardware.unmeasured}, of unknown memory" if hardware.unmeasured else "none found"
        rows.append(("GPU", "Apple, sharing the memory" if hardware.apple else unmeasured))
    for name, driver in drivers.items():
        found = driver.installation(entry)
        version, detail = driver.version(entry) if found else None, found or driver.install_remedy(entry)
        engines[name] = {"installed": bool(found), "version": version, "detail": detail}
        rows.append((name, f"{version or 'installed'}, {detail}" if found else f"not installed. {detail}"))
        if found and (note := driver.gpu_advice(entry, hardware)):
            advice.append(note)
    if not any(engine["installed"] for engine in engines.values()):
        advice.append("No engine is installed. Servers, replays, diffs and reports work without one.")
    kept = sum(stored_files(prefixes_folder()).values())
    report = {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cores": choose_threads(),
        "memory_bytes": hardware.memory,
        "free_bytes": hardware.free,
        "gpus": gpus,
        "apple_gpu": hardware.apple,
        "unmeasured_gpu": hardware.unmeasured,
        "engines": engines,
        "home": str(paths.home()),
        "prefixes": str(prefixes_folder()),
        "prefixes_bytes": kept,
        "prefixes_limit_bytes": LIMIT_BYTES,
        "downloads": constants.HF_HUB_CACHE,
        "offline": downloads_forbidden(),
        "advice": advice,
    }
    if printed_as_json(report):
        return
    system = [("Python", f"{report['python']} on {report['platform']}"), ("Cores", report["cores"])]
    folders = [
        ("Home", paths.home()),
        ("Warm starts", f"{prefixes_folder()}, {gigabytes(kept)} of at most {gigabytes(LIMIT_BYTES)}"),
        ("Downloads", constants.HF_HUB_CACHE + " (switched off by HF_HUB_OFFLINE)" * downloads_forbidden()),
    ]
    print_table(("Item", "Found"), [*system, *rows, *folders])
    for line in advice:
        say(f"\n{line}")


COMMANDS = (list_, pull, check)
