"""The machine that a run is on."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from benchduet.measure.gpu import driver_version
from benchduet.model import Machine
from benchduet.worker.messages import Gpu


@dataclass(frozen=True)
class _Cgroups:
    """Where one version of Linux's control groups keeps its figures on memory."""

    controller: str
    """As `/proc/self/cgroup` names it. It is also its folder under `/sys/fs/cgroup`."""
    limits: tuple[str, ...]
    usage: str
    reclaimable: str
    """The line of `memory.stat` for cached files, which count as used but give way."""


_CGROUPS = (
    _Cgroups("memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_inactive_file"),
    _Cgroups("", ("memory.max", "memory.high"), "memory.current", "inactive_file"),
)


def processor() -> str | None:
    with suppress(OSError):
        found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        if found:
            return found[1].strip()
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(asked, text=True, stderr=subprocess.DEVNULL).strip()
    return platform.machine() or None


def describe_machine(python: str, gpu: Gpu) -> Machine:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Machine(
        cpu=processor(),
        cores=cores,
        system=f"{platform.system()} {platform.machine()}",
        python=python,
        gpu=gpu.name,
        gpu_driver=driver_version() if gpu.name else None,
    )


def memory_held_by(pids: Iterable[int]) -> int:
    held = 0
    for pid in pids:
        with suppress(psutil.Error):
            held += psutil.Process(pid).memory_info().rss
    return held


def available_memory(root: Path = Path("/")) -> int:
    """In bytes. In a container psutil gives the host's, so the cgroups' limits count too."""
    rooms = [psutil.virtual_memory().available]
    for version in _CGROUPS:
        for folder in _own_groups(version, root):
            rooms += _room_in(folder, version)
    return max(0, min(rooms))


def _own_groups(version: _Cgroups, root: Path) -> Iterator[Path]:
    """Our group and those above it. A container sees its own at the top, whatever its name."""
    top = root / "sys/fs/cgroup" / version.controller
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_bytes().splitlines():
            _, controllers, name = os.fsdecode(line).split(":", 2)
            if version.controller in controllers.split(","):
                group = PurePosixPath(name.lstrip("/"))
                yield from (top / each for each in (group, *group.parents))


def _room_in(folder: Path, version: _Cgroups) -> list[int]:
    """The bytes left under each of a group's limits."""
    reclaimable = 0
    with suppress(OSError):
        stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        reclaimable = int(stats.get(version.reclaimable, 0))
    rooms = []
    for name in version.limits:
        with suppress(OSError, ValueError):  # Where there is no limit, the file says `max`.
            used = int((folder / version.usage).read_text()) - reclaimable
            rooms.append(int((folder / name).read_text()) - used)
    return rooms
