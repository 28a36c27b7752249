"""Asks NVIDIA's driver whether two sides can use a GPU, and what else happens to it meanwhile."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pynvml

from benchduet.errors import BenchduetError
from benchduet.notices import Notice, remark
from benchduet.sides.processes import MARKER, children_of, descendants_of

# The other reasons say that the GPU is idle, or that someone chose its clocks.
_THROTTLES = {
    "its power limit": pynvml.nvmlClocksThrottleReasonSwPowerCap,
    "a hardware slowdown": pynvml.nvmlClocksThrottleReasonHwSlowdown,
    "heat": pynvml.nvmlClocksThrottleReasonSwThermalSlowdown
    | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown,
    "its power supply": pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
}
# The compute modes that keep a second process out, by the names that `nvidia-smi` gives them.
_CLOSED_MODES = {
    pynvml.NVML_COMPUTEMODE_PROHIBITED: "Prohibited",
    pynvml.NVML_COMPUTEMODE_EXCLUSIVE_THREAD: "Exclusive_Thread",
    pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS: "Exclusive_Process",
}
_BUSY_PERCENT = 10  # A lower load may be no more than a display.
_LOAD_LAGS = 1.0  # The load is a mean over as much as the last second.
# The seconds between two looks. They double, so that a short run gets several too.
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 5.0
_PATIENCE = 20  # The seconds after which a look is given up, as a faulty driver can hang.


@dataclass(frozen=True)
class _Gpu:
    """One reading. What the driver will not tell is `None`."""

    index: int
    uuid: str
    name: str | None
    mode: int | None
    load: int | None
    throttles: int | None
    clients: frozenset[int]
    """The processes that have a context on it."""


def require_gpu(env: Mapping[str, str]) -> None:
    """Stops a run that would fail in every benchmark."""
    named = _first_named(env)
    if named in ("", "-1", "NoDevFiles"):  # The last is Slurm's.
        raise BenchduetError("--device cuda: CUDA_VISIBLE_DEVICES hides every GPU. Unset it.")
    gpus = _read_gpus()
    if not (gpus or _has_device_files()):
        raise BenchduetError(
            "--device cuda: this machine has no GPU. Use --device cpu, or a runner with one; "
            "a container needs `--gpus all`."
        )
    if gpus and named and named.isdecimal() and int(named) > gpus[-1].index:
        raise BenchduetError(
            f"--device cuda: CUDA_VISIBLE_DEVICES names GPU {named}, and the last is "
            f"{gpus[-1].index}. Correct it, or unset it."
        )
    first = _first_gpus(gpus, env)
    if first and all(_admits_one_at_most(gpu, env) for gpu in first):
        gpu = first[0]
        raise BenchduetError(
            f"--device cuda: the compute mode of GPU {gpu.index} is {_CLOSED_MODES[gpu.mode]}, and "
            "the two sides are two processes that need it at once. As root, run "
            f"`nvidia-smi -i {gpu.index} -c DEFAULT`, or name another GPU in "
            "CUDA_VISIBLE_DEVICES."
        )


def driver_version() -> str | None:
    """One driver serves all of a machine's GPUs."""
    with suppress(pynvml.NVMLError), _nvml():
        return str(pynvml.nvmlSystemGetDriverVersion())
    return None


