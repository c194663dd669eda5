import os
import resource
import stat
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from toolemu_local.core.files import atomic_file, write_files

TOOL = '{"name": "a", "description": "A.", "parameters": {}}'


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        # Python would keep the truncated bytecode of a module that is first imported here.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "export demo -o old.csv",
        "export demo -o old.jsonl --format toolemu",
        "report demo -o old.html",
        "replay demo --junit old.xml",
        "cache export demo -o old.sqlite --force",
        "prompts export",
        "suite import-tools tool.json --name Kit -o suite",
    ],
)
def test_a_full_disk_leaves_the_earlier_files_and_no_part_of_a_new_one(cli, command):
    if "old." in command:
        cli(*command.split())
    Path("tool.json").write_text(TOOL)
    before = contents()
    with disk_full_at(100):
        cli(*command.split(), expect=3)
    assert contents() == before


def test_files_that_belong_together_are_replaced_together():
    write_files({Path("a"): b"old", Path("b"): b"old"})
    with disk_full_at(5), pytest.raises(OSError, match="'b'"):
        write_files({Path("a"): b"new", Path("b"): b"too long"})
    assert contents() == {"a": b"old", "b": b"old"}


def test_an_interrupt_leaves_nothing():
    with pytest.raises(KeyboardInterrupt), atomic_file(Path("a")):
        raise KeyboardInterrupt
    assert contents() == {}


def test_a_link_stays_a_link_and_permissions_are_kept():
    link, file, ordinary = Path("link"), Path("file"), Path("ordinary")
    link.symlink_to(file)
    ordinary.touch()
    write_files({link: b"first"})
    assert file.stat().st_mode == ordinary.stat().st_mode
    file.chmod(0o640)
    write_files({link: b"second"})
    assert (link.is_symlink(), file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (
        True,
        b"second",
        0o640,
    )


def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_files({Path("pipe"): b"text"})
        assert (reader.read(), Path("pipe").is_fifo()) == (b"text", True)


def test_a_descriptor_keeps_what_was_written_to_it_before():
    with Path("log").open("ab", buffering=0) as log:
        log.write(b"one ")
        Path("out").symlink_to(f"/dev/fd/{log.fileno()}")
        write_files({Path("out"): b"two "})
        log.write(b"three")
    assert Path("log").read_bytes() == b"one two three"


def test_the_closing_line_stays_out_of_an_export_to_standard_output(cli):
    done = cli("export", "demo", "-o", "/dev/stdout")
    assert (done.stdout, done.stderr[:5]) == ("", "Wrote")
