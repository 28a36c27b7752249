"""asv's suites. `asv_runner` finds, sets up and skips their benchmarks, and we take the times."""

from __future__ import annotations

import hashlib
import importlib
import inspect
import itertools
import json
import math
import os
import pickle
import posixpath
import re
import sys
import timeit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import pytest

from ..messages import Metric
from ..workload import Reset, Workload
from .commands import run_program
from .kind import Entry, Kind, Read

CONFIGS = ("asv.conf.json", "asv.conf.jsonc")
_CACHE = "cache.pickle"
_CACHE_TIMEOUT = 60
# A process's peak starts at its parent's, so a shell stands between the worker and it.
_AFRESH = ("/bin/sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c")
_RUN = "import sys; from asv_runner.run import _run; _run(sys.argv[1:])"


def folder_in(config: bytes) -> str:
    """The benchmarks' folder. The file may have comments, so it is not JSON."""
    pattern = rb"""(?m)^(?:(?!//).)*?\bbenchmark_dir["']?\s*:\s*["']([^"']+)"""
    found = re.search(pattern, re.sub(rb"(?ms)^\s*/\*.*?\*/|\0", b"", config))
    return os.fsdecode(found[1]).replace("\\\\", "/") if found else "benchmarks"


class AsvSuites(Kind):
    NAME = "asv"
    IN_TESTS = False
    NEEDS = ("asv-runner", "pympler")
    LOOKS_FOR = "the benchmarks of an `asv.conf.json`"
    SIGN = re.compile(
        rb"\bdef ((time|timeraw|mem|peakmem|track)_|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_])"
    )
    USUAL = re.compile("")

    @classmethod
    def find(cls, names: Sequence[str], wanted: Sequence[str], read: Read) -> dict[str, Any]:
        """Every module of a suite, since a class may inherit its benchmarks."""
        found = {}
        for config, text in read([it for it in names if it.endswith(CONFIGS)]).items():
            home = posixpath.dirname(config)
            root = posixpath.normpath(posixpath.join(home, folder_in(text)))
            start = "" if root == "." else f"{root}/"
            own = [name for name in wanted if name.startswith(start)]
            if any(map(cls.SIGN.search, read([n for n in names if _within(n, start)]).values())):
                found.update({name: {"root": root, "home": home} for name in own})
        return found

    @classmethod
    def place_of(cls, file: PurePosixPath, detail: Any) -> str:
        return str(detail["root"])

    def entries(self, path: Path, detail: Any) -> Iterator[Entry]:
        from asv_runner._aux import update_sys_path
        from asv_runner.discovery import disc_benchmarks

        job = self.host.job
        root = Path(os.path.normpath(Path(job.top, detail["root"])))
        parts = (root.name, *path.relative_to(root).with_suffix("").parts)
        if parts[-1] in ("conftest", "__main__"):
            return
        os.environ.update(ASV="true", ASV_BUILD_DIR=job.root, ASV_ENV_DIR=sys.prefix)
        os.environ["ASV_CONF_DIR"] = str(Path(job.top, detail["home"]))
        if root.name not in sys.modules:
            update_sys_path(str(root))
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        with _seeing_only(module):
            found = list(disc_benchmarks(str(root)))
        for it in found:
            timeout = it.timeout and float(it.timeout)
            if timeout and it.setup_cache_key:
                timeout += it.setup_cache_timeout or _CACHE_TIMEOUT
            for index, values in enumerate(itertools.product(*it.params)):
                name = it.name + (f"[{', '.join(values)}]" if values else "")
                yield Entry(name, partial(self._run, root, module, it.name, index), timeout)

    def _run(self, root: Path, module: ModuleType, name: str, index: int) -> None:
        from asv_runner.benchmarks.mark import SkipNotImplemented
        from asv_runner.discovery import get_benchmark_from_name

        def instance() -> Any:
            with _seeing_only(module):
                return get_benchmark_from_name(str(root), f"{name}-{index}")

        benchmark = instance()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self._folder_of(benchmark))
            if benchmark.setup_cache_key:
                self._fill_cache(instance())
            if benchmark.type == "peakmemory":
                self._report(benchmark, _peak_of(root, f"{name}-{index}"))
                return
            if benchmark.setup_cache_key:
                cache = pickle.loads(Path(_CACHE).read_bytes())
                if cache is not None:
                    getattr(benchmark, "set_cache", benchmark.insert_param)(cache)
            skip = benchmark.do_setup()
            try:
                if skip:
                    pytest.skip("its setup or its `skip_params` leave it out")
                elif benchmark.type == "time":
                    benchmark.run = lambda *args: self.host.measure(_workload(benchmark, args))
                    benchmark.do_run()
                else:
                    self._report(benchmark, benchmark.do_run())
            except SkipNotImplemented as reason:
                pytest.skip(str(reason))
            finally:
                benchmark.do_teardown()

    def _folder_of(self, benchmark: Any) -> Path:
        """Where it runs. Those with one `setup_cache` share it, as they share its files."""
        key = str(os.getpid()).encode()
        if benchmark.setup_cache_key:  # Its text may change: the other side's can stand in.
            key = (benchmark.setup_cache_key + inspect.getsource(benchmark._setup_cache)).encode()
        folder = Path(self.host.job.scratch, hashlib.sha256(key).hexdigest()[:16])
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _fill_cache(self, benchmark: Any) -> None:
        """Once a side, however many workers it has."""
        import fcntl  # Windows lacks it, and `benchduet init` imports this module there.

        with Path(f"{_CACHE}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not Path(_CACHE).exists():
                try:
                    with self.host.shared():
                        cache = benchmark.do_setup_cache()
                except NotImplementedError:
                    pytest.skip("its `setup_cache` is not implemented")
                Path(_CACHE).write_bytes(pickle.dumps(cache))

    def _report(self, benchmark: Any, value: Any) -> None:
        if value is None or math.isnan(value):
            pytest.skip("it gives no value")
        unit = "" if benchmark.unit == "unit" else str(benchmark.unit)
        self.host.report(Metric(benchmark.name.rpartition(".")[2], float(value), unit))


def _within(name: str, start: str) -> bool:
    return name.startswith(start) and name.endswith(".py")


@contextmanager
def _seeing_only(module: ModuleType) -> Iterator[None]:
    """`asv_runner` imports a whole suite at once, so one broken module would cost all of it."""
    from asv_runner import discovery

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(discovery, "disc_modules", lambda *args, **more: [module])
        patch.setattr(discovery, "update_sys_path", lambda root: None)
        yield


def _peak_of(root: Path, id: str) -> Any:
    result = Path(f"peak-{os.getpid()}.json")
    run_program([*_AFRESH, _RUN, str(root), id, "{}", "None", str(result)])
    return json.loads(result.read_bytes())


def _workload(benchmark: Any, args: tuple[Any, ...]) -> Workload:
    def undo() -> None:
        benchmark.do_teardown()
        benchmark.do_setup()

    # One that states its `number` does so because a call uses up what the set-up made.
    reset = Reset("setup", undo, always=benchmark.number > 0) if benchmark._setups else None
    if not hasattr(benchmark, "timer"):  # timeraw_, which times a fresh interpreter from inside.
        timer, number = benchmark._get_timer(*args), max(benchmark.number, 1)

        def repeat(calls: int) -> float:
            return float(sum(timer.timeit(number) for _ in range(calls)) / number)

        return Workload.timing_itself(repeat, instruments=[])
    own = None if benchmark.timer is timeit.default_timer else benchmark.timer
    return Workload(benchmark.func, args, disable_gc=True, timer=own, reset=reset)
