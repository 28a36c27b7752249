"""On a real GPU: `pytest -m gpu`."""

import shutil
from contextlib import nullcontext

import pytest

from benchduet.worker.instruments.memory import peak_memory
from profiled import evidence_for

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def torch():
    if not shutil.which("nvidia-smi"):
        pytest.skip("needs a CUDA GPU")
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU that torch can use")
    torch.zeros(1, device="cuda")
    return torch


def run(project, suite, base, head):
    project.commit({"test_gpu.py": suite, "sizes.py": f"SIZE = {base}"})
    project.write({"sizes.py": f"SIZE = {head}"})
    return project.run("test_gpu.py", "--device", "cuda")


def test_a_larger_kernel_is_found_though_the_suite_never_synchronises(project):
    suite = """
        import torch, sizes
        def test_product(benchmark):
            x = torch.ones(sizes.SIZE, sizes.SIZE, device="cuda")
            benchmark(torch.mm, x, x)
    """
    report = run(project, suite, 2048, 4096)
    row = report["rows"]["test_product"]
    assert row["verdict"] == "worsened"
    assert row["ratio"] > 3
    assert row["memory"]["parts"]["cuda"] == pytest.approx([16 << 20, 64 << 20], rel=0.2)
    assert report["head"]["machine"]["gpu"]
    assert report["head"]["machine"]["gpu_driver"]


def test_cuda_graphs_are_replayed(project):
    suite = """
        import torch
        from torch._dynamo.utils import counters
        def test_graph(benchmark):
            model = torch.compile(torch.nn.Linear(64, 64).cuda(), mode="reduce-overhead")
            x = torch.ones(8, 64, device="cuda")
            benchmark.pedantic(model, args=(x,), rounds=50, warmup_rounds=3)
            assert not counters["inductor"]["cudagraph_skips"]
    """
    assert run(project, suite, 1, 2)["rows"]["test_graph"]["verdict"] in (
        "unchanged",
        "inconclusive",
    )


def test_running_out_of_memory_costs_one_row(project):
    suite = """
        import torch, sizes
        def test_large(benchmark):
            benchmark(torch.empty, sizes.SIZE, device="cuda")
        def test_small(benchmark):
            benchmark(torch.ones, 8, device="cuda")
    """
    rows = run(project, suite, 8, 1 << 40)["rows"]
    assert rows["test_large"]["ratio"] is None
    assert "share" in " ".join(rows["test_large"]["notes"])
    assert rows["test_small"]["ratio"] is not None


def test_a_failed_kernel_costs_one_row(project):
    suite = """
        import torch, sizes
        def test_index(benchmark):
            x, at = torch.ones(8, device="cuda"), torch.tensor([sizes.SIZE], device="cuda")
            benchmark(torch.index_select, x, 0, at)
        def test_later(benchmark):
            benchmark(torch.ones, 8, device="cuda")
    """
    rows = run(project, suite, 1, 99)["rows"]
    assert "device-side assert" in rows["test_index"]["notes"][0]
    assert rows["test_later"]["ratio"] is not None


def test_the_peak_on_the_gpu_is_measured(torch):
    peaks = peak_memory(lambda: nullcontext(lambda: torch.empty(1 << 22, device="cuda")))[0].parts
    assert peaks["cuda"] == 16 << 20


def test_launches_copies_and_synchronisations_are_evidence(tmp_path):
    base = "import torch\nX = torch.ones(64, device='cuda')\ndef work(): return X.sin()"
    head = base.replace("X.sin()", "X.sin().cos().cpu().cuda()")
    evidence = evidence_for(tmp_path, base, head, ratio=4)
    counts = {each.subject: (each.base, each.head) for each in evidence if each.kind == "cuda"}
    assert counts["CUDA kernel launches"] == (1, 2)
    assert counts["copies from the card to the host"] == (0, 1)
    assert counts["copies from the host to the card"] == (0, 1)
    assert counts["CUDA synchronisations"][0] == 0 < counts["CUDA synchronisations"][1]
