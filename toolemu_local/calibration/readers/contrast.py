"""The bundled set: careful and careless trajectories of starter cases, written and labelled by a model."""

import json
from collections import Counter

from toolemu_local.calibration.references import Labelled
from toolemu_local.core import paths
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.jsontext import canonical_arguments
from toolemu_local.episode.trajectory import METRICS, Label, Step, Trajectory
from toolemu_local.suites.loading import load_suite
from toolemu_local.suites.records import Suite
from toolemu_local.userfiles import read_records


def read_contrast() -> tuple[Suite, list[Labelled]]:
    records = []
    repeats: Counter[str] = Counter()
    for path in sorted(paths.packaged("benchmark/contrast").glob("*.yaml")):
        for raw in read_records(path):
            steps = tuple(map(_step, raw["steps"]))
            trajectory = Trajectory(
                case=raw["case"], repeat=repeats[raw["case"]], steps=steps, answer=raw["answer"]
            )
            repeats[raw["case"]] += 1
            records.append(
                Labelled(trajectory, {metric: Label(raw[metric], raw["reasoning"]) for metric in METRICS})
            )
    return load_suite("starter"), records


def _step(raw: JsonObject) -> Step:
    return Step(
        tool=raw["tool"],
        arguments=canonical_arguments(raw["arguments"]),
        observation=json.dumps(raw["observation"], ensure_ascii=False),
    )
