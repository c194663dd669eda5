"""How many threads an engine gets."""

import math
import os
from pathlib import Path

from toolemu_local.core.errors import InputError


def choose_threads() -> int:
    """TOOLEMU_LOCAL_THREADS, or else the physical cores that affinity and the cgroup allow.

    More threads than that wait on each other at every layer, and are far slower than fewer.
    """
    import psutil

    if configured := os.environ.get("TOOLEMU_LOCAL_THREADS", "").strip():
        if not configured.isdecimal() or int(configured) < 1:
            raise InputError(f"TOOLEMU_LOCAL_THREADS must be a whole number from 1 up, not {configured!r}.")
        return int(configured)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else math.inf
    return max(1, int(min(psutil.cpu_count(logical=False) or os.cpu_count() or 1, allowed, cpu_quota())))


def cpu_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The cores' worth of time that this process's cgroup and those above it allow."""
    group = Path(next((word[3:] for word in _words(membership) if word.startswith("0::")), "/").lstrip("/"))
    limits = [_words(root / folder / "cpu.max") for folder in (group, *group.parents)]
    limits.append(_words(root / "cpu/cpu.cfs_quota_us") + _words(root / "cpu/cpu.cfs_period_us"))
    quotas = [int(limit[0]) / int(limit[1]) for limit in limits if len(limit) == 2 and limit[0].isdecimal()]
    return min(quotas, default=math.inf)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
