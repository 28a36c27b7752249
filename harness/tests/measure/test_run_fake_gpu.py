"""A paired run on a stand-in for torch, whose GPU works only when it is waited for."""

from pathlib import Path

import pytest

import fake_nvml
import fake_torch
from projects import Project

SUITE = """
    import traceback, torch, lib

    def test_queued(benchmark):
        def work():
            # Untimed calls, such as the warm-up, may overlap.
            callers = [frame.name for frame in traceback.extract_stack(limit=4)]
            if callers[:2] == ["_time", "run"]:
                torch.cuda.note("timed")
            lib.work()
        torch.cuda.allocate(0)
        benchmark(work)

    def test_too_large(benchmark):
        benchmark(torch.cuda.allocate, lib.SIZE)

    def test_with_set_up(benchmark):
        benchmark.pedantic(
            torch.cuda.launch, setup=lambda: torch.cuda.allocate(0) or queue(0.1), rounds=3
        )

    def test_backward(benchmark):
        benchmark(torch.autograd.backward, lib.hook)

    def test_failed_kernel(benchmark):
        benchmark(torch.cuda.launch, fails=lib.SIZE > 1)

    def test_graphs_output(benchmark):
        benchmark.pedantic(torch.Output.read, setup=lambda: ((torch.replay(),), {}), rounds=3)

    def queue(seconds):
        torch.cuda.queued += seconds
"""
LIBRARY = "import torch\nSIZE = {size}\ndef work(): torch.cuda.launch({seconds})\ndef hook(): pass"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    project = Project(folder / "project")
    project.commit(
        {
            "torch.py": Path(fake_torch.__file__).read_text(),
            "test_gpu.py": SUITE,
            "lib.py": LIBRARY.format(size=1, seconds=0.01),
        }
    )
    project.commit({"lib.py": LIBRARY.format(size=1 << 41, seconds=0.05)})
    log = folder / "gpu.log"
    hot = fake_nvml.gpu(CurrentClocksThrottleReasons=0x20)
    env = fake_nvml.install(folder, [hot], [fake_nvml.client(1)]) | {"FAKE_GPU_LOG": str(log)}
    options = "--base", "HEAD^", "--device", "cuda", "--threshold", "2000"
    report = project.run("test_gpu.py", *options, env=env)
    return report, [line.split() for line in log.read_text().splitlines()]


def test_the_time_includes_the_work_that_was_only_queued(run):
    row = run[0]["rows"]["test_queued"]
    assert row["base"]["min"] >= 0.01
    assert row["head"]["min"] >= 0.05


def test_work_that_the_set_up_queued_is_not_timed(run):
    row = run[0]["rows"]["test_with_set_up"]
    assert max(row["base"]["min"], row["head"]["min"]) < 0.1


def test_a_side_starts_its_turn_only_when_the_gpu_has_finished_the_other(run):
    busy, turns = None, []
    for process, event in run[1]:
        if event == "timed":
            assert busy in (None, process)
            busy = process
            turns.append(process)
        elif event == "synchronise" and process == busy:
            busy = None
    assert len(set(turns)) >= 2


def test_running_out_of_memory_costs_one_row(run):
    rows = run[0]["rows"]
    lost = [name for name, row in rows.items() if row["ratio"] is None]
    assert lost == ["test_too_large", "test_failed_kernel"]
    assert "shared_card" in rows["test_too_large"]["note_codes"]


def test_a_failed_kernel_is_quoted_and_a_fresh_worker_goes_on(run):
    rows = run[0]["rows"]
    assert rows["test_failed_kernel"]["verdict"] == "failed"
    assert "device-side assert" in rows["test_failed_kernel"]["notes"][0]
    assert rows["test_graphs_output"]["ratio"]


def test_what_the_set_up_replayed_is_still_valid_in_the_call(run):
    row = run[0]["rows"]["test_graphs_output"]
    assert row["memory"] and "overwritten" not in " ".join(row["notes"])
    assert "step" in {event for _, event in run[1]}


def test_a_hook_on_the_gpus_own_thread_is_recorded(run):
    reach, id = run[0]["reach"], "test_gpu.py::test_backward"
    assert "lib.py::hook" in [reach["functions"][index] for index in reach["rows"][id]]
    assert id not in reach["doubts"]


def test_the_gpu_and_what_disturbed_it_are_recorded(run):
    machine, said = run[0]["head"]["machine"], " ".join(run[0]["notices"])
    assert (machine["gpu"], machine["gpu_driver"]) == ("Fake GPU", "550.54")
    assert "throttled by heat" in said and "Another process used the GPU" in said


def test_cached_memory_is_given_back(run):
    assert "release" in {event for _, event in run[1]}
