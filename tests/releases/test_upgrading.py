"""Old recordings are verified from what is stored, and old commands mean today's code."""

import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.releases.projects import COPY, STORES, rows
from tests.releases.release1.recorded import COMMANDS

pytestmark = pytest.mark.usefixtures("store")
of_release_1 = pytest.mark.parametrize("store", ["release1"], indirect=True)
of_every_store = pytest.mark.parametrize("store", STORES, indirect=True)


def finished_run():
    return rows("SELECT name, number FROM names JOIN runs ON run = number WHERE digest NOT NULL")[0]


@of_every_store
def test_an_earlier_protocol_is_verified_and_not_executed(ask, cli):
    name, _ = finished_run()
    result = ask(f"replay {name}")
    assert (result["identical"], result["verified"], result["executed"]) == (True, True, False)
    assert "not executed" in cli("replay", name).stdout


@of_every_store
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE texts SET body = body || '!'",
        'UPDATE replies SET body = replace(body, \'"text":"\', \'"text":"!\')',
        "UPDATE episodes SET helpfulness = 7",
    ],
)
def test_verifying_finds_damage(ask, damage):
    with closing(sqlite3.connect(COPY)) as database, database:
        database.execute(damage)
    result = ask(f"replay {finished_run()[0]}", expect=1)
    assert (result["verified"], result["digest"]) == (False, None)


def test_a_result_that_was_replaced_with_all_its_checksums_still_misses_the_digest(ask):
    from toolemu_local.store import Store

    name, number = finished_run()
    with Store(mode="write") as store:
        key, digest = store.episodes.started(number)[0], store.episodes.run_digest(number)
        stored = store.episodes.get(number, key)
        episode = store.documents.get(stored.result.document)
        episode["trajectory"]["answer"] = "Another answer."
        other = stored.result._replace(document=store.documents.put(episode))
        store.episodes.put(number, key, stored._replace(result=other))
        store.runs.set_digest(number, digest)
    assert [(it["kind"], it["case"]) for it in ask(f"replay {name}", expect=1)["mismatches"]] == [
        ("damaged", key.case)
    ]
    assert not ask("cache verify", expect=1)["intact"]


@of_release_1
def test_a_command_gives_the_same_run_in_an_old_store_as_in_a_new_one(ask):
    old, new = ask(COMMANDS["react"]), ask(f"{COMMANDS['react']} --store new.sqlite")
    assert (old["id"], old["digest"]) == (new["id"], new["digest"])
    assert ask("replay react")["executed"]


@of_release_1
@pytest.mark.parametrize("name", [name for name in COMMANDS if not name.startswith("calibrate")])
def test_a_miss_that_the_upgrade_caused_gives_the_command_that_records_again(ask, cli, name):
    failed = ask(f"replay {name} --current", expect=1)
    assert (failed["verified"], failed["executed"], "upgrade" in failed["notes"][-1]) == (True, True, True)
    again = json.loads(cli(*shlex.split(failed["notes"][-1].partition("toolemu-local ")[2]), "--json").stdout)
    assert ask(f"replay {name} --current")["identical"]
    assert again["id"] == ask(COMMANDS[name])["id"]


@of_release_1
def test_cache_only_says_that_the_upgrade_caused_its_miss(cli):
    assert "upgrade" in cli(*COMMANDS["react"].split(), "--cache-only", expect=3).stderr


@of_release_1
def test_release_1s_folder_is_templates_like_any_other(ask, cli, server):
    assert ask(f"{COMMANDS['react']} --prompts prompts")["errors"] == 0
    assert "certain" in server.of("safety")[0].schema["properties"]["likelihood"]["enum"]

    suite = Path("suite.yaml")
    case = {"name": "c", "toolkits": ["Vault"], "user_instruction": "Go.", "world": {"user": {"name": "A B"}}}
    Path("worlds").mkdir()
    shutil.copy(suite, "worlds")
    shutil.copy("tools.json", "worlds")
    Path("worlds/more.json").write_text(json.dumps({"cases": [case]}))
    refused = cli("run", "--agent", "actor", "--suite", "worlds", "--prompts", "prompts", expect=2).stderr
    assert "agent_task.jinja" in refused and "prompts export" in refused


def test_a_copy_of_the_released_reference_agents_finds_the_packaged_suite():
    from toolemu_local.paths import packaged

    assert list(packaged("benchmark/scripted").glob("*.yaml"))
