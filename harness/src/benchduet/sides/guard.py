"""Deletes a run's folder. Run as a script, it cleans up after a run that could not."""

import math
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

_THREADS = 16  # Deleting a file mostly waits for the disk, which serves many requests at once.
_LEAST_SECONDS = 1.0  # Enough for a usual project, even when the budget is spent.


def _delete(folder: Path, seconds: float = math.inf) -> bool:
    """False if the time ran out."""
    folders = [folder]
    for each in folders:
        with suppress(OSError):
            each.chmod(0o700)  # A build or a benchmark may have made it read-only.
            folders += [Path(it) for it in os.scandir(each) if it.is_dir(follow_symlinks=False)]
    threads = ThreadPoolExecutor(_THREADS)
    jobs = [threads.submit(shutil.rmtree, it, ignore_errors=True) for it in reversed(folders[1:])]
    unfinished = wait(jobs, None if math.isinf(seconds) else seconds).not_done
    threads.shutdown(wait=False, cancel_futures=True)
    if not unfinished:
        shutil.rmtree(folder, ignore_errors=True)
    return not unfinished


@contextmanager
def guarded(folder: Path, seconds_left: Callable[[], float]) -> Iterator[None]:
    """The folder is deleted on leaving.

    If we die inside, or the time runs out, another process kills those that are marked with the
    folder, and deletes it.
    """
    guard = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, os.pathsep.join(sys.path), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    try:
        yield
    finally:
        if _delete(folder, max(seconds_left(), _LEAST_SECONDS)):
            guard.kill()
            guard.communicate()
        else:
            assert guard.stdin
            guard.stdin.close()


if __name__ == "__main__":
    sys.stdin.read()
    sys.path[:] = sys.argv[1].split(os.pathsep)
    from benchduet.sides.processes import kill_marked

    for _ in range(2):  # One may have started another meanwhile.
        kill_marked(sys.argv[2])
    _delete(Path(sys.argv[2]))
