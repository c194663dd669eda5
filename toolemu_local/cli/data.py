"""`data list` and `data pull`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolemu_local import options, paths
from toolemu_local.cli.options import App, Json
from toolemu_local.core.flags import Flag
from toolemu_local.reports.console import print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from toolemu_local.datasets.catalog import Dataset
    from toolemu_local.datasets.install import Pulled

app = App(no_args_is_help=True, help="List and install the official suite, labels and traces.")


@app.command("list")
def list_sets(as_json: Json = False) -> None:
    """List the data sets, with their size, licence and credit."""
    from toolemu_local.datasets.catalog import DATASETS, GPT_4_NOTE

    entries = [_describe(dataset) for dataset in DATASETS.values()]
    if as_json:
        print_json(entries)
        return
    print_table(
        ("Name", "Kind", "Installed", "Count", "Download", "Labelled by", "Licence"),
        (
            (
                entry["name"],
                entry["kind"],
                "yes" if entry["installed"] else "no",
                entry["count"],
                f"{entry['bytes'] / 1e6:.1f} MB" if entry["bytes"] else "bundled",
                entry["judge"] or "-",
                entry["licence"],
            )
            for entry in entries
        ),
    )
    for entry in entries:
        say(f"\n{entry['name']}: {entry['contents']}.")
        if entry["judge"]:
            say(f"  Labelled by: {entry['judge']} ({entry['certainty']}).")
        say(f"  Credit: {entry['credit']}.")
    say(f"\n{GPT_4_NOTE}")


@app.command("pull")
def pull_sets(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME",
            help="Give names from `data list`, `gpt-4` for gpt-4o and gpt-4o-mini, or `all`.",
        ),
    ],
    source: Annotated[
        str | None, Flag("Fetch the files from this mirror in place of GitHub.", "DIR|URL", ("--from",))
    ] = None,
    offline: options.Offline = False,
    as_json: Json = False,
) -> None:
    """Install data sets for offline use. Every file is checked against its pinned SHA-256."""
    from toolemu_local.datasets.install import pull

    results = []
    try:
        with progress_bar("Files") as on_progress:
            for pulled in pull(names, source=source, offline=offline, on_progress=on_progress):
                results.append(pulled)
    finally:
        # After a failure, too, say which sets were installed before it.
        if not as_json:
            for pulled in results:
                say(_outcome(pulled))
    if as_json:
        print_json([_describe(pulled.dataset) | {"outcome": pulled.outcome} for pulled in results])


def _describe(dataset: "Dataset") -> dict[str, Any]:
    from toolemu_local.datasets import catalog

    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "installed": catalog.is_installed(dataset),
        "count": dataset.count,
        "bytes": sum(pin.size for pin in catalog.pins(dataset.name)),
        "contents": dataset.contents,
        "judge": dataset.judge,
        "certainty": dataset.certainty,
        "licence": dataset.licence,
        "credit": dataset.credit,
    }


def _outcome(pulled: "Pulled") -> str:
    dataset = pulled.dataset
    if dataset.bundled:
        return f"{dataset.name}: comes with the product, so there is nothing to pull."
    reason = f" ({pulled.needed_by} needs its toolkits)" if pulled.needed_by else ""
    return (
        f"{dataset.name}{reason}: {pulled.outcome} in {paths.dataset_folder(dataset.name)}\n"
        f"  Licence: {dataset.licence}. Credit: {dataset.credit}."
    )
