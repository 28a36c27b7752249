import datetime

import pytest

from benchduet.cli.main import main
from benchduet.config import Accept, Settings
from benchduet.history.alarms import standing_alarms
from benchduet.history.intake import run_of_report
from benchduet.history.store import Contents, add_run
from benchduet.model import Evidence, Shard
from benchduet.render.console.listing import evidence_of
from histories import commit, date, noisy, paired, side, single, with_memory, with_metric, with_rows


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """Adds reports, and gives the exit code."""
    monkeypatch.chdir(tmp_path)

    def after(*reports, flags=()):
        for report in reports:
            add_run(tmp_path / "results", run_of_report(report))
        return main(["history", "show", "--fail-on-step", *flags])

    return after


def chain(*ratios, **fields):
    return [paired(n, n + 1, {"test_a": ratio}, **fields) for n, ratio in enumerate(ratios)]


def standing(reports, *accept):
    contents = Contents([run_of_report(report) for report in reports], ())
    return standing_alarms(contents, Settings(accept=accept))


def test_a_paired_step_for_the_worse_fails_once(gate, capsys):
    assert [gate(report) for report in chain(1, 1.3, 1, 0.5, 1.2, 1.2)] == [0, 1, 0, 0, 1, 1]
    assert "test_a on the CPU, 30% slower" in capsys.readouterr().err
    assert (main(["history", "show"]), gate(flags=("-k", "other"))) == (0, 0)


def test_an_unpaired_step_fails_at_the_run_that_confirms_it_and_not_when_its_file_moves(gate):
    times = noisy([1.0] * 10 + [1.3] * 4)
    codes = [gate(single(side(n), {"test_a": time})) for n, time in enumerate(times)]
    assert codes == [0] * 11 + [1, 0, 0]
    assert gate(single(side(14), {"test_a": 1.3}, file="perf/test_speed.py")) == 0


def test_the_shards_devices_and_bases_of_one_job_are_one_run(gate):
    def run(base, name, ratio, minute, **fields):
        return paired(base, 2, {name: ratio}, started=f"2025-01-03T10:{minute}:00Z", **fields)

    first, second = (Shard(index=index, count=2) for index in (1, 2))
    assert gate(*chain(1), run(1, "test_a", 1.3, 10, shard=first)) == 1
    assert gate(run(1, "test_b", 1, 11, shard=second), run(0, "test_b", 1, 12)) == 1
    assert gate(run(1, "test_b", 1, 13, device="cuda")) == 1
    assert gate(paired(1, 2, {"test_a": 1.3}, started=date(4))) == 0


def test_a_device_that_has_not_run_since_raises_no_alarm_again(gate):
    assert gate(*chain(1.3, device="cuda")) == 1
    assert gate(*chain(1, 1)) == 0


def test_an_accept_setting_in_the_project_lets_it_pass(gate, tmp_path):
    assert gate(*chain(1.3)) == 1
    accept = '[[tool.benchduet.accept]]\nmatch = "test_a"\nreason = "Safer"\n'
    (tmp_path / "pyproject.toml").write_text(accept)
    assert gate() == 0


@pytest.mark.parametrize(
    ("limits", "objection"),
    [({"up_to": 20}, "20%"), ({"until": datetime.date(2020, 1, 1)}, "2020-01-01")],
)
def test_an_acceptance_that_is_exceeded_or_expired_covers_nothing(limits, objection):
    assert not standing(chain(1.3), Accept(match="test_*", reason="Safer", up_to=30))
    [alarm] = standing(chain(1.3), Accept(match="test_*", reason="Safer", **limits))
    assert objection in evidence_of(alarm)[-1]


@pytest.mark.parametrize(
    ("ratios", "left"),
    [
        ((1.3, 1), [1]),
        ((1.3, 1 / 1.3), []),
        ((2, 0.9), [1]),
        ((2, 0.7, 0.7), []),
        ((1.3, 1 / 1.3, 1.3), [3]),
        ((1.2, 1.5, 1 / 1.2), [2]),
        ((1.2, 1.5, 1 / 1.5), [1]),
        ((1.2, 1.5, 1 / 1.8), []),
        ((1.2, *[0.98] * 10), []),
    ],
)
def test_a_step_stands_until_it_is_undone(ratios, left):
    assert [it.change.commit for it in standing(chain(*ratios))] == list(map(commit, left))


def test_memory_fails_once_beside_a_known_step_of_the_time(gate, capsys):
    sizes = [(10, 10), (10, 20), (20, 20), (20, 10)]
    reports = [with_memory(it, *ends) for it, ends in zip(chain(1.3, 1, 1, 1), sizes, strict=True)]
    assert [gate(report) for report in reports] == [1, 1, 0, 0]
    assert "test_a on the CPU, up 2.0× in memory" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("now", "up_to", "alarms"), [(70, 20, 1), (70, 40, 1), (70, 45, 0), (130, 0, 0)]
)
def test_a_metric_is_worse_in_its_own_direction_and_can_be_accepted(now, up_to, alarms):
    report = with_metric(*chain(1), 100, now, timed=False, better="higher")
    assert len(standing([report], Accept(match="test_a", reason="Safer", up_to=up_to))) == alarms


def test_an_alarm_has_the_evidence_of_its_run():
    [alarm] = standing([with_rows(*chain(1.3), evidence=(Evidence(text="`load` is new."),))])
    assert evidence_of(alarm)[0] == "`load` is new." and "28% to 32%" in evidence_of(alarm)[1]


def test_an_alarm_has_the_commits_and_the_command():
    [alarm] = standing([paired(0, 5, {"test_a": 1.3}), paired(5, 9, {"test_a": 1})])
    assert (alarm.fresh, alarm.change.before, alarm.change.after) == (False, commit(0), commit(5))
    assert f"--good {commit(0)} --bad {commit(5)}" in alarm.change.bisect
    assert "`Alpha`" in evidence_of(alarm)[0]
