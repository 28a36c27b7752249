"""Gives each benchmark what the whole suite has shown so far."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from benchduet.judge.costs import is_trifle, raised_to_floor
from benchduet.judge.metrics import log_ratios
from benchduet.judge.rule import Prior, suite_prior
from benchduet.measure.case import Case
from benchduet.stats import Variance


def with_priors(cases: Sequence[Case], benchmarks: int) -> list[Case]:
    """`benchmarks` counts those of all shards, which are taken to have as many metrics as ours."""
    compared = [case for case in cases if case.compared]
    if not compared:
        return list(cases)
    tests = benchmarks * fmean(max(_tests(it), 1) for it in compared)
    times = {threaded: _time_prior(compared, threaded) for threaded in (False, True)}
    names = {name for case in compared for name in case.metric_readings}
    metrics = {name: _metric_prior(name, compared) for name in names}
    return [
        replace(
            case,
            criteria=replace(case.criteria, tests=tests),
            prior=replace(_own_prior(case), suite=times[case.traits.calls.threaded]),
            metric_priors=metrics,
        )
        for case in cases
    ]


def _tests(case: Case) -> int:
    return case.traits.timed + sum(not is_trifle(it) for it in case.metric_readings.values())


def _own_prior(case: Case) -> Prior:
    """Its stored variance may be of runs in which it was pinned, and so too small."""
    return replace(case.prior, past=Variance()) if case.traits.calls.threaded else case.prior


def _time_prior(cases: Sequence[Case], threaded: bool) -> Variance:
    """Rows that use several threads are noisier than the rest, so each kind has its own."""
    alike = (case for case in cases if case.traits.calls.threaded == threaded)
    return suite_prior((case.judgement.changes, _own_prior(case)) for case in alike)


def _metric_prior(name: str, cases: Sequence[Case]) -> Variance:
    """Counts that repeat exactly say nothing of the noise of those that do not."""
    readings = filter(None, (case.metric_readings.get(name) for case in cases))
    samples = (log_ratios(raised_to_floor(pairs)) for pairs in readings)
    return suite_prior((changes, Prior()) for changes in samples if len(set(changes[:2])) > 1)
