"""An entry's sampling, from models.yaml to the requests and the summary."""

import pytest

from tests.models.samples import pool, write_models
from toolemu_local.core.errors import InputError
from toolemu_local.models.identity import AdvisedSampling, Profile

QWEN3 = {"temperature": 0.6, "top_p": 0.95, "top_k": 20}
GREEDY = {"temperature": 0, "top_p": 1, "top_k": 0}


@pytest.fixture
def qwen(run, server):
    """Runs the packaged entry under these keys, and gives the result and the agent's sampling."""

    def start(entry=(), **options):
        served = {"url": server.url, "model": "m", "revision": "1"}
        write_models(**{"qwen3-8b": {"server": served, **dict(entry)}})
        result = run(agent="qwen3-8b", limit=1, **options)
        return result, {name: server.of("agent")[-1].body[name] for name in QWEN3}

    return start


def test_a_packaged_entry_samples_as_its_makers_advise_with_a_seed(qwen, server, cli):
    result, sent = qwen(repeats=2)
    assert (sent, result.models["evaluator"].settings) == (QWEN3, QWEN3)
    assert len({seen.body["seed"] for seen in server.seen}) == len(server.seen) == 10
    assert "temperature 0.6, top_k 20, top_p 0.95" in cli("show").stdout
    assert (
        qwen(repeats=2, cache_only=True)[0].digest
        == qwen(repeats=2, store="other.sqlite")[0].digest
        == result.digest
    )


def test_a_flag_wins_and_zero_drops_everything(qwen):
    assert qwen(agent_temperature=0.2)[1] == QWEN3 | {"temperature": 0.2}
    assert qwen(agent_temperature=0)[1] == GREEDY


def test_what_release_2_stored_or_bundled_still_reads():
    stored = {"from_protocol": 2, "sampler": {"top_k": 20, "top_p": 0.95}, "temperature": 0.6}
    write_models(**{"qwen3-8b": {"sampling": QWEN3 | {"min_p": None, "from_protocol": 1}}})
    assert (
        Profile(sampling=stored).sampling == pool().profile("qwen3-8b").sampling == AdvisedSampling(**QWEN3)
    )


def test_a_users_own_sampling_is_laid_over_the_packaged(qwen):
    assert qwen({"sampling": {"top_k": 5}})[1] == QWEN3 | {"top_k": 5}
    assert qwen({"sampling": None})[1] == GREEDY


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"sampling": {"top_p": 95}}, "sampling.top_p is 95"),
        ({"sampling": {"topp": 0.9}}, "Did you mean 'top_p'"),
        ({"thinking_budget": 4096}, "leaves no room for an answer"),
    ],
)
def test_senseless_settings_are_refused(qwen, entry, message):
    with pytest.raises(InputError, match=message):
        qwen(entry)
