"""`doctor`: what this machine has."""

from typing import Any

from toolemu_local.cli.options import Json
from toolemu_local.core import paths
from toolemu_local.reports.console import print_json, print_table, say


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
