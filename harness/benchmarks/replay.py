"""Replays recorded pairs of identical code through the decision rule, and prints its accuracy.

    python harness/benchmarks/replay.py [PAIRS ...] [--runs N]

PAIRS has one pair of processes a line: `{name: {"calls", "base": [...], "head": [...]}}`. Of
several files, a later one's benchmarks replace an earlier one's. A simulated run shuffles the
pairs and swaps each one's sides at random. A slowdown multiplies the head's slices.
"""

import argparse
import json
import lzma
import math
import random
import statistics
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

from benchduet.judge.overall import judge_overall
from benchduet.judge.paired import PERIOD, Judgement, judge_pairs, slices_suffice
from benchduet.judge.rule import LOOKS, Criteria, Prior, suite_prior
from benchduet.judge.slices import read_pair, read_sample
from benchduet.model import DEFAULT_THRESHOLD, FINDINGS, OVERALL_THRESHOLD, PairTiming, Row, Verdict

DATA = Path(__file__).resolve().parents[1] / "tests/data/recorded"


def load(*paths):
    """Each benchmark's pairs."""
    rows = {}
    for path in paths or [DATA / "fresh.jsonl.xz"]:
        data, own = path.read_bytes(), {}
        for line in (lzma.decompress(data) if path.suffix == ".xz" else data).splitlines():
            for name, pair in json.loads(line).items():
                times = {side: tuple(pair[side]) for side in ("base", "head")}
                own.setdefault(name, []).append(
                    PairTiming(calls=pair["calls"], time_sliced=pair.get("woven", False), **times)
                )
        rows |= own
    return list(rows.values())


def settle_suite(streams, benchmarks=None, threshold=DEFAULT_THRESHOLD, **known):
    """Gives each undecided row another pair and fits the prior again, as the scheduler does."""
    streams, prior = [iter(stream) for stream in streams], Prior(**known)
    criteria = Criteria(threshold=threshold, tests=benchmarks or len(streams))
    seen = [[] for _ in streams]
    judged = [Judgement(verdict=None)] * len(streams)
    while pending := [index for index, each in enumerate(judged) if not each.verdict]:
        for index in pending:
            seen[index].append(next(streams[index]))
        if max(map(len, seen)) <= 2:  # Later pairs add nothing to it.
            suite = suite_prior((read_sample(pairs).changes, prior) for pairs in seen)
            prior, pending = replace(prior, suite=suite), range(len(seen))
        for index in pending:
            judged[index] = judge_pairs(seen[index], criteria, prior)
    return judged


def overall_of(run):
    rows = [
        Row(
            id="",
            name="",
            verdict=it.verdict,
            ratio=math.exp(it.estimate.change),
            standard_error=it.estimate.error if it.estimate.variance.df else None,
            pairs=tuple(map(math.exp, it.changes)),
        )
        for it in run
    ]
    return judge_overall(rows, OVERALL_THRESHOLD)


@cache
def planted(pair, swap, ratio, stop_early):
    base, head = (pair.head, pair.base) if swap else (pair.base, pair.head)
    head = tuple(time * ratio for time in head)
    least = min(-(-PERIOD // pair.calls), len(base)) if stop_early else len(base)
    for count in [*range(least + least % 2, len(base), 2), len(base)]:
        part = replace(pair, base=base[:count], head=head[:count])
        if slices_suffice(part, threshold=DEFAULT_THRESHOLD):
            break
    return part


@dataclass(frozen=True)
class Runs:
    """Simulated runs in which every benchmark's true ratio is `ratio`."""

    ratio: float
    runs: list[list[Judgement]]

    def share(self, holds):
        return statistics.fmean(bool(holds(row)) for run in self.runs for row in run)

    def called(self, verdict):
        return self.share(lambda row: row.verdict is verdict)

    @property
    def alarmed(self):
        """The share of runs with any finding, the overall one included."""
        return statistics.fmean(
            any(each.verdict in FINDINGS for each in (*run, overall_of(run))) for run in self.runs
        )

    @property
    def coverage(self):
        intervals = (row.estimate.interval for run in self.runs for row in run)
        return statistics.fmean(low <= self.ratio <= high for low, high in filter(None, intervals))

    @property
    def pairs(self):
        return statistics.fmean(len(row.changes) for run in self.runs for row in run)

    @property
    def rounds(self):
        return statistics.fmean(max(len(row.changes) for row in run) for run in self.runs)


def replay(rows, *, runs, ratio=1.0, benchmarks=None, stop_early=True, seed=0) -> Runs:
    """With `benchmarks`, the rows are dealt out in turn until the runs have that many each."""
    random_ = random.Random(seed)
    size = benchmarks or len(rows)

    def stream(index):
        recorded = rows[index % len(rows)]
        # A row that outlasts the recording gets it again, in another order.
        order = (p for _ in range(LOOKS[-1]) for p in random_.sample(recorded, len(recorded)))
        return (planted(pair, random_.random() < 0.5, ratio, stop_early) for pair in order)

    suites = ([stream(run * size + row) for row in range(size)] for run in range(runs))
    return Runs(ratio, [settle_suite(suite) for suite in suites])


def table(rows, runs, stop_early):
    def at(ratio, count):
        return replay(rows, runs=max(count, 1), ratio=ratio, stop_early=stop_early)

    same, five, ten, twenty = at(1, runs), at(1.05, runs // 20), at(1.1, runs // 5), at(1.2, 20)
    yield "Identical code: runs with a false alarm", f"{same.alarmed:.1%}", same
    yield "Identical code: rows inconclusive", f"{same.called(Verdict.INCONCLUSIVE):.1%}", same
    yield "10% slower: worsened", f"{ten.called(Verdict.WORSENED):.1%}", ten
    yield "10% slower: unchanged", f"{ten.called(Verdict.UNCHANGED):.1%}", ten
    yield "20% slower: worsened", f"{twenty.called(Verdict.WORSENED):.1%}", twenty
    for each in (same, five, ten, twenty):
        yield f"Interval holds a ratio of {each.ratio:g}", f"{each.coverage:.1%}", each
    yield "Identical code: pairs per benchmark", f"{same.pairs:.1f}", same
    yield "Identical code: pairs until the last is decided", f"{same.rounds:.1f}", same
    yield "10% slower: pairs per benchmark", f"{ten.pairs:.1f}", ten
    yield "20% slower: pairs per benchmark", f"{twenty.pairs:.1f}", twenty
    steady = [statistics.stdev(read_pair(p).steady.change for p in row) < 0.05 for row in rows]
    for each in (ten, twenty):
        pairs = statistics.fmean(len(r.changes) for run in each.runs for r in compress(run, steady))
        label = f"{each.ratio - 1:.0%} slower: pairs for the {sum(steady)} that vary by under 5%"
        yield label, f"{pairs:.1f}", each


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=400, help="of identical code")
    parser.add_argument("--all-slices", action="store_true", help="never end a pair early")
    args = parser.parse_args()
    rows = load(*args.pairs)
    print(f"{len(rows)} benchmarks, {len(rows[0])} recorded pairs.\n")
    print("| | measured | runs |\n|---|---|---|")
    for label, measured, source in table(rows, args.runs, not args.all_slices):
        print(f"| {label} | {measured} | {len(source.runs)} |")


if __name__ == "__main__":
    main()
