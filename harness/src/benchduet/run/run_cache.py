"""What a run can take from earlier ones: those in the store, and this machine's in the cache."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import msgspec

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.formats.atomic import write_atomically
from benchduet.history.intake import run_of_report
from benchduet.history.past import RUNS, Past, past_of
from benchduet.history.store import add_run, paired_runs, prune, recorded_runs
from benchduet.model import Machine, Reach, RecordedRun, Report
from benchduet.sides.cache import Cache, digest
from benchduet.unit_tests.search import Known

# Each shard stores a run of its own, so so many times as many are read for their durations.
_SHARDS = 16
_TESTS = "tests.json"


class RunCache:
    def __init__(self, store: Path, cache: Cache, project: Path, device: str) -> None:
        self.cache = cache
        self._store = store
        self._device = device
        self._entry = f"runs-{digest(str(project))}"

    @property
    def _own(self) -> Path:
        return self.cache.use(self._entry, lambda _: True)

    @property
    def bytecode(self) -> Path:
        return self._own / "bytecode"

    def durations(self) -> dict[str, float]:
        """From the store alone, which every shard has alike."""
        runs = reversed(list(islice(paired_runs(self._store, self._device), RUNS * _SHARDS)))
        pairs = (pair for run in runs for pair in zip(run.ids, run.durations, strict=False))
        return {id: seconds for id, seconds in pairs if seconds is not None}

    def past(self, machine: Machine, settings: Settings) -> Past:
        stores = self._own, self._store
        runs = chain.from_iterable(islice(paired_runs(it, self._device), RUNS) for it in stores)
        return past_of(runs, machine, settings)

    def records(self, *, sharded: bool) -> Iterator[RecordedRun]:
        """Shards must select alike, and each has a cache of its own."""
        stores = [self._store] if sharded else [self._own, self._own / "bases", self._store]
        return chain.from_iterable(recorded_runs(store, self._device) for store in stores)

    def tests(self) -> Known:
        """The unit tests that have timed each function on this machine."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._own / _TESTS).read_bytes(), type=Known)
        return {}

    def keep_tests(self, tests: Known) -> None:
        with suppress(OSError, UnicodeError):  # The next run only loses a shortcut.
            write_atomically(self._own / _TESTS, msgspec.json.encode({**self.tests(), **tests}))

    def keep(self, report: Report, base_reach: Reach | None) -> None:
        """The base's record serves where the head, being a working tree, is no commit."""
        run = run_of_report(report)
        if not run.ids or report.interrupted:
            return
        with suppress(BenchduetError, OSError):  # The next run only loses a shortcut.
            add_run(self._own, run, report.reach if run.commit else None)
            prune(self._own, RUNS)
            if base_reach:
                add_run(
                    self._own / "bases",
                    run_of_report(replace(report, head=report.base)),
                    base_reach,
                )
                prune(self._own / "bases", RUNS)
