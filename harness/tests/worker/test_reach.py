import importlib.util
import subprocess
import sys

import pytest

from benchduet.affected.record import build_reach
from benchduet.worker.messages import Trace
from recording import edit, measured, record, select, stored


def functions(reach, id):
    return {reach.functions[index] for index in reach.rows[id]}


def test_a_record_names_the_projects_functions_and_no_others(project):
    source = """
        import json

        class Box:
            def pack(self):
                return json.dumps([(lambda: n)() for n in range(2)])

        def idle():
            pass
    """
    suite = "import box\ndef test_pack(): box.Box().pack()"
    project.write({"box.py": source, "bench/test_speed.py": suite})
    reach = record(project)
    assert functions(reach, "test_pack") == {"box.py::Box.pack", "bench/test_speed.py::test_pack"}
    assert reach.files == ("bench/test_speed.py", "box.py")
    assert not reach.doubts


def test_the_timed_call_is_traced_apart_from_its_set_up(tmp_path):
    source = "def both(): pass\ndef setup(): both()\ndef target(): both()\ndef teardown(): pass"
    (tmp_path / "lib.py").write_text(source)
    script = """if True:
        import lib
        from benchduet.worker.instruments.clock import Clock
        from benchduet.worker.recording.recorder import Recorder
        from benchduet.worker.workload import Workload
        workload = Workload(lib.target, setup=lib.setup, teardown=lib.teardown)
        recorder = Recorder(".")
        recorder.start()
        lib.both()
        with recorder.timed(workload):
            Clock(workload).run(2)
        recorder.stop()
        trace = recorder.take()
        print(*sorted(trace.timed), len(trace.functions), workload.setup is lib.setup)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["lib.py::both", "lib.py::target", "4", "True"]


def test_repeated_calls_show_a_function_that_runs_every_twentieth_time(project):
    suite = """
        import itertools
        count = itertools.count(1)
        def flush(): pass
        def test_push(): return lambda: next(count) % 20 or flush()
    """
    project.write({"bench/test_speed.py": suite})
    assert "bench/test_speed.py::flush" in functions(record(project), "test_push")


def test_a_benchmark_keeps_its_own_profiler_and_is_recorded_or_doubted(project):
    suite = """
        import cProfile, sys
        def work(): pass
        def test_cprofile():
            with cProfile.Profile() as profiler:
                work()
            assert work.__code__ in [entry.code for entry in profiler.getstats()]
        def test_own(): sys.setprofile(lambda *event: None)
        def test_later(): assert sys.getprofile()
    """
    project.write({"bench/test_speed.py": suite})
    reach = record(project)
    if sys.version_info >= (3, 12):
        assert "bench/test_speed.py::work" in functions(reach, "test_cprofile")
        assert not reach.doubts
    else:
        assert all("profiler" in reach.doubts[id] for id in ("test_cprofile", "test_later"))


def test_each_benchmark_has_all_that_it_ran_and_what_an_import_ran_is_shared(project):
    suite = """
        import tools
        numbers = tools.count()
        def test_first():
            tools.plain(), tools.build(), next(numbers)
            import late
        def test_resumes(): tools.plain(), next(numbers)
        def test_closes(): numbers.close()
    """
    tools = "def plain(): pass\ndef build(): pass\ndef count():\n    while True: yield"
    late = "import tools\ntools.build()"
    project.write({"bench/test_speed.py": suite, "tools.py": tools, "late.py": late})
    reach = record(project)
    assert {"tools.py::plain", "tools.py::count"} <= functions(reach, "test_resumes")
    shared = {reach.functions[index] for index in reach.shared}
    assert "tools.py::build" in shared and "tools.py::plain" not in shared


def test_a_thread_that_bypasses_threading_casts_doubt(project):
    suite = "import _thread\ndef test_bare(): _thread.start_new_thread(int, ())"
    project.write({"bench/test_speed.py": suite})
    assert "thread" in record(project).doubts["test_bare"]


def test_a_process_of_a_shared_fixture_casts_doubt_on_every_benchmark():
    rows = {"a": Trace(shared_doubts={"elsewhere"}), "b": Trace()}
    reach = build_reach([Trace()], rows, fingerprint="")
    assert reach.doubts == {"a": "elsewhere", "b": "elsewhere"}
    assert set(reach.rows) == {"a", "b"}


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_a_function_that_torch_only_traces_selects_the_compiled_benchmarks(project):
    model = """
        def inner(x):
            return x + 1

        def outer(x):
            return inner(x) * 2
    """
    suite = """
        import torch
        import model

        def compiled():
            torch.compile(model.outer, backend="eager", fullgraph=True)(torch.ones(2))

        def test_traces():
            compiled()

        def test_finds_it_cached():
            torch._dynamo.config.error_on_recompile = True
            compiled()
            return compiled

        def test_eager():
            torch.ones(2)
    """
    project.commit({"model.py": model, "bench/test_speed.py": suite})
    run = stored(project)
    assert not run.reach.doubts
    assert "model.py::inner" in functions(run.reach, "test_finds_it_cached")
    edit(project, "model.py", "x + 1", "x.clone() + 1")
    assert measured(select(project, [run]), run) == {"traces", "finds_it_cached"}


def test_a_child_forked_while_recording_is_not_profiled(project):
    suite = """
        import os, sys
        def test_forks():
            if not os.fork():
                monitored = hasattr(sys, "monitoring") and sys.monitoring.get_tool(4)
                os._exit(bool(monitored or sys.getprofile()))
            assert os.wait()[1] == 0
    """
    project.write({"bench/test_speed.py": suite})
    assert "process" in record(project).doubts["test_forks"]
