"""Joins the shards of one run into one report, and says what is wrong with the set."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from benchduet.errors import BenchduetError
from benchduet.judge.gate import has_worsened, status_of
from benchduet.judge.overall import judge_overall
from benchduet.model import Edited, Report, Row, Side, Status, Verdict, merge_reach
from benchduet.notices import unmeasured, with_notices


def merge_reports(reports: Sequence[Report]) -> Report:
    """A set with a gap is never `ok`. One report that is no shard comes back as it is."""
    if not reports:
        raise BenchduetError("There is no report to show. Name a file that `--save` wrote.")
    if len(reports) == 1 and reports[0].shard is None:
        return reports[0]
    if len({report.device for report in reports}) > 1:
        raise BenchduetError(
            "These reports were measured on different devices, so they are not the shards of "
            "one run. Give the CPU's and the GPU's in separate commands, or both to "
            "`benchduet comment --combine`."
        )
    ours, strangers = _of_one_run(reports)
    parts, repeats = _without_repeats(ours)
    gaps = _gaps(parts)
    first = max(parts, key=lambda part: (part.error is None, bool(part.benchmarks)))
    cautions = [*strangers, *repeats, *_cautions(parts)]
    rows, overall = _rows(parts), next(filter(None, (part.overall for part in parts)), None)
    slowest = max(parts, key=lambda part: part.seconds or 0)
    merged = replace(
        first,
        notices=(*cautions, *(notice for part in parts for notice in part.notices)),
        benchmarks=rows,
        overall=overall and judge_overall(rows, overall.threshold, overall.gate),
        startup=next((part.startup for part in parts if part.startup), ()),
        edited=_edited(parts, has_gaps=bool(gaps)),
        base=_side([first.base, *(part.base for part in parts)]),
        head=_side([first.head, *(part.head for part in parts)]),
        started=min((part.started for part in parts if part.started), default=None),
        seconds=slowest.seconds,
        time_spent=slowest.time_spent,
        shard=None,
        error=next((part.error for part in parts if part.error), None),
        interrupted=any(part.interrupted for part in parts),
        incomplete=any(part.incomplete for part in parts),
        cut_short=any(part.cut_short for part in parts),
        reach=merge_reach([part.reach for part in parts if part.reach]),
    )
    merged = with_notices(merged, map(unmeasured, gaps))
    return replace(merged, status=status_of(merged))


def merge_each(reports: Iterable[Report]) -> list[Report]:
    """One for each title and device, its shards merged."""
    runs: dict[tuple[str, str], list[Report]] = {}
    for report in reports:
        runs.setdefault((report.device, report.title), []).append(report)
    return [merge_reports(runs[key]) for key in sorted(runs)]


def _versions(report: Report) -> tuple[str, ...]:
    sides = (report.base, report.head)
    return tuple((side.commit or side.label) if side else "unknown" for side in sides)


def missing_devices(reports: Iterable[Report]) -> list[str]:
    """Of a comment that stands for both."""
    return sorted({"cpu", "cuda"} - {report.device for report in reports})


def joint_status(reports: Sequence[Report], *, both_devices: bool = False) -> Status:
    """The worst. With `both_devices`, never `ok` while one of them has no report."""
    gaps = [Status.INCONCLUSIVE] if both_devices and missing_devices(reports) else []
    return min([*gaps, *(report.status for report in reports)], key=list(Status).index)


def _called(report: Report) -> str:
    return f"Shard {report.shard.index} of {report.shard.count}" if report.shard else "A report"


def _of_one_run(reports: Sequence[Report]) -> tuple[list[Report], list[str]]:
    """The reports of the commits that most agree on, or on a tie the latest."""
    # A side that could not be prepared may have left its commit unknown.
    sound = [report for report in reports if not report.error] or reports
    votes = Counter(versions for versions, _ in {(_versions(r), r.shard) for r in sound})
    chosen = _versions(max(sound, key=lambda r: (votes[_versions(r)], r.started or "")))
    ours, notices = [], []
    for report in reports:
        unknown = report.error and not (report.head and report.head.commit)
        if _versions(report) == chosen or unknown:
            ours.append(report)
        else:
            notices.append(
                f"{_called(report)} is from another commit and is left out: it compared "
                f"{_pair(_versions(report))}, and the rest {_pair(chosen)}."
            )
    return ours, notices


def _pair(versions: Iterable[str]) -> str:
    return " with ".join(f"`{name[:10] if name.isalnum() else name}`" for name in versions)


def _without_repeats(reports: Sequence[Report]) -> tuple[list[Report], list[str]]:
    latest: dict[tuple[int, int], Report] = {}
    notices = []
    for report in sorted(reports, key=lambda report: report.started or ""):
        if report.shard:
            key = report.shard.count, report.shard.index
            if key in latest:
                notices.append(f"{_called(report)} is repeated. Only its latest run counts.")
            latest[key] = report
    whole = [report for report in reports if report.shard is None]
    return [*(latest[key] for key in sorted(latest)), *whole], notices


def _gaps(parts: Sequence[Report]) -> list[str]:
    shards = [part.shard for part in parts if part.shard]
    if not shards:
        return []
    notices = []
    count = Counter(shard.count for shard in shards).most_common(1)[0][0]
    present = {shard.index for shard in shards if shard.count == count and shard.index >= 1}
    absent = count - sum(index <= count for index in present)
    if absent > 0:
        named = [str(i) for i in range(1, min(count, len(present) + 20) + 1) if i not in present]
        listed = ", ".join(named) + (" and more" if absent > len(named) else "")
        subject = f"Shards {listed} of {count} are" if absent > 1 else ""
        notices.append(
            f"{subject or f'Shard {listed} of {count} is'} missing, so part of the suite was not "
            "measured. Run the missing jobs again."
        )
    if len({s.count for s in shards}) > 1 or len({s.split for s in shards if s.split}) > 1:
        notices.append(
            "The shards split the suite differently, so some benchmarks may be missing. Give "
            "every shard the same count, arguments and store."
        )
    return notices


def _cautions(parts: Sequence[Report]) -> list[str]:
    judged = [part for part in parts if any(row.ratio for row in part.benchmarks)]
    if len(judged) > 1 and any(part.shard is None for part in judged):
        return [
            "These reports are not all shards of one run. Each was judged by itself, so a false "
            "alarm is likelier than in one run."
        ]
    return []


def _rows(parts: Sequence[Report]) -> tuple[Row, ...]:
    """Where two parts hold one benchmark, the worse news stands."""

    def weight(row: Row) -> tuple[bool, ...]:
        return row.verdict is Verdict.FAILED, has_worsened(row), row.verdict is not Verdict.SKIPPED

    rows: dict[str, Row] = {}
    for row in (row for part in parts for row in part.benchmarks):
        rows[row.id] = max(rows.get(row.id, row), row, key=weight)
    return tuple(rows[id] for id in sorted(rows))


def _edited(parts: Sequence[Report], *, has_gaps: bool) -> tuple[Edited, ...] | None:
    """No benchmark runs a function only if every part knows that none of its own does."""
    if all(part.edited is None for part in parts):
        return None
    entries = defaultdict(list)
    for entry in (entry for part in parts for entry in part.edited or ()):
        entries[entry.id].append(entry)
    merged = []
    for same in entries.values():
        ids = tuple(sorted({id for it in same for id in it.benchmarks or ()}))
        known = not has_gaps and sum(it.benchmarks is not None for it in same) == len(parts)
        timed = max(same, key=lambda it: (bool(it.verdict), bool(it.reason)))
        merged.append(replace(timed, benchmarks=ids if ids or known else None))
    return tuple(merged)


def _side(sides: Sequence[Side | None]) -> Side | None:
    """Each shard imports only the packages that its benchmarks need."""
    known = [side for side in sides if side]
    packages = {name: v for side in reversed(known) for name, v in side.packages.items()}
    return replace(known[0], packages=packages) if known else None
