"""Made-up reports that show every part of a comment."""

import math
import random
from dataclasses import replace

from benchduet.judge.gate import status_of
from benchduet.model import (
    Acceptance,
    Evidence,
    JudgedMetric,
    Machine,
    Memory,
    Overall,
    Report,
    Row,
    RunConditions,
    Side,
    Timing,
    Verdict,
)

BASE, HEAD = "4f1c9a27" * 5, "b83e05d6" * 5
REPOSITORY = "https://github.com/octo/rl"
MIB = 2**20


def timing(mean, seed=0):
    draw = random.Random(seed)
    samples = tuple(mean * math.exp(draw.gauss(0, 0.02)) for _ in range(120))
    return Timing(mean=mean, min=mean * 0.9, max=mean * 1.5, rounds=120, samples=samples)


def row(name, verdict="unchanged", ratio=None, mean=0.002, **fields):
    if ratio is None and verdict == "unchanged":
        ratio = 1.004
    if ratio is not None:
        measured = {"base": timing(mean), "head": timing(mean * ratio, seed=1)}
        fields = {"interval": (ratio / 1.025, ratio * 1.025), **measured, **fields}
    fields.setdefault("id", f"test_suite.py::{name}")
    return Row(name=name, verdict=Verdict(verdict), ratio=ratio, **fields)


def report(*rows, **fields):
    machine = Machine(cpu="AMD EPYC 7763", cores=4, system="Linux", python="3.12.1")
    usual = {
        "title": "Result of CPU Benchmark Tests",
        "base": Side(label="main", commit=BASE, machine=machine),
        "head": Side(label="HEAD", commit=HEAD, machine=machine),
        "seconds": 252.0,
        "command": ("benchduet", "run", "benchmarks", "--base", BASE[:7], "--head", HEAD[:7]),
        "repository": REPOSITORY,
    }
    fields = {**usual, **fields, "benchmarks": rows}
    return Report(status=status_of(Report(**fields)), **fields)


def cause(subject, file="rl/envs/utils.py", **fields):
    text = f"`{subject}` takes 9.1 μs of its own, was 2.0 μs."
    fields = {"touched": True, "base": 2e-6, "head": 9.1e-6, "unit": "seconds", **fields}
    return Evidence(text=text, subject=subject, file=file, line=212, **fields)


def cost(name, base, head, unit="", why=None):
    """A built-in metric. `why` is its evidence's kind, subject, place and text."""
    verdict = "unchanged" if base == head else "worsened" if head > base else "improved"
    evidence = ()
    if why:
        kind, subject, place, text = why
        file, line = place.split(":")
        text = text.format(f"(at `{place}`)")
        evidence = (Evidence(text=text, kind=kind, subject=subject, file=file, line=int(line)),)
    return JudgedMetric(
        name=name, base=base, head=head, unit=unit, verdict=Verdict(verdict), evidence=evidence
    )


BREAK = ("compile", "loss", "rl/loss.py:88", "`loss` {} has 1 graph break, was 0: `Tensor.item`.")
LEAK = ("leak", "rl/log.py:31", "rl/log.py:31", "What is allocated {} outlives the call.")
FIXTURE = ("startup", "env", "conftest.py:12", "The fixture `env` {} takes 2.4 s, was 0.30 s.")
MODULE = ("startup", "rl.maps", "rl/maps.py:1", "The module `rl.maps` {} takes 1.9 s, was 0.10 s.")


def recompiled(name, *args, **fields):
    """A row with a new graph break, which moves four numbers."""
    metrics = (
        cost("compile time", 0.8, 6.5, "s"),
        cost("graphs", 1, 2, why=BREAK),
        cost("graph breaks", 0, 1, why=BREAK),
        cost("recompilations", 1, 1),
    )
    return row(name, *args, metrics=metrics, startup=(cost("first call", 0.9, 6.7, "s"),), **fields)


def costly():
    """Four causes in many rows, and no change in any row's time."""
    pinned = RunConditions(strategy="alternating", threads=1, pinned=True)
    free = RunConditions(strategy="alternating", threads=None, pinned=False, cores=(1.9, 1.8))
    set_up = (cost("set-up time", 0.3, 2.4, "s", FIXTURE), cost("first call", 0.1, 0.1, "s"))
    rows = [
        *(recompiled(f"test_sac[{mode}]") for mode in ("default", "max-autotune")),
        *(
            row(name, metrics=(cost("leaked memory", 0, size * MIB, "B", LEAK),))
            for name, size in (("test_train[8]", 1), ("test_train[32]", 4), ("test_update", 2))
        ),
        *(row(name, startup=set_up) for name in ("test_step", "test_reset")),
        row("test_td3", metrics=(cost("compile time", 2, 2, "s"), cost("graphs", 1, 1))),
    ]
    return report(
        *(replace(it, conditions=pinned, pairs=(1.0, 1.01)) for it in rows),
        row("test_collect", conditions=free),
        startup=(cost("import time", 0.2, 2.0, "s", MODULE),),
        overall=Overall(ratio=1.004, interval=(0.995, 1.013), verdict=Verdict.UNCHANGED),
    )


def eventful():
    clone = Evidence(
        text="`aten::clone` is called 14 times, was 2.",
        kind="operator",
        subject="aten::clone",
        base=2,
        head=14,
        unit="calls",
    )
    why = (cause("step_mdp"), clone)
    trend = (0.9, 0.91, 0.9, 0.95, 0.96, 0.95, 1.0, 1.0)
    machine = report().head.machine
    return report(
        row("test_simple", mean=0.44),
        row("test_step_mdp[True]", "worsened", 1.34, 3e-5, evidence=why, trend=trend),
        row("test_step_mdp[False]", "worsened", 1.27, 1.7e-5, evidence=why),
        row("test_rollout", "worsened", 1.09, 0.12, evidence=why),
        row("test_gae[vec-32-512]", "worsened", 2.6, evidence=(cause("gae", "rl/value.py"),)),
        row(
            "test_sac[eager]",
            "worsened",
            1.12,
            0.008,
            accepted=Acceptance(reason="Clamps the log-probability", until="2027-03-01"),
        ),
        row(
            "test_extend[LazyTensorStorage]",
            memory=Memory(base=8 * MIB, head=20 * MIB, verdict=Verdict.WORSENED),
        ),
        row("test_cql", "failed", notes=("`KeyError: 'action'`",), base=timing(0.02)),
        row("test_ppo", "skipped", notes=("Skipped: needs gym.",), ran_on_base=True),
        row("test_sample[ListStorage]", "improved", 0.82, 0.004),
        row("test_collect", "inconclusive", 1.06, 0.9, notes=("It drifts as it runs.",)),
        row("test_iql", "new", head=timing(0.011)),
        row("test_old", "removed", base=timing(5e-8)),
        row("test_far_away", "skipped", unaffected=True, notes=("Not affected.",)),
        notices=("`requirements.txt` differs, and that change was not measured.",),
        base=Side(label="main", commit=BASE, machine=machine, packages={"torch": "2.8.0"}),
        head=Side(label="HEAD", commit=HEAD, machine=machine, packages={"torch": "2.9.1"}),
    )
