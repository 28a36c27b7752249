"""What NVIDIA's driver tells of a GPU, before a run and during it."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from benchduet.errors import BenchduetError
from benchduet.measure import gpu as module
from benchduet.measure.gpu import GpuWatch, driver_version, require_gpu
from fake_nvml import client, gpu, stand_in

EXCLUSIVE = {"ComputeMode": pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS}
FAR = 1 << 23  # Past Linux's highest process id, so it is of another namespace.
WORKER, STRANGER = FAR + 100, os.getppid()


@pytest.fixture
def machine(monkeypatch, tmp_path):
    it = SimpleNamespace(gpus=[gpu()], clients=[], workers=set())
    it.env = {"CUDA_MPS_PIPE_DIRECTORY": str(tmp_path)}
    stand_in(it, monkeypatch.setattr)
    monkeypatch.setattr(module, "_workers", lambda: set(it.workers))
    monkeypatch.setattr(module, "_LOAD_LAGS", 0)
    return it


def watched(machine, *moments):
    watch = GpuWatch(machine.env)
    for moment in moments:
        vars(machine).update(moment)
        watch.look()
    return " ".join(it.text for it in watch.notices())


@pytest.mark.parametrize(
    ("gpus", "visible", "cause"),
    [
        ([gpu(**EXCLUSIVE)], None, "GPU 0 is Exclusive_Process.*nvidia-smi -i 0 -c DEFAULT"),
        ([gpu(ComputeMode=pynvml.NVML_COMPUTEMODE_PROHIBITED)], None, "Prohibited"),
        ([gpu(), gpu(1, **EXCLUSIVE)], "1,0", "GPU 1 is Exclusive"),
        ([gpu(), gpu(1, **EXCLUSIVE)], "GPU-1a", "GPU 1 is Exclusive"),
        ([gpu()], "1", "names GPU 1, and the last is 0"),
        ([gpu()], "", "hides every GPU"),
    ],
)
def test_a_gpu_that_two_sides_cannot_use_is_refused(machine, gpus, visible, cause):
    machine.gpus = gpus
    named = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    with pytest.raises(BenchduetError, match=cause):
        require_gpu(machine.env | named)


@pytest.mark.parametrize(
    "gpus",
    [
        [gpu(), gpu(1, **EXCLUSIVE)],
        [gpu(**EXCLUSIVE), gpu(1, Name="Faster GPU")],
        [gpu(ComputeMode=None)],
    ],
    ids=["another gpu", "either may be first", "unknown"],
)
def test_a_mode_that_may_not_be_in_the_way_is_no_error(machine, gpus):
    machine.gpus = gpus
    assert require_gpu(machine.env) is None


def test_the_multi_process_service_shares_an_exclusive_gpu(machine, tmp_path):
    (tmp_path / "control").touch()
    machine.gpus = [gpu(**EXCLUSIVE)]
    machine.clients = [client(STRANGER, name="nvidia-cuda-mps-server")]
    require_gpu(machine.env)
    assert watched(machine, {}, {}) == ""


@pytest.mark.parametrize("spelling", ["Throttle", "Event"])
def test_throttling_is_noted_with_its_causes_and_how_often(machine, spelling):
    def gpus(mask):
        reasons = {"CurrentClocksThrottleReasons": None, f"CurrentClocks{spelling}Reasons": mask}
        return [gpu(**reasons)]

    machine.gpus = gpus(0x01)
    masks = 0x04, 0x02, None, 0x20
    said = watched(machine, *({"gpus": gpus(mask)} for mask in masks))
    assert said.startswith("The GPU was throttled by its power limit and heat in 2 of 4 readings.")


def running(*pids, workers=(WORKER,), index=0):
    return {"clients": [client(pid, index) for pid in pids], "workers": set(workers)}


@pytest.mark.parametrize(
    ("moments", "shared"),
    [
        ([running(WORKER)] * 3, False),
        ([running(WORKER), *[running(WORKER, STRANGER)] * 2], True),
        ([running(STRANGER)] * 2, True),
        ([running(FAR)] * 3, False),
        ([running(FAR), running(FAR, workers=()), running(FAR + 1)] * 3, False),
        ([running(FAR, FAR + 1)] * 2, True),
        ([running(FAR, STRANGER, index=1)] * 2, False),
    ],
    ids=["alone", "joined", "first", "container", "ending", "container joined", "another gpu"],
)
def test_another_process_is_told_from_the_workers(machine, moments, shared):
    machine.gpus = [gpu(), gpu(1)]
    assert ("Another process" in watched(machine, *moments)) == shared


@pytest.mark.parametrize("before", [running(FAR), {"gpus": [gpu(load=60)]}])
def test_what_used_the_gpu_before_the_workers_is_another_process(machine, before):
    vars(machine).update(before)
    assert "Another process" in watched(machine)


def test_the_gpu_that_the_workers_use_is_the_one_that_counts(machine):
    machine.gpus = [gpu(CurrentClocksThrottleReasons=0x40), gpu(1)]
    assert watched(machine, running(WORKER, index=1)) == ""


def test_a_machine_without_the_driver_has_no_gpu_and_nothing_to_watch(machine, monkeypatch):
    def missing():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    assert driver_version() == "550.54"
    monkeypatch.setattr(pynvml, "nvmlInit", missing)
    monkeypatch.setattr(module, "_has_device_files", lambda: False)
    assert (driver_version(), watched(machine, {})) == (None, "")
    with pytest.raises(BenchduetError, match="has no GPU"):
        require_gpu(machine.env)
