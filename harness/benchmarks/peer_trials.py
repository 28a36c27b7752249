"""One comparison by benchduet or by the reference method, and the score of many."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

FINDINGS = ("worsened", "improved")

# The real command. It writes down its own peak memory, without its workers'.
_BENCHDUET = """
import json, resource, sys
from benchduet.cli.main import main
code = main(sys.argv[2:])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
with open(sys.argv[1], "w") as file:
    json.dump(peak if sys.platform == "darwin" else peak * 1024, file)
sys.exit(code)
"""


@dataclass(frozen=True)
class Call:
    """What a tool said of one benchmark."""

    verdict: str
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    pairs: tuple[float, ...] = ()


@dataclass(frozen=True)
class Trial:
    tool: str
    seconds: float
    calls: dict[str, Call]
    planted: dict[str, float] = field(default_factory=dict)
    """The true ratio of each benchmark where it is not 1."""
    peak_bytes: int | None = None


def execute(command, cwd, env=None, allowed=(0,)):
    """Its standard output, and the seconds that it took."""
    started = time.perf_counter()
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode not in allowed:
        sys.exit(f"{command} exited with {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout, time.perf_counter() - started


def git(repository, *args):
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    return execute(["git", *identity, "-c", "commit.gpgsign=false", *args], repository)[0].strip()


def commit(repository):
    git(repository, "add", "--all", "--force")
    git(repository, "commit", "--quiet", "--message=change")
    return git(repository, "rev-parse", "HEAD")


def run_benchduet(cwd, arguments, planted=None, save=None, cache=None):
    """With default settings, and empty caches or those in `cache`. `save` keeps the report."""
    with tempfile.TemporaryDirectory() as folder:
        report, peak = save or Path(folder, "report.json"), Path(folder, "peak")
        command = [sys.executable, "-c", _BENCHDUET, peak, "run", "--save", report, *arguments]
        _, seconds = execute(command, cwd, _cold(cache or folder))
        rows = json.loads(report.read_text(encoding="utf-8"))["benchmarks"]
        calls = {
            row["name"]: Call(row["verdict"], row["ratio"], row["interval"], row.get("pairs", ()))
            for row in rows
        }
        return Trial("benchduet", seconds, calls, planted or {}, json.loads(peak.read_text()))


def run_reference(cwd, arguments, planted=None, revisions=(None, None)):
    """All of the base, then all of the head, flagged where operations a second differ by 5%."""
    rates, seconds = [], 0.0
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "result.json")
        for revision in revisions:
            if revision:
                git(cwd, "checkout", "--quiet", revision)
            command = [sys.executable, "-m", "pytest", "-q", f"--benchmark-json={saved}"]
            seconds += execute([*command, *arguments], cwd, _cold(folder))[1]
            rows = json.loads(saved.read_text(encoding="utf-8"))["benchmarks"]
            rates.append({row["name"]: row["stats"]["ops"] for row in rows})
    calls = {}
    for name, base in rates[0].items():
        gain = rates[1][name] / base - 1
        verdict = "improved" if gain > 0.05 else "worsened" if gain < -0.05 else "unchanged"
        calls[name] = Call(verdict, 1 / (1 + gain))
    return Trial("reference", seconds, calls, planted or {})


def _cold(folder):
    return {
        "BENCHDUET_CACHE": f"{folder}/cache",
        "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
        "TMPDIR": folder,  # torch keeps precompiled headers there.
    }


def score(trials):
    """Each figure of one tool's trials, with the count behind it."""
    same = [trial for trial in trials if not trial.planted]
    slowed = [trial for trial in trials if trial.planted]
    rows = [(t.planted.get(name, 1.0), call) for t in trials for name, call in t.calls.items()]
    equal = [call.verdict for trial in same for call in trial.calls.values()]
    figures = {
        "Identical code: runs with a false alarm": _share(
            any(call.verdict in FINDINGS for call in trial.calls.values()) for trial in same
        ),
        "Identical code: rows flagged": _share(verdict in FINDINGS for verdict in equal),
        "Identical code: rows inconclusive": _share(v == "inconclusive" for v in equal),
    }
    for ratio in sorted({truth for truth, _ in rows} - {1.0}):
        verdicts = [call.verdict for truth, call in rows if truth == ratio]
        for label, wanted in (("found", "worsened"), ("called unchanged", "unchanged")):
            figures[f"{ratio - 1:.0%} slower: {label}"] = _share(v == wanted for v in verdicts)
    figures["The 95% interval holds the true ratio"] = _share(
        call.interval[0] <= truth <= call.interval[1] for truth, call in rows if call.interval
    )
    figures["Rows that were not compared"] = _share(call.ratio is None for _, call in rows)
    for label, group in (("identical code", same), ("with slowdowns", slowed)):
        if group:
            figures[f"Wall time, {label}"] = f"{wall_time(group):.1f} s (median of {len(group)})"
    if peaks := [trial.peak_bytes for trial in trials if trial.peak_bytes]:
        figures["Peak memory beside the workers"] = f"{max(peaks) / 2**20:.0f} MiB"
    return {label: figure for label, figure in figures.items() if figure}


def wall_time(trials):
    return statistics.median(trial.seconds for trial in trials)


def _share(outcomes):
    outcomes = list(outcomes)
    return outcomes and f"{sum(outcomes)} of {len(outcomes)} ({statistics.fmean(outcomes):.1%})"


def scores(trials):
    tools = {trial.tool: [t for t in trials if t.tool == trial.tool] for trial in trials}
    found = {tool: score(own) for tool, own in tools.items()}
    same = {tool: [trial for trial in own if not trial.planted] for tool, own in tools.items()}
    for tool, own in same.items():
        if own and same.get("reference"):
            share = wall_time(own) / wall_time(same["reference"])
            found[tool]["Wall time over the reference's, identical code"] = f"{share:.2f}"
    return found


def table(trials):
    found = scores(trials)
    labels = dict.fromkeys(label for figures in found.values() for label in figures)
    lines = [f"| | {' | '.join(found)} |", "|---" * (len(found) + 1) + "|"]
    for label in labels:
        lines.append(f"| {label} | {' | '.join(own.get(label, '–') for own in found.values())} |")
    return "\n".join(lines)


def record(trials, path, **more):
    """Called after every trial, so that a benchmark that is cut off still counts."""
    last = trials[-1]
    flagged = sum(call.verdict in FINDINGS for call in last.calls.values())
    print(
        f"{last.tool}, {'with slowdowns' if last.planted else 'identical code'}: "
        f"{flagged} of {len(last.calls)} flagged in {last.seconds:.1f} s",
        file=sys.stderr,
        flush=True,
    )
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    document = {"machine": machine, **more, "figures": scores(trials)}
    document["trials"] = [asdict(trial) for trial in trials]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".part")
    draft.write_text(json.dumps(document) + "\n", encoding="utf-8")
    draft.replace(path)
