"""The CUDA probes against a stand-in for torch. `test_gpu.py` tries them on a GPU."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import fake_torch
from benchduet.worker import cuda
from benchduet.worker.instruments.memory import peak_memory
from benchduet.worker.messages import Gpu
from benchduet.worker.profiling.operators import Tally


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", fake_torch)
    monkeypatch.setattr(fake_torch, "cuda", fake_torch.Gpu())
    monkeypatch.delenv("FAKE_GPU_LOG", raising=False)
    return fake_torch.cuda


def test_without_torch_nothing_imports_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    cuda.synchronise()
    cuda.release()
    assert (cuda.in_use(), cuda.begin_call_hook()) == (False, None)
    assert "torch" not in sys.modules


def test_a_suite_that_does_not_use_cuda_does_not_start_it(gpu):
    cuda.synchronise()
    cuda.release()
    assert gpu.events == []


def test_only_the_gpus_in_use_are_waited_for(gpu, monkeypatch):
    gpu.launch()
    monkeypatch.setattr(gpu, "device_count", lambda: 4)
    native = SimpleNamespace(_cuda_hasPrimaryContext=lambda index: index in (1, 3))
    monkeypatch.setattr(fake_torch, "_C", native, raising=False)
    assert cuda.devices() == [1, 3]


@pytest.mark.parametrize("public", [True, False], ids=["torch 2.2", "torch 2.1"])
def test_a_step_is_marked_once_cuda_graphs_are_loaded(gpu, monkeypatch, public):
    gpu.launch()
    trees = object() if public else SimpleNamespace(mark_step_begin=gpu.mark_step)
    if not public:
        monkeypatch.setattr(fake_torch, "compiler", object())
    monkeypatch.setitem(sys.modules, "torch._dynamo", object())
    monkeypatch.delitem(sys.modules, "torch._inductor.cudagraph_trees", raising=False)
    hook = cuda.begin_call_hook()
    hook()
    monkeypatch.setitem(sys.modules, "torch._inductor.cudagraph_trees", trees)
    hook()
    assert gpu.events == ["launch", "step"]


def test_a_failed_kernel_comes_to_light_on_release_and_not_in_the_description(gpu):
    gpu.launch(fails=True)
    with pytest.raises(RuntimeError, match="device-side assert"):
        cuda.release()
    assert cuda.describe() is None


def test_the_peak_on_the_gpu_leaves_out_what_was_held_before(gpu):
    gpu.allocate(900)
    gpu.allocate(-400)
    (peak,) = peak_memory(lambda: nullcontext(lambda: (gpu.allocate(70), gpu.allocate(-70))))
    peaks = peak.parts
    assert peaks["cuda"] == 70


def test_running_out_of_memory_is_recognised_behind_another_error(gpu):
    wrapped = RuntimeError("backend='inductor' raised")
    wrapped.__cause__ = RuntimeError("CUDA error: out of memory")
    assert cuda.is_out_of_memory(wrapped)
    assert cuda.is_out_of_memory(RuntimeError("CUBLAS_STATUS_ALLOC_FAILED when calling create"))
    assert cuda.is_out_of_memory(RuntimeError("Triton Error [CUDA]: out of memory"))
    assert not cuda.is_out_of_memory(MemoryError("out of memory"))


def test_a_gpu_is_described_once_it_is_in_use(gpu):
    assert cuda.describe() is None
    gpu.launch()
    assert cuda.describe() == Gpu("Fake GPU")


def event(name, start, length=1, request=0, device="CPU"):
    return SimpleNamespace(
        name=lambda: name,
        start_ns=lambda: start,
        duration_ns=lambda: length,
        correlation_id=lambda: request,
        device_type=lambda: SimpleNamespace(name=device),
    )


def test_traffic_is_counted_for_the_call_and_not_for_its_set_up():
    tally = Tally([1])
    events = [
        event("cudaMemcpyAsync", 1, request=1),
        event("Memcpy HtoD (Pageable -> Device)", 12, request=1, device="CUDA"),
        event("cudaDeviceSynchronize", 5, request=2),
        event("benchduet call", 10, 20),
        event("cudaLaunchKernel", 11, request=3),
        event("cuLaunchKernel", 13, request=4),
        event("cudaGraphLaunch", 15, request=5),
        event("cudaMemcpyAsync", 17, request=6),
        event("cudaStreamSynchronize", 19, request=7),
        event("cudaDeviceSynchronize", 31, request=8),
        event("Memcpy DtoH (Device -> Pinned)", 35, request=6, device="CUDA"),
    ]
    tally.add(0, events)
    expected = {"launches": [3], "to_device": [0], "to_host": [1], "synchronisations": [1]}
    assert tally.traffic == expected


def test_events_of_torch_before_2_4_count_microseconds():
    def old(name, start, length):
        it = event(name, start, length)
        it.start_us, it.duration_us = vars(it).pop("start_ns"), vars(it).pop("duration_ns")
        it.start_thread_id, it.shapes = lambda: 1, lambda: [[4]]
        return it

    tally = Tally([1])
    tally.add(0, [old("benchduet call", 1, 90), old("aten::sum", 2, 50), old("aten::to", 3, 9)])
    assert {name: it.total for name, it in tally.operators.items()} == {"aten::sum": [50e-6]}
