"""What must not stop a run, and what a run must not leave behind."""

import socket

import pytest

from benchduet.cli.main import main
from workloads import benchmarks, notes, running_in, timed, verdicts, work

TROUBLE = """
    import os, time, clock
    def raises(): raise ValueError("bad shape")
    def crashes(): os.kill(os.getpid(), 11)
    def hangs(): time.sleep(600)
    def fixed(): clock.spend(1)
    def fine(): clock.spend(1)
    def dropped():
        import pytest
        pytest.skip("switched off")
"""


def test_a_benchmark_or_module_that_raises_crashes_or_hangs_costs_its_own_rows(project):
    names = ["raises", "crashes", "hangs", "fixed", "dropped", "fine"]
    base = work(**dict.fromkeys(names, 1)) + "def fixed(): raise KeyError('old')"
    files = {"work.py": base, "benchmarks/test_a.py": benchmarks(*names)}
    for module in ("absent", "deadly"):
        files[f"{module}.py"] = work(**{module: 1})
        files[f"benchmarks/test_{module}.py"] = benchmarks(module, module=module)
    project.commit(timed(files))
    project.write({"absent.py": "import no_such", "deadly.py": "import os; os._exit(9)"})
    project.write({"work.py": TROUBLE})
    report = project.run("--timeout", "2s")
    assert verdicts(report) == {
        **{f"test_{name}": "failed" for name in ("raises", "crashes", "hangs", "absent", "deadly")},
        "test_fixed": "new",
        "test_dropped": "skipped",
        "test_fine": "unchanged",
    }
    assert "no_such" in notes(report, "test_absent") and "code 9" in notes(report, "test_deadly")
    assert "ValueError: bad shape" in notes(report, "test_raises")
    assert "signal 11" in notes(report, "test_crashes")
    assert "timed out after 2 s" in notes(report, "test_hangs")
    assert report["rows"]["test_dropped"]["ran_on_base"]
    assert report["status"] == "fail"


def test_a_fixed_port_and_background_work_are_kept_out_of_the_way(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    suite = f"""
        import socket, subprocess, sys
        def test_server(benchmark):
            with socket.create_server(("127.0.0.1", {port})):
                benchmark(work.a)
        def test_spinning(benchmark):
            subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
            benchmark(work.a)
        def test_later(benchmark):
            import psutil
            assert not psutil.Process().children()
            benchmark(work.a)
    """
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": benchmarks(extra=suite)}))
    (tmp_path / "tmp").mkdir()
    report = project.run(env={"TMPDIR": str(tmp_path / "tmp")})
    assert list(verdicts(report).values()) == ["unchanged"] * 3
    assert "one after the other" in notes(report, "test_server")
    assert "keeps working between calls" in notes(report, "test_spinning")
    assert not notes(report, "test_later")
    assert not running_in(tmp_path / "tmp")


@pytest.fixture
def refusal(project, monkeypatch, capsys):
    """What `benchduet run` says as it exits with 2. In this process, it has nothing to import."""

    def run(*arguments, **env):
        monkeypatch.chdir(project.root)
        for name, value in {**env, "BENCHDUET_CACHE": str(project.cache)}.items():
            monkeypatch.setenv(name, value)
        code = main(["run", *arguments])
        out, said = capsys.readouterr()
        assert (code, out) == (2, "") and "Traceback" not in said
        return said

    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--base", "nowhere"], "Unknown revision 'nowhere'"),
        (["missing/"], "missing/ does not exist"),
        (["-k", "nothing"], "no benchmark that matches"),
        (["--budget", "soon"], "--budget"),
        (["--head", "python:/no/python"], "No interpreter"),
        (["--base", "pip:"], "names no requirement"),
        (["--", "--no-such-flag"], "--no-such-flag"),
        (["--device", "cuda"], "--device cuda"),
    ],
)
def test_bad_input_gets_exit_2_and_its_cause(project, refusal, arguments, cause):
    project.commit(timed({"work.py": work(a=1), "benchmarks/test_a.py": benchmarks("a")}))
    assert cause in refusal(*arguments, CUDA_VISIBLE_DEVICES="")


def test_outside_a_repository_the_message_says_so(project, refusal):
    (project.root / ".git").rename(project.root / "gone")
    assert "not in a git repository" in refusal()


def test_a_shallow_clone_gets_the_remedy(project, refusal):
    project.commit()
    (project.root / ".git/shallow").write_text(project.commit() + "\n")
    assert "fetch-depth" in refusal("--base", "HEAD^1")


def test_a_checkout_that_another_user_owns_gets_the_remedy(project, refusal):
    project.commit()
    assert "safe.directory" in refusal(GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
