"""Writing files so that each appears whole or not at all."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

DRAFTS = ".*.partial"
"""The drafts' names. They are hidden, so that nothing reads one that a killed command left behind."""

_MAX_LINKS = 40


def write_files(files: Mapping[Path, bytes]) -> None:
    """Files that belong together: none is replaced until all are written."""
    with ExitStack() as stack:
        for path, data in files.items():
            if is_stream(path):
                # Opening /dev/stdout anew would empty the file that the shell is appending to.
                descriptor = descriptor_of(path)
                with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
                    stream.write(data)
            elif path.exists() and not os.access(path.resolve().parent, os.W_OK):
                path.write_bytes(data)  # Its folder has no room for a draft, so this is the only way.
            else:
                stack.enter_context(drafting(path)).write_bytes(data)


@contextmanager
def drafting(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """An empty file to write, which takes the place of `path`, or of what that links to, if nothing raises.

    Without `replace`, a name that is taken raises FileExistsError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    target = Path(os.path.realpath(path)) if replace else path
    draft = target.with_name(DRAFTS.replace("*", uuid.uuid4().hex))
    try:
        draft.touch(exist_ok=False)
        if replace and target.exists():
            _inherit(draft, target)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if not replace:
            target.touch(exist_ok=False)
        _move(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor, which can be written to but not replaced."""
    return descriptor_of(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def descriptor_of(path: Path) -> int | None:
    """The open descriptor that a path stands for, such as 1 for /dev/stdout."""
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _inherit(draft: Path, target: Path) -> None:
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    status = target.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Only root may give a file away, and Windows has no owners.
            os.chown(draft, *owner)
    with suppress(OSError):  # Some file systems have no permissions.
        draft.chmod(stat.S_IMODE(status.st_mode))


def _move(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        # A file that is mounted by itself, as in a container, cannot be replaced.
        shutil.copyfile(draft, target)
