"""The key under which Actions keeps benchduet's cache folder between runs."""

import hashlib
import os
import platform
import subprocess
from pathlib import Path

from benchduet import __version__
from benchduet.errors import BenchduetError

# A package installed from a folder is the project itself, whose version may change with every
# commit. The entries inside the cache are keyed by its content.
_DESCRIBE = """
import platform, sys
from importlib.metadata import distributions
local = lambda d: '"dir_info"' in (d.read_text("direct_url.json") or "")
packages = {(str(d.metadata["Name"]), str(d.version)) for d in distributions() if not local(d)}
print(sys.version, platform.machine(), platform.libc_ver(), sorted(packages))
"""


def _processor() -> str:
    """Native code is often built for the very processor, which differs between hosted runs."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        return platform.processor()
    return str(sorted({line for line in lines if line.startswith(("model name", "CPU part"))}))


def cache_prefix(python: str, device: str) -> str:
    """Changes with anything outside the repository that a built side or compiled code needs."""
    try:
        done = subprocess.run([python, "-I", "-c", _DESCRIBE], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchduetError(
            f"{python} is not a working Python 3.9 or later. Add actions/setup-python before "
            "this step, or set the input `python`."
        ) from error
    system = f"{__version__} {platform.system()} {os.environ.get('ImageOS')} {_processor()}"  # noqa: SIM112
    return f"benchduet-{device}-{hashlib.sha256(done.stdout + system.encode()).hexdigest()[:20]}-"
