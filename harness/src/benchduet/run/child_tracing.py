"""Completes the record of benchmarks that work in other threads or processes."""

from dataclasses import replace

from benchduet.measure.case import Case
from benchduet.measure.trials.trial import run_trial
from benchduet.measure.workers.pair import Pair
from benchduet.sides.progress import Progress
from benchduet.worker.recording.escapes import PROCESS, THREAD

_MOST_SECONDS = 120


def follow_escapes(cases: dict[str, Case], pair: Pair, role: str, progress: Progress) -> None:
    """In a worker of their own, since following slows whatever is followed."""
    wanted = [
        case
        for case in cases.values()
        if (trace := case.readings.traces.get(role))
        and trace.doubts
        and trace.doubts <= {PROCESS, THREAD}
        and case.last_seconds < _MOST_SECONDS
        and not case.settled
        and case.item.file.endswith(".py")  # A command is measured on any change.
    ]
    for case in wanted:
        if pair.budget.left() < 2 * (case.last_seconds + pair.start_seconds):
            continue
        progress.step(f"Recording what {case.item.name} runs elsewhere")
        if not pair.workers:
            pair.start({each.item.file for each in wanted}, follow=True, roles=[role])
        if case.id not in pair.collected[role].items:
            continue
        trial = run_trial(pair, replace(case, traits=replace(case.traits, instruments=False)), None)
        done, known = trial.done[role], case.readings.traces[role]
        if done.outcome == "passed" and done.trace:
            trace = replace(
                known,
                functions=known.functions | done.trace.functions,
                files=known.files | done.trace.files,
                doubts=done.trace.doubts | done.trace.shared_doubts,
            )
            readings = replace(case.readings, traces=case.readings.traces | {role: trace})
            cases[case.id] = replace(case, readings=readings)
        if trial.tainted:
            pair.stop()
    pair.stop()
