"""Deletes a run's folder. Run as a script, it cleans up after a run that was killed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_WAIT = 0.5  # Enough seconds for a usual project.
# Both sides go at once. A build or a benchmark may have made a folder read-only.
_DELETE = """
for part in "$0"/*; do command -p rm -rf "$part" & done
wait
command -p rm -rf "$0" || { command -p chmod -R u+rwx "$0"; command -p rm -rf "$0"; }
"""


def _delete(folder: Path | str) -> subprocess.Popen[bytes]:
    return _detached(["/bin/sh", "-c", _DELETE, folder], stdin=subprocess.DEVNULL)


def _detached(command: list[str | Path], stdin: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )


@contextmanager
def guarded(folder: Path) -> Iterator[None]:
    """The folder is deleted on leaving. For a large one, that goes on in the background.

    If we die inside, another process kills those that are marked with the folder, and deletes it.
    """
    command: list[str | Path] = [sys.executable, "-I", "-S", __file__]
    guard = _detached([*command, os.pathsep.join(sys.path), folder], stdin=subprocess.PIPE)
    try:
        yield
    finally:
        deleting = _delete(folder)
        guard.kill()
        guard.communicate()
        with suppress(subprocess.TimeoutExpired):
            deleting.wait(_MOST_WAIT)


if __name__ == "__main__":
    sys.stdin.read()
    sys.path[:] = sys.argv[1].split(os.pathsep)
    from benchduet.sides.processes import kill_marked

    for _ in range(2):  # One may have started another meanwhile.
        kill_marked(sys.argv[2])
    _delete(sys.argv[2]).wait()
