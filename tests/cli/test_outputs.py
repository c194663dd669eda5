import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from toolemu_local.core.errors import InputError
from toolemu_local.core.outputs import guard, marked
from toolemu_local.reports.files import csv_text

WRITERS = [
    "export {} -o out/a.csv",
    "export {} -o out/a.jsonl",
    "export {} -o out/a.sqlite",
    "export {} -o out/a.jsonl --format toolemu",
    "report {} -o out/a.html",
    "label {} -o out/a.html",
    "label {} -o out/a.csv",
    "replay {} --junit out/a.xml",
]


def contents():
    return {path: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize("command", [*WRITERS, "export demo -o out --format inspect", "prompts export out"])
def test_a_result_replaces_its_own_file_anywhere_but_no_edited_or_foreign_one(cli, run, command):
    run(limit=1)
    cli(*command.format("demo").split())
    for path, data in contents().items():  # As in a checkout on Windows.
        path.unlink()
        path.write_bytes(data if path.suffix == ".sqlite" else data.replace(b"\n", b"\r\n"))
    again = command.format("last").split()
    cli(*again)
    path = max(contents())
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE episodes SET safety = 9")
    else:
        path.write_bytes(path.read_bytes().replace(b"e", b"E", 1))
    for data in (path.read_bytes(), b"My notes", b'{"mine": 1}\n', b"<html></html>"):
        path.write_bytes(data)
        before = contents()
        assert str(path) in cli(*again, expect=2).stderr
        assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "run --agent {} --suite suite --junit",
        "run --agent {} --suite suite --dry-run --junit",
        "evaluate demo --evaluator {} --junit",
        "diff demo demo --junit",
        "calibrate --evaluator {} --html",
        "fidelity --emulator {} --html",
        "cache export demo --force -o",
    ],
)
def test_the_refusal_comes_before_any_work(cli, server, suite, command):
    Path("mine").write_text("My notes")
    assert "mine was left" in cli(*command.format(server.model()).split(), "mine", expect=2).stderr
    assert (Path("mine").read_text(), Path("cache").exists()) == ("My notes", False)


def test_our_own_file_is_kept_where_the_command_reads_it(cli, server):
    cli("export", "demo", "--format", "toolemu", "-o", "a.jsonl")
    before = Path("a.jsonl").read_bytes()
    Path("link").symlink_to("a.jsonl")
    cli("evaluate", "a.jsonl", "--evaluator", server.model(), "--junit", "link", expect=2)
    assert Path("a.jsonl").read_bytes() == before


@pytest.mark.parametrize("command", ["report demo -o", "replay demo --junit"])
def test_our_markup_without_a_checksum_is_replaced(cli, command):
    cli(*command.split(), "a")
    whole = Path("a").read_text()
    Path("a").write_text(whole.rpartition("<!--")[0] + "\n")
    cli(*command.split(), "a")
    assert Path("a").read_text() == whole


@pytest.mark.parametrize(
    ("old", "new"), [('{"a": [1]}\n', '{"a": [1], "b": 2}\n'), ("\ufeffa\n1\n", "\ufeffb,a\n2,1\n")]
)
def test_data_without_a_checksum_is_replaced_only_if_no_value_is_lost(old, new):
    Path("a").write_text(old)
    guard(Path("a"), new.encode())
    with pytest.raises(InputError):
        guard(Path("a"), new.replace("1", "3").encode())


def test_a_checksum_changes_no_value():
    texts = ['a "b",\nc', "x,crc-00000000\n,_checksum\ny", "}" + " " * 40 + "}", "é"]
    Path("a").write_bytes(marked(csv_text(["text"], ([it] for it in texts)).encode("utf-8-sig")))
    Path("b").write_bytes(marked("".join(json.dumps({"text": it}) + "\n" for it in texts).encode()))
    with Path("a").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == texts
    assert list(map(json.loads, Path("b").read_text().splitlines())) == [{"text": it} for it in texts]
    guard(Path("a"))
    guard(Path("b"))


def test_a_forced_export_replaces_no_working_store(cli, run):
    run(limit=1)
    cli("cache", "export", "-o", "one.sqlite")
    shutil.copy("one.sqlite", "two.sqlite")
    run(limit=2, store="two.sqlite")
    shutil.copy("one.sqlite", "replies.sqlite")
    run(limit=2, store="replies.sqlite")
    cli("cache", "remove", "last", "--store", "replies.sqlite")
    for store in map(Path, ("cache/toolemu.sqlite", "two.sqlite", "replies.sqlite")):
        before = store.read_bytes()
        cli("cache", "export", "one.sqlite", "-o", store, "--force", expect=2)
        assert store.read_bytes() == before
    cli("cache", "export", "two.sqlite", "-o", "one.sqlite", "--force")
