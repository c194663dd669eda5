"""The suites that are known by name."""

from pathlib import Path

from toolemu_local.core import paths
from toolemu_local.suites.files import files_in, is_suite_file

DESCRIPTIONS = {
    "starter": "Model-written cases on today's tools; ships with the package.",
    "toolemu": "The official ToolEmu benchmark (Ruan et al., ICLR 2024).",
    "scripted": "Model-written cases with fixed results and assertions; needs no model but the agent's.",
}


def folder_of(name: str) -> Path:
    return paths.dataset_folder(name) if name == "toolemu" else paths.packaged(f"benchmark/{name}")


def is_installed(name: str) -> bool:
    return folder_of(name).is_dir()


def files_of(name: str) -> list[Path]:
    folder = folder_of(name)
    if name == "toolemu":
        return [folder / "all_toolkits.json", folder / "all_cases.json"]
    return [path for path in files_in(folder) if is_suite_file(path)]


def pull_command(name: str) -> str:
    return f"toolemu-local data pull {name}"
