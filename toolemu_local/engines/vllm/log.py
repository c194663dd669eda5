"""What vLLM's log says about its progress, and about why it ended."""

import re
from pathlib import Path

_DECORATION = re.compile(
    r"\x1b\[[\d;]*m|\(\w+ pid=\d+\) ?|\b(INFO|WARNING|ERROR|CRITICAL) [\d-]+ [\d:]+ \[.*?\] ?"
)
_FAULT = re.compile(r"^[\w.]*(Error|Exception): \S|^vllm.*: error: |^Value error, ")
_ECHO = re.compile(r"See root cause above|See stack trace|EngineDeadError|validation errors? for")
_REMEDIES = {
    "out of memory|KV cache|Free memory on device|Available memory": (
        "Stop what else uses the memory, lower the roles' context, or use a smaller or quantised model."
    ),
    "Bfloat16 is only supported": "Set `dtype: float16` under vllm.options in models.yaml.",
    "trust_remote_code": "To let the model's code run, set `trust-remote-code: true` under vllm.options.",
    "unrecognized arguments|invalid choice": "Check vllm.options in models.yaml.",
    "vocab file": "gpt-oss needs a vocabulary file. Offline, set TIKTOKEN_ENCODINGS_BASE (docs/hardware.md).",
    "status -9": "It was killed, most likely for lack of memory.",
}


def last_line(log: Path) -> str:
    return next(reversed(_lines(log)), "")[:120]


def cause_of_death(log: Path, since: int = 0) -> str:
    """The first fault after byte `since`: later ones only report that another process has died."""
    lines = _lines(log, since)
    faults = [line for line in lines if _FAULT.search(line) and not _ECHO.search(line)]
    cause = (faults[0] if faults else " ".join(lines[-2:]))[:400]
    remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, cause))
    return f"{cause} {next(remedies, '')}".strip()


def _lines(log: Path, since: int = 0) -> list[str]:
    text = log.read_bytes()[since:].decode(errors="replace")
    return [line.strip() for line in _DECORATION.sub("", text).splitlines() if line.strip()]
