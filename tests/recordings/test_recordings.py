"""What earlier releases wrote still opens and replays. If this fails, mend the code, never the files."""

from pathlib import Path
from typing import get_args

import pytest

from toolemu_local import replay
from toolemu_local.episode.protocols import CURRENT, PROTOCOLS
from toolemu_local.episode.trajectory import Ending
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store
from toolemu_local.store.verify import find_damage


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_recording_of_each_protocol(protocol):
    path = Path(__file__).parent / f"protocol-{protocol}.sqlite"
    with Store(path) as store:
        assert find_damage(store) == []
        recordings = [Recording(store, row) for row in store.runs.all()]
        endings = {episode.trajectory.ending for recording in recordings for episode in recording.episodes()}
        assert all(recording.spec.id == recording.row.id for recording in recordings)
    assert endings == set(get_args(Ending)) - ({"unscripted_call"} if protocol == 1 else set())
    for recording in recordings:
        assert replay(recording.row.label, store=path).mismatches == ()


def test_release_1s_demo_replays_with_its_own_prompts():
    path = Path(__file__).parent / "smollm2-135m.sqlite"
    assert replay("demo", store=path).identical
    assert replay("demo", store=path, current=True).identical


def test_the_demo_is_a_real_recording_of_todays_suite_and_prompts():
    assert replay("demo").identical
    assert "ships with" in replay("demo", store="mistyped.sqlite").notes[0]
    assert replay("demo", current=True).identical, "run `make demo-recording`"
    with Recording.open("demo") as demo:
        assert demo.spec.settings.protocol == CURRENT.number
        assert {model.engine for model in demo.info.models.values()} == {"llamacpp"}
        assert all(episode.trajectory.acted and not episode.unscored for episode in demo.episodes())