class GpuWatch:
    """Looks at the GPUs now and then, while it is entered. Make it before any worker starts."""

    def __init__(self, env: Mapping[str, str]) -> None:
        gpus = _read_gpus()
        first = _first_gpus(gpus, env)
        self._default = {first[0].uuid} if len(first) == 1 else set()
        self._used: set[str] = set()
        self._ours: set[int] = set()
        self._strangers: set[tuple[str, int]] = set()
        self._unlisted_workers = 0
        self._throttles: dict[str, list[int]] = defaultdict(list)
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)
        self._shared = _occupied(gpus)
        if self._shared:  # It may be the end of our own last run.
            time.sleep(_LOAD_LAGS)
            self._shared &= _occupied(_read_gpus())
        self._note_throttles(gpus)

    def __enter__(self) -> "GpuWatch":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join(_PATIENCE)

    def _keep_looking(self) -> None:
        pause = _FIRST_PAUSE
        while not self._over.wait(pause):
            self.look()
            pause = min(2 * pause, _LONGEST_PAUSE)

    def look(self) -> None:
        workers = _workers()
        gpus = _read_gpus()
        with self._lock:
            self._note_throttles(gpus)
            self._note_clients({(gpu.uuid, pid) for gpu in gpus for pid in gpu.clients}, workers)

    def _note_throttles(self, gpus: list[_Gpu]) -> None:
        for gpu in gpus:
            if gpu.throttles is not None:
                self._throttles[gpu.uuid].append(gpu.throttles)

    def _note_clients(self, clients: set[tuple[str, int]], workers: set[int]) -> None:
        """A stranger has to be seen twice: once, it may be a worker that is just ending."""
        self._ours.update(workers, descendants_of(os.getpid()))
        self._used |= {uuid for uuid, pid in clients if pid in self._ours}
        strangers = {(uuid, pid) for uuid, pid in clients if pid not in self._ours}
        stayed = strangers & self._strangers
        for uuid, pid in stayed:
            # In a container the driver gives the host's ids, so ours can only be counted.
            too_many = sum(its == uuid for its, _ in stayed) > self._unlisted_workers
            if too_many or psutil.pid_exists(pid):
                self._shared.add(uuid)
        self._strangers = strangers
        self._unlisted_workers = len(workers - {pid for _, pid in clients})

    def notices(self) -> list[Notice]:
        """About the GPUs that the workers were seen on so far, or else the one that CUDA picks."""
        with self._lock:
            uuids = self._used or self._default
            masks = [mask for uuid in uuids for mask in self._throttles[uuid]]
            shared = uuids & self._shared
        found = []
        if causes := [why for why, bits in _THROTTLES.items() if any(it & bits for it in masks)]:
            count = sum(bool(mask & sum(_THROTTLES.values())) for mask in masks)
            found.append(
                f"The GPU was throttled by {' and '.join(causes)} in {count} of {len(masks)} "
                "readings. Both sides ran under that, but their times may be longer and noisier "
                "than usual."
            )
        if shared:
            found.append(
                "Another process used the GPU during this run, which can slow and disturb both "
                "sides. Give the run a GPU of its own."
            )
        return [remark(text) for text in found]


@contextmanager
def _nvml() -> Iterator[None]:
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


def _ask(query: Callable[[Any], Any], subject: object) -> Any:
    """`None` where this GPU, its driver or our rights do not allow the query."""
    with suppress(pynvml.NVMLError):
        return query(subject)
    return None


def _read_gpus() -> list[_Gpu]:
    """None without NVIDIA's driver."""
    gpus = []
    with suppress(pynvml.NVMLError), _nvml():
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):  # A job may be denied some of a machine's GPUs.
                gpus.append(_read_gpu(index))
    return gpus


def _read_gpu(index: int) -> _Gpu:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
    throttles = _ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
    if throttles is None:  # Drivers before 535 know it only by this name.
        throttles = _ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
    processes = _ask(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or ()
    return _Gpu(
        index=index,
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        name=_ask(pynvml.nvmlDeviceGetName, handle),
        mode=_ask(pynvml.nvmlDeviceGetComputeMode, handle),
        load=rates.gpu if rates else None,
        throttles=throttles,
        clients=frozenset(it.pid for it in processes if not _is_mps_server(it.pid)),
    )


def _is_mps_server(pid: int) -> bool:
    return "mps-server" in (_ask(pynvml.nvmlSystemGetProcessName, pid) or "")


def _admits_one_at_most(gpu: _Gpu, env: Mapping[str, str]) -> bool:
    if gpu.mode == pynvml.NVML_COMPUTEMODE_PROHIBITED:
        return True
    # Under the Multi-Process Service, both sides work through its one context.
    control = Path(env.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control")
    return gpu.mode in _CLOSED_MODES and not os.path.exists(control)  # noqa: PTH110


def _occupied(gpus: list[_Gpu]) -> set[str]:
    """A container may be shown no process of another, but it is shown their load."""
    return {gpu.uuid for gpu in gpus if gpu.clients or (gpu.load or 0) >= _BUSY_PERCENT}


def _workers() -> set[int]:
    """With what they started."""
    found = set()
    for child in children_of(os.getpid()):
        with suppress(psutil.Error):
            if MARKER in child.environ():
                found.add(child.pid)
    return found


def _has_device_files() -> bool:
    """`/dev/kfd` is AMD's, which torch also calls `cuda`."""
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/kfd").exists()


def _first_named(env: Mapping[str, str]) -> str | None:
    visible = env.get("CUDA_VISIBLE_DEVICES")
    return None if visible is None else visible.partition(",")[0].strip()


def _first_gpus(gpus: list[_Gpu], env: Mapping[str, str]) -> list[_Gpu]:
    """Those that `cuda:0` may be. CUDA puts faster ones first, and the driver goes by bus."""
    named = _first_named(env) or "0"
    if not named.isdecimal():
        return [gpu for gpu in gpus if gpu.uuid.startswith(named)]
    alike = len({gpu.name for gpu in gpus}) == 1 or env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    return gpus[int(named) :][:1] if alike else gpus
