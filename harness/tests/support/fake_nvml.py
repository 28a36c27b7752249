"""Stands in for NVIDIA's driver behind pynvml. A query that a GPU lacks is not supported."""

import os
from pathlib import Path
from types import SimpleNamespace

import pynvml


def gpu(index=0, **fields):
    return {
        "UUID": f"GPU-{index}abc",
        "Name": "Fake GPU",
        "ComputeMode": pynvml.NVML_COMPUTEMODE_DEFAULT,
        "load": 0,
        "CurrentClocksThrottleReasons": pynvml.nvmlClocksThrottleReasonGpuIdle,
        **fields,
    }


def client(pid, index=0, name="python"):
    return SimpleNamespace(pid=pid, index=index, name=name)


def stand_in(machine, replace=setattr):
    """`machine` has `gpus` and `clients`, which may change later. A GPU's handle is its index."""

    def field(name):
        def query(index):
            if machine.gpus[index].get(name) is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return machine.gpus[index][name]

        return query

    fields = "UUID Name ComputeMode CurrentClocksThrottleReasons CurrentClocksEventReasons"
    functions = {
        **{f"DeviceGet{name}": field(name) for name in fields.split()},
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "550.54",
        "SystemGetProcessName": lambda pid: next(c.name for c in machine.clients if c.pid == pid),
        "DeviceGetCount": lambda: len(machine.gpus),
        "DeviceGetHandleByIndex": lambda index: index,
        "DeviceGetUtilizationRates": lambda index: SimpleNamespace(gpu=field("load")(index)),
        "DeviceGetComputeRunningProcesses": lambda index: [
            it for it in machine.clients if it.index == index
        ],
    }
    for name, function in functions.items():
        replace(pynvml, f"nvml{name}", function)


def install(folder, gpus, clients=()):
    """The variables under which a new runner finds these GPUs. Its workers are left alone."""
    site = folder / "fake-nvml"
    site.mkdir()
    (site / "fake_nvml.py").write_text(Path(__file__).read_text())
    (site / "sitecustomize.py").write_text(
        "import os\n"
        "if 'BENCHDUET_RUN' not in os.environ:\n"
        "    from fake_nvml import SimpleNamespace as namespace, stand_in\n"
        f"    stand_in(namespace(gpus={gpus!r}, clients={clients!r}))\n"
    )
    return {"PYTHONPATH": os.fspath(site), "CUDA_VISIBLE_DEVICES": "0"}
