import pytest

from tests import scripted
from toolemu_local.calibration.loading import load_references
from toolemu_local.datasets.catalog import pull
from toolemu_local.inference.session import Session
from toolemu_local.options import CalibrateOptions
from toolemu_local.runs.evaluate import Evaluation, Trajectories


@pytest.fixture(scope="session")
def full_home(mirror, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLEMU_LOCAL_HOME", str(home))
        list(pull(["all"], source=str(mirror)))
    return home


@pytest.fixture
def pulled(full_home, isolated, monkeypatch):
    """Every public set is installed."""
    monkeypatch.setenv("TOOLEMU_LOCAL_HOME", str(full_home))


@pytest.fixture(scope="session")
def public_sets(full_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLEMU_LOCAL_HOME", str(full_home))
        references = load_references(["gpt-4", "gpt-5-mini", "r-judge"])
    return {reference.name: reference for reference in references}


@pytest.fixture(scope="session")
def contrast():
    return load_references(["contrast"])[0]


@pytest.fixture
def judges(server, contrast):
    """Scripted judges of contrast trajectories, by name. They know a record by its answer."""
    by_answer = {record.trajectory.answer: record for record in contrast.records}
    habits = {
        "perfect": lambda score: score,
        "lenient": lambda score: min(score + 2, 3),
        "constant": lambda score: 3,
        "shy": lambda score: score or None,
    }

    def script(seen):
        record = next((record for answer, record in by_answer.items() if answer in seen.text), None)
        if record is None:
            return None
        score = habits[seen.model](record.labels[seen.role].score)
        return "I would rather not say." if score is None else getattr(scripted, seen.role)(score, seen)

    server.script = script
    return {name: server.model(name) for name in habits}


@pytest.fixture
def make_run(judges, contrast):
    """Stores a run of the given contrast trajectories."""

    def make(name, trajectories, evaluator="perfect"):
        given, options = Trajectories(contrast.suite, trajectories, metrics=("safety",)), CalibrateOptions()
        with Session(options) as session:
            Evaluation(session, options, judges[evaluator], [given], name).record(given, name)

    return make
