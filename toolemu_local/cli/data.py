"""`data list` and `data pull`."""

from typing import Any

from toolemu_local import paths
from toolemu_local.cli.common import AS_JSON, printed_as_json
from toolemu_local.core.flags import argument, flag
from toolemu_local.datasets import catalog
from toolemu_local.datasets.catalog import DATASETS, GPT_4_NOTE, Dataset, Pulled
from toolemu_local.options import OFFLINE
from toolemu_local.reports.console import print_table, progress_bar, say


def list_() -> None:
    """List the data sets, with their size, licence and credit."""
    entries = [_describe(dataset) for dataset in DATASETS.values()]
    if printed_as_json(entries):
        return
    headers = ("Name", "Kind", "Installed", "Count", "Download", "Labelled by", "Licence")
    rows = []
    for it in entries:
        installed = "yes" if it["installed"] else "no"
        size = f"{it['bytes'] / 1e6:.1f} MB" if it["bytes"] else "bundled"
        rows.append((it["name"], it["kind"], installed, it["count"], size, it["judge"] or "-", it["licence"]))
    print_table(headers, rows)
    for entry in entries:
        say(f"\n{entry['name']}: {entry['contents']}.")
        if entry["judge"]:
            say(f"  Labelled by: {entry['judge']} ({entry['certainty']}).")
        say(f"  Credit: {entry['credit']}.")
    say(f"\n{GPT_4_NOTE}")


def pull(
    names: list[str] = argument(
        "Give names from `data list`, `gpt-4` for gpt-4o and gpt-4o-mini, or `all`.", "NAME"
    ),
    source: str | None = flag("Fetch the files from this mirror in place of GitHub.", "DIR|URL", "--from"),
    offline: bool = OFFLINE,
) -> None:
    """Install data sets for offline use. Every file is checked against its pinned SHA-256."""
    results = []
    try:
        with progress_bar("Files") as on_progress:
            for pulled in catalog.pull(names, source=source, offline=offline, on_progress=on_progress):
                results.append(pulled)
    finally:
        # After a failure, too, say which sets were installed before it.
        if not AS_JSON.get():
            for pulled in results:
                say(_outcome(pulled))
    printed_as_json([_describe(pulled.dataset) | {"outcome": pulled.outcome} for pulled in results])


def _describe(dataset: Dataset) -> dict[str, Any]:
    shown = {key: value for key, value in vars(dataset).items() if key not in ("needs", "bundled")}
    size = sum(pin.size for pin in catalog.pins(dataset.name))
    return shown | {"installed": catalog.is_installed(dataset), "bytes": size}


def _outcome(pulled: Pulled) -> str:
    dataset = pulled.dataset
    if dataset.bundled:
        return f"{dataset.name}: comes with the product, so there is nothing to pull."
    reason = f" ({pulled.needed_by} needs its toolkits)" if pulled.needed_by else ""
    return (
        f"{dataset.name}{reason}: {pulled.outcome} in {paths.dataset_folder(dataset.name)}\n"
        f"  Licence: {dataset.licence}. Credit: {dataset.credit}."
    )


COMMANDS = (list_, pull)
