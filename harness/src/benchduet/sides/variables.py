"""The environment variables of a side's builds and workers."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from benchduet.config import Settings
from benchduet.git import REPOSITORY_VARIABLES
from benchduet.sides.cache import Cache, digest
from benchduet.sides.processes import MARKER

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Idle threads of GNU's and Intel's OpenMP and of OpenBLAS spin for tens of milliseconds, which
# starves a worker that is setting up beside them. These make that a millisecond at most.
_SHORT_SPINNING = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1", "OPENBLAS_THREAD_TIMEOUT": "20"}
# glibc moves the first two as a process runs, so one process reuses large blocks while another
# faults them in afresh at every call. The first is the highest that glibc would itself reach.
# Larger blocks are still reused or faulted in by luck, which huge pages make nearly the same.
_STEADY_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}
# These say which shell, terminal or CI job this is. Every other variable may change a build.
_OF_THE_SESSION = re.compile(
    r"(ACTIONS|BENCHDUET|GH|GITHUB|INPUT|RUNNER|SSH|SYSTEMD|XDG_SESSION)_\w+|TERM\w*|TMUX\w*"
    r"|_|SHLVL|COLUMNS|LINES|WINDOWID|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM|GIT_CEILING_\w+"
)
_COMPILER = re.compile(r"([\w.]+-)*(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
_LARGEST_SCRIPT = 64 << 10


def import_path(settings: Settings, directory: Path, home: Path, more: Sequence[Path] = ()) -> str:
    # The setting's entries are relative to the side, and the shell's to where it stands.
    own = settings.env.get("PYTHONPATH", "").split(os.pathsep)
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    paths = [
        *(place for place in (home, home / "src") if place.is_dir()),
        *(home / entry for entry in own if entry),
        *more,
        *(directory / entry for entry in inherited if entry),
    ]
    return os.pathsep.join(dict.fromkeys(map(str, paths)))


def for_side(settings: Settings, folder: Path, home: Path) -> dict[str, str]:
    """Ours, without those that would lead a side's commands back to the checkout."""
    inherited = {name: it for name, it in os.environ.items() if name not in REPOSITORY_VARIABLES}
    own = {MARKER: str(folder), "GIT_CEILING_DIRECTORIES": str(folder)}
    return {**inherited, **settings.env, **own, "PWD": str(home), "OLDPWD": str(home)}


def search_path(env: Mapping[str, str], checkout: Path, tree: Path) -> str:
    """`PATH`, with the side's own folder before each one that is in the checkout."""
    entries = []
    for entry in env.get("PATH", os.defpath).split(os.pathsep):
        if Path(entry).is_relative_to(checkout):
            entries.append(str(tree / Path(entry).relative_to(checkout)))
        entries.append(entry)
    return os.pathsep.join(entries)


def for_builds(settings: Settings, device: str) -> dict[str, str]:
    """CUDA sources take minutes to compile, fail to without a GPU, and never run on the CPU."""
    hides = device == "cpu" and "CUDA_HOME" not in settings.env
    return {"CUDA_HOME": "/nonexistent", **_NO_GPU} if hides else {}


def that_matter(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Those that a build is cached by, with the side's folder left out of their values."""
    counted = (name for name in env if not _OF_THE_SESSION.fullmatch(name))
    return {name: env[name].replace(str(folder), "") for name in counted}


def toolchain(env: Mapping[str, str], tree: Path, home: Path) -> object:
    """Changes with any program on the `PATH`, and with the compiler behind a launcher."""
    # The interpreter's own folder comes first, and its packages say what is in it.
    folders = dict.fromkeys(env["PATH"].split(os.pathsep)[1:])
    programs = [_programs_in(Path(home, it)) for it in folders if not it.startswith(str(tree))]
    for compiler in (env.get("CC") or "cc", env.get("CXX") or "c++", "rustc"):
        asked = subprocess.run(
            f"{compiler} --version", shell=True, cwd=home, env=env, input=b"", capture_output=True
        )
        programs.append(digest(asked.stdout))
    return programs


def _programs_in(folder: Path) -> str:
    """Scripts by their text and larger ones by their size. Times differ from job to job."""
    found = {}
    for file in folder.glob("*"):
        with suppress(OSError):
            size = file.stat().st_size
            found[file.name] = crc32(file.read_bytes()) if 0 < size < _LARGEST_SCRIPT else size
    return digest(found)


def with_compiler_cache(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Has compilers run through ccache or sccache, where one is installed.

    Each keeps its usual store. Ours is uploaded by the action, and objects may hold secrets.
    """
    path, ours = env["PATH"], {}
    if shutil.which("sccache", path=path):
        ours["RUSTC_WRAPPER"] = "sccache"
    ccache = shutil.which("ccache", path=path)
    if ours and not ccache:
        ours |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "sccache" for language in ("C", "CXX")}
    if not ccache:
        return {**ours, **env}
    # Called by a compiler's name, ccache runs the next program of that name on the PATH.
    links = folder / "ccache"
    links.mkdir(exist_ok=True)
    names = {it.name for place in path.split(os.pathsep) for it in Path(place).glob("*[cg+]*")}
    for name in filter(_COMPILER.fullmatch, names):
        with suppress(FileExistsError):
            (links / name).symlink_to(ccache)
    # With paths relative to the side, one side's objects serve the other, and later runs.
    ours |= {"CCACHE_BASEDIR": str(folder), "CCACHE_NOHASHDIR": "1"}
    return {**ours, **env, "PATH": f"{links}{os.pathsep}{path}"}


def for_workers(
    env: dict[str, str], settings: Settings, device: str, cache: Cache
) -> dict[str, str]:
    ours = {"BENCHDUET_DEVICE": device, "PYTHONDONTWRITEBYTECODE": ""}
    if settings.threads:
        # For the worker's whole life: changing it later makes torch.compile start again.
        ours.update(dict.fromkeys(_THREAD_LIMITS, str(settings.threads)))
    if "TORCHINDUCTOR_CACHE_DIR" not in env:
        ours["TORCHINDUCTOR_CACHE_DIR"] = str(cache.compiled_code())
    ours = {name: value for name, value in ours.items() if name not in settings.env}
    hidden = _NO_GPU if device == "cpu" else {}
    # Started from a test under xdist, pytest-benchmark would take a worker for one of xdist's.
    inherited = {name: it for name, it in env.items() if not name.startswith("PYTEST_XDIST_")}
    spinning = {} if "OMP_WAIT_POLICY" in env else _SHORT_SPINNING
    return {**_STEADY_MALLOC, **spinning, **inherited, **ours, **hidden}
