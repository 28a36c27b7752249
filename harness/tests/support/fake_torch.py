"""A stand-in for torch, with a GPU that is as strict as a real one where benchduet can go wrong.

Its work is finished only by waiting for it, a failed kernel spoils the process, a new step frees a
graph's outputs, and a backward pass runs on a native thread. Every process writes what it does on
the GPU to the file that FAKE_GPU_LOG names.
"""

import ctypes
import os
import sys
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace

__version__ = "2.14.1"


class Gpu:
    class OutOfMemoryError(RuntimeError):
        pass

    def __init__(self):
        self.events = []
        self.owner = None
        self.queued = 0.0
        self.held = self.peak = self.cached = self.step = 0
        self.failed = False

    def note(self, event):
        self.events.append(event)
        if "FAKE_GPU_LOG" in os.environ:
            with Path(os.environ["FAKE_GPU_LOG"]).open("a") as log:
                log.write(f"{os.getpid()} {event}\n")

    def _enter(self):
        if self.owner not in (None, os.getpid()):
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        self.owner = os.getpid()
        if self.failed:
            raise RuntimeError("CUDA error: device-side assert triggered")

    def launch(self, seconds=0.0, fails=False):
        """A kernel that fails says so only to later calls, and then to every one."""
        self._enter()
        self.queued += seconds
        self.failed = fails
        self.note("launch")

    def allocate(self, size):
        self._enter()
        if size > 1 << 40:
            raise self.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 TiB.")
        self.held += size
        self.cached -= min(size, 0)
        self.peak = max(self.peak, self.held)

    def synchronize(self, index=None):
        self._enter()
        time.sleep(self.queued)
        self.queued = 0.0
        self.note("synchronise")

    def empty_cache(self):
        if self.cached:
            self._enter()
        self.cached = 0
        self.note("release")

    def mark_step(self):
        self.step += 1
        self.note("step")

    def reset_peak_memory_stats(self, index):
        self.peak = self.held

    def memory_allocated(self, index):
        return self.held

    def max_memory_allocated(self, index):
        return self.peak

    def is_available(self):
        return True

    def is_initialized(self):
        return self.owner == os.getpid()

    def device_count(self):
        return 1

    def get_device_name(self, index=None):
        self._enter()
        return "Fake GPU"


class Output:
    """Of a CUDA graph."""

    def __init__(self):
        self._step = cuda.step

    def read(self):
        if self._step != cuda.step:
            raise RuntimeError("accessing tensor output of CUDAGraphs that has been overwritten")


def replay():
    """Calls something that was compiled with `mode="reduce-overhead"`."""
    for name in ("torch._dynamo", "torch._inductor.cudagraph_trees"):
        sys.modules.setdefault(name, ModuleType(name))
    cuda.launch()
    return Output()


class Autograd:
    threads = True

    def set_multithreading_enabled(self, mode):
        self.threads = mode

    @staticmethod
    def backward(hook):
        cuda.launch()
        if not autograd.threads:
            hook()
            return
        native, thread = ctypes.CDLL(None), ctypes.c_ulong()
        start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: hook())
        native.pthread_create(ctypes.byref(thread), None, start, None)
        native.pthread_join(thread, None)

    grad = backward


cuda = Gpu()
autograd = Autograd()
compiler = SimpleNamespace(cudagraph_mark_step_begin=lambda: cuda.mark_step())


def get_num_threads():
    return 1


def set_num_threads(count):
    pass
