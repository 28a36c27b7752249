"""What timing needs from a CUDA GPU. Nothing here imports torch or starts CUDA."""

from __future__ import annotations

import gc
import inspect
import re
import sys
from types import CodeType
from typing import Callable

from .messages import Gpu

_OUT_OF_MEMORY = re.compile(
    r"CUDA( error:|\]:)? out of memory|CU(BLAS|DNN|SOLVER|SPARSE)_STATUS_ALLOC_FAILED"
)


def in_use() -> bool:
    # The function is missing while torch is still being imported.
    started = getattr(getattr(sys.modules.get("torch"), "cuda", None), "is_initialized", None)
    return started is not None and bool(started())


def devices() -> list[int]:
    """The GPUs that this process works on. Touching another would take memory on it."""
    if not in_use():
        return []
    torch = sys.modules["torch"]
    count = torch.cuda.device_count()
    if count == 1:
        return [0]
    has_context = getattr(torch._C, "_cuda_hasPrimaryContext", None)
    if has_context is None:
        return [torch.cuda.current_device()]
    return [index for index in range(count) if has_context(index)]


def synchronise() -> None:
    """Waits for all queued work, since CUDA calls return before it is done."""
    for index in devices():
        sys.modules["torch"].cuda.synchronize(index)


def begin_call_hook() -> Callable[[], None] | None:
    """What must run before each call in a process that may replay CUDA graphs.

    Under `reduce-overhead`, a call that leaves its backward pass undone keeps the next one off
    the fast path, unless that is marked as a new step.
    """
    return _mark_step if "torch._dynamo" in sys.modules and in_use() else None


def _mark_step() -> None:
    # Looked up each time: the module is loaded only by the first call that records a graph.
    if trees := sys.modules.get("torch._inductor.cudagraph_trees"):
        # torch 2.1 has only the private name.
        public = getattr(sys.modules["torch"].compiler, "cudagraph_mark_step_begin", None)
        if mark := public or getattr(trees, "mark_step_begin", None):
            mark()


def release() -> None:
    """Gives cached memory back to the GPU, which the other side needs too.

    It raises if a kernel has failed, after which this process can never use the GPU again.
    """
    if in_use():
        synchronise()  # With nothing to free, `empty_cache` would not ask the GPU.
        gc.collect()
        sys.modules["torch"].cuda.empty_cache()


def ran_backward(executed: list[CodeType]) -> bool:
    """On a GPU, autograd runs hooks and custom gradients on native threads of its own."""
    if not in_use():
        return False
    autograd = sys.modules["torch"].autograd
    names = ("backward", "grad")
    starts = [getattr(inspect.unwrap(getattr(autograd, name)), "__code__", None) for name in names]
    return any(code is start for code in executed for start in starts)


def keep_backward_here() -> bool:
    """Makes this thread run its backward passes itself, if torch is loaded and can."""
    autograd = getattr(sys.modules.get("torch"), "autograd", None)
    if switch := getattr(autograd, "set_multithreading_enabled", None):
        switch(False)
    return switch is not None


def is_out_of_memory(error: BaseException | None) -> bool:
    """Looks through the causes too, as `torch.compile` wraps the errors that it meets."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if _OUT_OF_MEMORY.search(str(error)) or _is_torch_error(error):
            return True
        error = error.__cause__ or error.__context__
    return False


def _is_torch_error(error: BaseException) -> bool:
    kind = getattr(getattr(sys.modules.get("torch"), "cuda", None), "OutOfMemoryError", None)
    return isinstance(kind, type) and isinstance(error, kind) and in_use()


def describe() -> Gpu | None:
    """The GPU in use."""
    if not in_use():
        return None
    try:
        name = sys.modules["torch"].cuda.get_device_name(next(iter(devices()), None))
    except RuntimeError:  # Any call may repeat the error of a kernel that failed.
        return None
    return Gpu(name)
