"""The machine that a run is on."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from benchduet.model import Machine
from benchduet.worker.messages import Gpu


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
        gpu_driver=gpu.driver,
    )
