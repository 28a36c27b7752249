"""Completes the traces of benchmarks that work in other threads or processes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from benchduet.measure.case import Case
from benchduet.measure.trials.trial import run_trial
from benchduet.measure.workers.pair import Pair
from benchduet.sides.progress import Progress
from benchduet.worker.messages import Trace
from benchduet.worker.recording.untraced import PROCESS, THREAD

# A benchmark whose trial takes longer is not worth another for its trace's sake.
_MOST_SECONDS = 120


def trace_children(
    cases: Iterable[Case], pair: Pair, role: str, progress: Progress
) -> Iterator[Case]:
    """Yields each case whose trace it has completed.

    They get a worker of their own, since tracing slows whatever is traced.
    """
    wanted = [case for case in cases if _lacks_children(case, role)]
    for case in wanted:
        if pair.budget.left() < 2 * (case.last_seconds + pair.start_seconds):
            continue
        progress.step(f"Recording what {case.item.name} runs elsewhere")
        if not pair.workers:
            pair.start({each.item.file for each in wanted}, follow=True, roles=[role])
        if case.id not in pair.collected[role].items:
            continue
        trial = run_trial(pair, replace(case, traits=replace(case.traits, instruments=False)), None)
        done, known = trial.done[role], case.readings.traces
        if done.outcome == "passed" and done.trace:
            traces = known | {role: _joined(known[role], done.trace)}
            yield replace(case, readings=replace(case.readings, traces=traces))
        if trial.tainted:
            pair.stop()
    pair.stop()


def _lacks_children(case: Case, role: str) -> bool:
    trace = case.readings.traces.get(role)
    is_command = not case.item.file.endswith(".py")  # That is measured on any change.
    if not trace or is_command or case.settled or case.last_seconds >= _MOST_SECONDS:
        return False
    return bool(trace.doubts) and trace.doubts <= {PROCESS, THREAD}


def _joined(known: Trace, whole: Trace) -> Trace:
    return replace(
        known,
        functions=known.functions | whole.functions,
        timed=known.timed | whole.timed,
        files=known.files | whole.files,
        doubts=whole.doubts | whole.shared_doubts,
    )
