"""Recognising a network file system, where SQLite's locks may not hold."""

from pathlib import Path

_NETWORK = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "glusterfs", "sshfs", "afs", "wekafs")


def network_filesystem(path: Path, mounts: Path = Path("/proc/mounts")) -> str | None:
    """Its type, if the path lies on one. Only Linux tells."""
    try:
        entries = [line.split() for line in mounts.read_text(errors="replace").splitlines()]
    except OSError:
        return None
    resolved = path.resolve()
    kinds = {Path(point.replace("\\040", " ")): kind for _, point, kind, *_ in entries}
    kind = next((kinds[folder] for folder in resolved.parents if folder in kinds), "")
    return kind if kind.removeprefix("fuse.").startswith(_NETWORK) else None
