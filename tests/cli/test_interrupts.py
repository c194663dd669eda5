import signal
import subprocess
import sys
import threading

import pytest

from toolemu_local.cli.interrupts import quiet_interrupts

AT_THE_FIRST_IMPORT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt_once(event, details, pending=[signal.SIGINT]):
    if event == "import" and not details[0].startswith("toolemu_local") and pending:
        signal.raise_signal(pending.pop())

sys.addaudithook(interrupt_once)
from toolemu_local.cli import main
main()
"""


@pytest.fixture(autouse=True)
def interruptible():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_at_the_first_module_that_start_up_loads():
    done = subprocess.run([sys.executable, "-c", AT_THE_FIRST_IMPORT, "runs"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


def test_an_interrupt_that_a_library_turns_into_its_own_error():
    with pytest.raises(KeyboardInterrupt), quiet_interrupts():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError from None


def test_an_interrupt_in_a_finaliser_is_not_lost(capsys):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), quiet_interrupts():
        Interrupted()
        for _ in range(1000):
            threading.Event().wait(0.01)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_repeated_signal_does_not_cut_the_cleaning_up_short(number):
    before, cleaned = signal.signal(number, signal.SIG_DFL), []

    def work():
        try:
            signal.raise_signal(number)
        finally:
            signal.raise_signal(number)
            cleaned.append(True)

    with pytest.raises(KeyboardInterrupt), quiet_interrupts():
        work()
    assert (cleaned, signal.signal(number, before)) == ([True], signal.SIG_DFL)


def test_a_command_that_asks_no_model_leaves_no_part_of_a_file(tmp_path):
    script = (
        "import os; os.fsync = lambda _: os.kill(os.getpid(), 15)\nfrom toolemu_local.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "export", "demo", "-o", tmp_path / "out/a.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr, list((tmp_path / "out").iterdir())) == (130, "", [])
