"""What every kind of suite does, and how pytest runs the benchmarks that are not tests."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import pytest
from _pytest.mark import deselect_by_keyword

from ..messages import Launch, Metric
from ..workload import Workload

Read = Callable[[Sequence[str]], dict[str, bytes]]
"""From files' names to their contents."""


@dataclass(frozen=True)
class Host:
    """What the worker does for a kind."""

    job: Launch
    measure: Callable[[Workload], list[float]]
    """Returns the seconds of some rounds."""
    report: Callable[[Metric], None]
    """For a benchmark that gives a number and no time."""
    shared: Callable[[], AbstractContextManager[Any]]
    """Around work whose result later benchmarks reuse."""


@dataclass(frozen=True)
class Entry:
    """A benchmark that is not a test. `run` hands it to the host, and may skip as a test does."""

    name: str
    run: Callable[[], None]
    timeout: float | None = None


class Kind:
    """A pytest plug-in that knows its benchmarks, and hands each one's workload to the host.

    One whose benchmarks are pytest's tests has `claims`. Any other has `entries`.
    """

    NAME: str
    IN_TESTS = True
    OWN_PROCESS = False
    """Its tool runs each benchmark in a process of its own."""
    NEEDS: tuple[str, ...] = ()
    """Distributions besides pytest. They are supplied where an environment lacks them."""
    STAND_INS: ClassVar[dict[str, str]] = {}
    """Files by their path, for packages that such suites import and the worker does without."""
    LOOKS_FOR: str
    SIGN = re.compile(rb"(?!)")
    """What marks a file as holding its benchmarks."""
    USUAL = re.compile(r"(?i)(^|/)(test_[^/]*|[^/]*_test|conftest|[^/]*(bench|perf)[^/]*)\.py$")
    """The files that are worth a look for `SIGN`, where no suite is named."""

    @classmethod
    def find(cls, names: Sequence[str], wanted: Sequence[str], read: Read) -> dict[str, Any]:
        """Those of the `wanted` Python files that are its own, with what `entries` is to know.

        It runs in the runner. `names` are all of the project's files.
        """
        return {name: None for name, text in read(wanted).items() if cls.SIGN.search(text)}

    @classmethod
    def place_of(cls, file: PurePosixPath, detail: Any) -> str:
        """What stands for a file that `find` gave, among the suite's files and folders."""
        return str(file.parent if file.name == "conftest.py" else file)

    def __init__(self, config: pytest.Config, host: Host) -> None:
        self.config, self.host = config, host

    def claims(self, item: pytest.Item) -> bool:
        """Whether it is one of its benchmarks. The first kind to claim a test has it."""
        return False

    def entries(self, path: Path, detail: Any) -> Iterator[Entry]:
        raise NotImplementedError

    def portable(self, name: str) -> str:
        """With paths inside the side made relative, so that both sides give the same name."""
        job = self.host.job
        for top in (job.root, job.top):
            for spelling in (os.path.realpath(top), top):
                name = name.replace(spelling + os.sep, "").replace(spelling, ".")
        return name


class Scripted(pytest.Item):
    """An `Entry` as a pytest item, so that all kinds are listed and run alike."""

    fixturenames = ()  # A project's hooks take every item for a function.

    def __init__(self, *, entry: Entry, own_process: bool, **more: Any) -> None:
        super().__init__(**more)
        self._entry, self.timeout = entry, entry.timeout
        self.own_process = own_process
        self.add_marker(pytest.mark.filterwarnings("ignore"))

    def runtest(self) -> None:
        self._entry.run()


class Script(pytest.File):
    kind: Kind
    detail: Any

    def collect(self) -> Iterator[Scripted]:
        kind = self.kind
        try:
            entries = {kind.portable(it.name): it for it in kind.entries(self.path, self.detail)}
        except SystemExit as error:  # It would end the worker.
            raise RuntimeError(f"it exits with {error.code!r}") from None
        for name, entry in entries.items():
            yield Scripted.from_parent(self, name=name, entry=entry, own_process=kind.OWN_PROCESS)


def add_scripts(
    session: pytest.Session, kinds: Iterable[Kind], wants: Callable[[Path], bool]
) -> list[pytest.Item]:
    """After the project's hooks have had their say, which is meant for its tests."""
    items: list[pytest.Item] = []
    ignored = [Path(it).absolute() for it in session.config.getoption("ignore") or ()]
    for kind in kinds:
        job = kind.host.job
        for name, detail in job.held.get(kind.NAME, {}).items():
            path = Path(job.top, name)
            absent = path.suffix == ".py" and not path.is_file()
            if absent or not wants(path) or any(map(path.is_relative_to, ignored)):
                continue
            within = path.is_relative_to(session.config.rootpath)
            id = str(path.relative_to(session.config.rootpath)) if within else name
            script = Script.from_parent(session, path=path, nodeid=id)
            script.kind, script.detail = kind, detail
            only = [it.partition("::")[2] for it in job.chosen if it.startswith(f"{name}::")]
            items += [it for it in session.genitems(script) if _is_among(it.name, only)]
    deselect_by_keyword(items, session.config)
    return items


def _is_among(name: str, only: list[str]) -> bool:
    return not only or any(name == it or name.startswith((f"{it}[", f"{it}.")) for it in only)
