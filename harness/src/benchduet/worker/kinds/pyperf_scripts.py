"""pyperf's scripts. One runs again for each of its benchmarks, as under pyperf's own workers."""

from __future__ import annotations

import argparse
import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import spec_from_file_location
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import pytest

from ..messages import Metric
from ..origins import file_of
from ..workload import Workload
from .commands import of_command
from .kind import Entry, Host, Kind, Read

_AS_WORKER = ["--worker", "--loops=1", "--warmups=0"]
_UNITS = {"byte": "bytes", "integer": ""}
_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from|import) .*")
# A script that imports from its own package, or has pyperf start it by its module's name.
_RUN_AS_MODULE = re.compile(rb"""(?m)^[ \t]*from \.|program_args\W+-m["']""")

Visit = Callable[[Any, str, Callable[[], Any]], None]
"""Given the runner, a benchmark's name, and a function that measures it."""


class PyperfScripts(Kind):
    NAME = "pyperf"
    IN_TESTS = False
    OWN_PROCESS = True
    NEEDS = ("pyperf",)
    LOOKS_FOR = "scripts that use `pyperf.Runner`"
    SIGN = re.compile(
        rb"(?m)^[^#\n]*(\.bench_((time_|async_)?func|command)\(|\bpyperf\.Runner\("
        rb"|from pyperf import .*\bRunner\b)"
    )
    USUAL = re.compile(r"(?i)(bench|perf|(^|/)bm_)(?!(.*/)?tests?[/_])")

    @classmethod
    def find(cls, names: Sequence[str], wanted: Sequence[str], read: Read) -> dict[str, Any]:
        """Those that use a runner, or import a module that does. Each gets its arguments."""

        def uses_runner(text: bytes) -> bool:
            return b"pyperf" in text and bool(cls.SIGN.search(text))

        texts = read(wanted)
        imports = {name: _imported(text) for name, text in texts.items() if b"def test" not in text}
        words = set().union(*imports.values())
        modules = read([it for it in names if it.endswith(".py") and _module_name(it) in words])
        makers = {_module_name(name) for name, text in modules.items() if uses_runner(text)}
        return {
            name: []
            for name, text in texts.items()
            if uses_runner(text) or not makers.isdisjoint(imports.get(name, ()))
        }

    def __init__(self, config: pytest.Config, host: Host) -> None:
        super().__init__(config, host)
        self._folders: set[Path] = set()

    def entries(self, path: Path, detail: Any) -> Iterator[Entry]:
        names: list[str] = []
        self._execute(path, detail, lambda runner, name, measure: names.append(name))
        return (Entry(name, partial(self._run, path, detail, name)) for name in names)

    def _run(self, path: Path, given: list[str], wanted: str) -> None:
        def in_worker(runner: Any, name: str, measure: Callable[[], Any]) -> None:
            if name == wanted:
                measure()

        def in_manager(runner: Any, name: str, measure: Callable[[], Any]) -> None:
            if name == wanted:
                program = runner._program_args
                arguments = list(program[2:] if program[0] == "-m" else program[1:])
                if runner._add_cmdline_args:
                    runner._add_cmdline_args(arguments, runner.args)
                self._execute(path, [*arguments, *_AS_WORKER], in_worker, again=True)

        # A script that tells the two apart may have its manager prepare what its workers use.
        tells = re.search(rb"\.(is_)?worker\b", path.read_bytes())
        self._execute(path, given, in_manager if tells else in_worker, again=True)

    def _execute(self, path: Path, arguments: list[str], visit: Visit, again: bool = False) -> None:
        import pyperf

        imported = set(sys.modules)

        def refuse(parser: Any, message: str) -> None:
            raise ValueError(message)

        def main(runner: Any, task: Any) -> Any:
            runner.parse_args()
            visit(runner, task.name, partial(self._measure, task))
            facts = {"name": task.name, "unit": task.metadata["unit"]}
            return pyperf.Benchmark([pyperf.Run([1], metadata=facts, collect_metadata=False)])

        code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
        if again:  # Or the recorder would take all that it runs for an import's work.
            code = code.replace(co_name="<script>")
        with pytest.MonkeyPatch.context() as patch:
            names = self._as_main(path, arguments, patch)
            patch.setattr(pyperf.Runner, "_created", set())
            patch.setattr(pyperf.Runner, "_main", main)
            if not again:  # A parser would only print what is wrong with the arguments.
                patch.setattr(argparse.ArgumentParser, "error", refuse)
            try:
                exec(code, names)
            except SystemExit as error:
                if error.code:
                    raise error.__context__ or RuntimeError(f"it exits with {error.code}") from None
            finally:
                _forget_holders(pyperf.Runner, sys.modules.keys() - imported)

    def _as_main(
        self, path: Path, arguments: list[str], patch: pytest.MonkeyPatch
    ) -> dict[str, Any]:
        for neighbour in path.parent.glob("*.py"):  # Another script's may have the same name.
            loaded = file_of(sys.modules.get(neighbour.stem))
            if loaded and Path(loaded).parent in self._folders - {path.parent}:
                del sys.modules[neighbour.stem]
        self._folders.add(path.parent)
        module = ModuleType("__main__")
        module.__file__ = str(path)
        patch.setitem(sys.modules, "__main__", module)
        patch.setattr(sys, "argv", [str(path), *arguments])
        start = _import_root(path) if _RUN_AS_MODULE.search(path.read_bytes()) else path.parent
        patch.setattr(sys, "path", [str(start), *sys.path])
        if package := ".".join(path.parent.relative_to(start).parts):
            importlib.import_module(package)
            module.__package__ = package
            module.__spec__ = spec_from_file_location(f"{package}.{path.stem}", path)
        return vars(module)

    def _measure(self, task: Any) -> None:
        work, inner_loops = task.task_func, task.inner_loops or 1
        if (unit := task.metadata["unit"]) != "second":
            value = float(work(task, 1)) / inner_loops
            self.host.report(Metric(task.name, value, _UNITS.get(unit, unit)))
        elif isinstance(work, partial):
            self.host.measure(of_command(work.args[0]))
        elif work.__qualname__.startswith("Runner.bench_func."):  # Our clock is the more exact.
            cells = dict(zip(work.__code__.co_freevars, work.__closure__))
            self.host.measure(Workload(cells["func"].cell_contents, inner_loops=inner_loops))
        else:
            self.host.measure(Workload.timing_itself(partial(work, task), inner_loops=inner_loops))


def _imported(text: bytes) -> set[str]:
    """The words of its import statements."""
    return {it.decode() for it in re.findall(rb"\w+", b" ".join(_IMPORT.findall(text)))}


def _module_name(file: str) -> str:
    path = PurePosixPath(file)
    return path.parent.name if path.stem == "__init__" else path.stem


def _import_root(script: Path) -> Path:
    """The folder from which `python -m` would start it."""
    if (script.parent / "__init__.py").is_file():
        return next(it for it in script.parents if not (it / "__init__.py").is_file())
    above = script.parent.parents
    return next((it for it in above if str(it) in sys.path), script.parent.parent)


def _forget_holders(runner_type: type, modules: set[str]) -> None:
    """A module that holds a runner is imported anew for each run, since a runner serves once."""
    for name in modules:
        module = sys.modules[name]
        if file_of(module) and any(
            issubclass(type(it), runner_type) for it in vars(module).values()
        ):
            del sys.modules[name]
            package, _, own = name.rpartition(".")
            if package in sys.modules:
                vars(sys.modules[package]).pop(own, None)
