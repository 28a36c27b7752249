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
import shutil
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import pytest

from .. import isolation
from ..failures import last_line
from ..instruments.clock import Clock
from ..instruments.memory import peak_memory
from ..messages import Metric
from ..workload import Workload
from .commands import run_program
from .kind import Entry, Kind, Read

CONFIGS = ("asv.conf.json", "asv.conf.jsonc")
_USUAL_WARM_UP = 0.1  # In seconds.
_USUAL_SAMPLES = 10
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
    OWN_PROCESS = True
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
            root = posixpath.normpath(posixpath.join(posixpath.dirname(config), folder_in(text)))
            start = "" if root == "." else f"{root}/"
            own = [name for name in wanted if name.startswith(start)]
            if any(map(cls.SIGN.search, read([n for n in names if _within(n, start)]).values())):
                found.update({name: {"root": root, "config": config} for name in own})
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
        os.environ["ASV_CONF_DIR"] = str(Path(job.top, detail["config"]).parent)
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

        id = f"{name}-{index}"

        def instance() -> Any:
            with _seeing_only(module):
                return get_benchmark_from_name(str(root), id)

        benchmark = instance()
        with self._folder_of(benchmark) as folder, pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            if benchmark.setup_cache_key:
                self._fill_cache(instance())
            if benchmark.type == "peakmemory":
                self._report(benchmark, _run_afresh(root, id))
                return
            if benchmark.setup_cache_key:
                cache = pickle.loads(Path(_CACHE).read_bytes())
                if cache is not None:
                    getattr(benchmark, "set_cache", benchmark.insert_param)(cache)
            try:
                with _set_up(benchmark):
                    if benchmark.type != "time":
                        self._report(benchmark, benchmark.do_run())
                        return
                    if not _is_cold(benchmark):  # Only now: `setup` may set what decides it.
                        self.host.measure(_workload(benchmark))
                        return
                self.host.measure(_cold_workload(benchmark, partial(_run_afresh, root, id)))
            except SkipNotImplemented as reason:
                pytest.skip(str(reason))

    @contextmanager
    def _folder_of(self, benchmark: Any) -> Iterator[Path]:
        """Where it runs. Those with one `setup_cache` share it, as they share its files."""
        scratch = Path(self.host.job.scratch)
        scratch.mkdir(parents=True, exist_ok=True)
        if benchmark.setup_cache_key:  # Its text may change: the other side's can stand in.
            key = (benchmark.setup_cache_key + inspect.getsource(benchmark._setup_cache)).encode()
            folder = scratch / hashlib.sha256(key).hexdigest()[:16]
            folder.mkdir(exist_ok=True)
            yield folder
            return
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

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
                isolation.start_over()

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


def _run_afresh(root: Path, id: str) -> Any:
    """What `asv_runner` itself gives for it in a new interpreter."""
    result = Path(f"result-{os.getpid()}.json")
    run_program([*_AFRESH, _RUN, str(root), id, "{}", "None", str(result)])
    return json.loads(result.read_bytes())


@contextmanager
def _set_up(benchmark: Any) -> Iterator[None]:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    skip = benchmark.do_setup()
    try:
        if skip:
            raise SkipNotImplemented("its setup or its `skip_params` leave it out")
        yield
    finally:
        benchmark.do_teardown()


def _workload(benchmark: Any) -> Workload:
    benchmark.run = lambda *args: args  # Only `do_run` gives the arguments in every version.
    args = benchmark.do_run()
    if not hasattr(benchmark, "timer"):  # timeraw_, which times a fresh interpreter from inside.
        timer, number = benchmark._get_timer(*args), max(benchmark.number, 1)

        def repeat(calls: int) -> float:
            return float(sum(timer.timeit(number) for _ in range(calls)) / number)

        return Workload.timing_itself(repeat, instruments=[])
    own = None if benchmark.timer is timeit.default_timer else benchmark.timer
    setup = benchmark.redo_setup if benchmark._setups else None
    workload = Workload(benchmark.func, args, disable_gc=True, timer=own, setup=setup)
    if not benchmark.number:  # asv warms up, and then fills each sample's time with calls.
        warm_up = _USUAL_WARM_UP if benchmark.warmup_time < 0 else benchmark.warmup_time
        samples = _most_samples(benchmark) or _USUAL_SAMPLES
        workload.plain_seconds = warm_up + samples * benchmark.sample_time
    return workload


def _most_samples(benchmark: Any) -> int:
    """In one process. 0 leaves it to asv."""
    repeat = benchmark.repeat
    return int(repeat[1] if isinstance(repeat, (tuple, list)) else repeat)


def _is_cold(benchmark: Any) -> bool:
    """Whether asv takes one sample in each process, and makes no call before it."""
    calibrates = benchmark.number == 0 and not benchmark._setups
    in_process = hasattr(benchmark, "timer")
    is_single = _most_samples(benchmark) == 1
    return in_process and is_single and benchmark.warmup_time == 0 and not calibrates


def _cold_workload(benchmark: Any, afresh: Callable[[], Any]) -> Workload:
    """Each sample has a process of its own, in which the benchmark has never been called."""
    number = max(benchmark.number, 1)
    forks = isolation.may_fork_again()

    def sample() -> float:
        if forks:
            return float(_in_fork(benchmark, lambda work: Clock(work).run(number) / number))
        if not isinstance(result := afresh(), dict):
            pytest.skip("it gives no value")
        return float(result["samples"][0])

    def memory(_: object) -> Any:
        return _in_fork(benchmark, lambda work: peak_memory(work.prepared)) if forks else []

    return Workload.timing_itself(
        lambda calls: sum(sample() for _ in range(calls)), instruments=[memory]
    )


def _in_fork(benchmark: Any, measure: Callable[[Workload], Any]) -> Any:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    def attempt() -> Any:
        try:
            with _set_up(benchmark):
                return measure(_workload(benchmark))
        except SkipNotImplemented as reason:
            return SkipNotImplemented(str(reason))
        except Exception as error:  # The suite's own errors may not survive pickling.
            return RuntimeError(last_line(error))

    result = isolation.in_fork(attempt)
    if isinstance(result, Exception):
        raise result
    return result
