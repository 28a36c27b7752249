"""What was compared, on what, for how long, and how to repeat it."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from benchduet.model import Machine, Report, RunConditions, Side, Verdict
from benchduet.render import links, units
from benchduet.render.findings import Finding
from benchduet.render.grouping import PROJECT
from benchduet.render.text import Sentence, Span, clip, counted, joined, plain, sentence

_COMMAND_LENGTH = 1000
_PHASES = {
    "build": "build",
    "start": "start",
    "setup": "set-up",
    "timing": "timing",
    "evidence": "evidence",
    "tests": "unit tests",
    "cleanup": "clean-up",
    "other": "other",
}


@dataclass(frozen=True, kw_only=True)
class Version:
    label: str
    """Empty where it would only repeat the commit."""
    commit: str
    """Shortened, or empty."""
    url: str | None
    dirty: bool

    @property
    def words(self) -> Sentence:
        names = [Span(self.label, code=True)] if self.label or not self.commit else []
        if self.commit:
            names.append(Span(self.commit, code=True, url=self.url))
        named = joined(map(sentence, names), " at ")
        return sentence(named, " with uncommitted changes" if self.dirty else "")


@dataclass(frozen=True, kw_only=True)
class Footer:
    base: Version | None
    head: Version | None
    machine: str
    duration: str
    spent: str
    """Where that time went."""
    packages: tuple[tuple[str, str, str], ...]
    """The name and both versions of each package that differs."""
    command: str
    untouched: int
    """The rows that one pair cleared, since they run nothing that the diff touches."""
    conditions: str
    """How most rows were run, or nothing."""
    exceptions: int
    """The rows that were run otherwise."""
    sides: Sentence
    """What was compared with what."""

    def circumstances(self, most_packages: int | None = None) -> Sentence:
        """The sentences on how it was measured, on what, and for how long."""
        said = []
        if self.untouched:
            rows = counted(self.untouched, "benchmark")
            said.append(
                sentence(f"One pair cleared {rows} that ran nothing that the diff touches.")
            )
        if self.conditions:
            rest = f", except {self.exceptions} that the table marks" if self.exceptions else ""
            said.append(sentence(f"Benchmarks ran {self.conditions}{rest}."))
        if self.duration or self.machine:
            start = f"Took {self.duration}" if self.duration else "Measured"
            said.append(sentence(start, self.machine and " on ", self.machine, "."))
        if self.spent:
            said.append(sentence(f"Of that: {self.spent}."))
        if shown := self.packages[:most_packages]:
            versions = joined(
                sentence(Span(clip(name, 60), code=True), " ", clip(old, 40), " → ", clip(new, 40))
                for name, old, new in shown
            )
            more = len(self.packages) - len(shown)
            said.append(
                sentence("Versions differ: ", versions, f" and {more} more." if more else ".")
            )
        return joined(said, " ")


def footer_of(report: Report, findings: Sequence[Finding]) -> Footer:
    base, head = _version(report, report.base), _version(report, report.head)
    first = next((it for it in findings if it.first.row.verdict is not Verdict.REMOVED), None)
    before, after = (side.packages if side else {} for side in (report.base, report.head))
    ways = Counter(conditions_of(row.conditions) for row in report.benchmarks if row.conditions)
    usual = max(ways, key=ways.__getitem__, default="")
    return Footer(
        base=base,
        head=head,
        machine=_machines(report),
        duration=units.duration(report.seconds) if units.usable(report.seconds) else "",
        spent=", ".join(
            f"{word} {units.duration(seconds)}"
            for name, word in _PHASES.items()
            if (seconds := report.time_spent.get(name, 0)) >= 0.5
        ),
        packages=tuple(
            (name, before[name], after[name])
            for name in sorted(before.keys() & after.keys())
            if before[name] != after[name]
        ),
        command=repeat_command(report, first) if first else "",
        untouched=sum(row.untouched for row in report.benchmarks),
        conditions=usual,
        exceptions=ways.total() - ways[usual],
        sides=_sides(report, base, head),
    )


def conditions_of(it: RunConditions, in_full: bool = False) -> str:
    """As in `pinned, with 1 thread`. In full, it adds the cores that were kept busy."""
    threads = "no limit on threads" if it.threads is None else counted(it.threads, "thread")
    words = f"{'pinned' if it.pinned else 'unpinned'}, with {threads}"
    if in_full and it.cores:
        words += f"; used {it.cores[1]:.1f} cores, was {it.cores[0]:.1f}"
    return words


def repeat_command(report: Report, finding: Finding) -> str:
    """A shell command that measures the finding again, or nothing if there is none."""
    if finding.first.row.verdict is Verdict.REMOVED:
        return ""
    base, head = (side.commit if side else None for side in (report.base, report.head))
    # Two whole hashes would push `--only` out of sight.
    short = {commit: commit[:12] for commit in (base, head) if commit and links.is_commit(commit)}
    words = [short.get(word, word) for word in report.command]
    if words[:2] != ["benchduet", "run"]:
        if not (base and head and len(short) == 2):
            return ""
        words = ["benchduet", "run", "--base", short[base], "--head", short[head]]
    row = finding.first.row
    if row.id != PROJECT:
        cut = words.index("--") if "--" in words else len(words)
        # Another tool's id may begin with another folder than a run's, so its name is surer.
        words[cut:cut] = ["--only", row.id if report.command else row.name]
    command = shlex.join(words)
    # A command that had to be altered to be shown would not do what it says.
    return command if len(command) <= _COMMAND_LENGTH and plain(command) == command else ""


def _sides(report: Report, base: Version | None, head: Version | None) -> Sentence:
    if base and head:
        verb = "Tried to compare " if report.error else "Compared "
        return sentence(verb, head.words, " with its base, ", base.words, ".")
    return sentence("Results of ", head.words, ".") if head else ()


def _version(report: Report, side: Side | None) -> Version | None:
    if side is None:
        return None
    commit = side.commit if side.commit and links.is_commit(side.commit) else ""
    repeats = bool(commit) and len(side.label) >= 7 and commit.startswith(side.label)
    return Version(
        label="" if repeats or (commit and side.label == ".") else side.label,
        commit=commit[:7],
        url=links.commit_url(report, commit),
        dirty=side.dirty,
    )


def _machines(report: Report) -> str:
    base, head = (_machine(side.machine if side else None) for side in (report.base, report.head))
    return f"{head}; base on {base}" if base and head and base != head else head or base


def _machine(machine: Machine | None) -> str:
    if machine is None:
        return ""
    parts = (
        machine.gpu,
        machine.gpu_driver and f"driver {machine.gpu_driver}",
        machine.cpu and machine.cpu.replace(" @ ", " at "),
        machine.cores and counted(machine.cores, "core"),
        machine.system,
        machine.python and f"Python {machine.python}",
    )
    return ", ".join(clip(part, 60) for part in parts if part)
