"""A pytest plug-in under which the real torch seems to have a card: `-p pretend_card`.

Tensors stay on the CPU, and their storage is marked. They say that they are on `cuda:0`, refuse
NumPy, and cannot be mixed with others, so libraries take their CUDA paths. Nothing is compiled.
"""

from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import fake_torch

CARD = torch.device("cuda:0")
ANSWERS = {"device": CARD, "is_cuda": True, "is_cpu": False, "get_device": 0}
MAY_MIX = {"copy_", "__getitem__", "__setitem__", "__set__", "index_put_", "index_put"}
MAY_MIX |= {"_has_compatible_shallow_copy_type", "expand_as", "view_as", "reshape_as"}
card = fake_torch.Gpu()


def storage_of(tensor):
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def on_card(tensor):
    return hasattr(storage_of(tensor), "on_card")


def tensors_in(value):
    return [it for it in tree_leaves(value) if isinstance(it, torch.Tensor)]


def placed(result, there, sources):
    """A tensor that crosses over is copied."""
    if any(storage_of(it) is storage_of(result) and on_card(it) != there for it in sources):
        result = result.clone()
    if there:
        storage_of(result).on_card = True
        card.allocate(0)
    return result


class Pretending(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if not all(issubclass(kind, torch.Tensor) for kind in types):
            return NotImplemented  # A TensorDict answers, and calls again for each tensor.
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        given = tensors_in((args, kwargs))
        there = [on_card(it) for it in given]
        if name in ANSWERS and any(there):
            return ANSWERS[name]
        if name in ("numpy", "__array__") and any(there):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        if name in ("cuda", "cpu"):
            return placed(args[0], name == "cuda", given)
        if name == "to":
            copy = kwargs.pop("copy", False)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            goes = there[-1] if device is None or len(given) > 1 else device.type == "cuda"
            where = device if device and device.type == "meta" else "cpu"
            return placed(args[0].to(where, dtype, copy=copy), goes, given)
        if name != "_parse_to" and kwargs.get("device") is not None:
            goes = torch.device(kwargs["device"]).type == "cuda"
            kwargs = {**kwargs, "device": "cpu"} if goes else kwargs
            return placed(func(*args, **kwargs), goes, given)
        if name in MAY_MIX:
            if name == "__getitem__" and any(there) and not there[0] and given[-1].ndim:
                raise RuntimeError("indices should be on the same device as the indexed tensor")
            there = there[:1]
        elif any(there) and any(it.ndim and not on_card(it) for it in given):
            raise RuntimeError(f"{name}: Expected all tensors to be on the same device.")
        result = func(*args, **kwargs)
        for tensor in tensors_in(result) if any(there) else ():
            if not any(storage_of(tensor) is storage_of(it) for it in given):
                storage_of(tensor).on_card = True
        return result


for name in vars(fake_torch.Gpu).keys() & vars(torch.cuda).keys():
    if name[0].islower():
        setattr(torch.cuda, name, getattr(card, name))
torch.cuda.current_device = lambda: 0
torch.cuda.is_current_stream_capturing = lambda: False
torch.cuda.Event = lambda: SimpleNamespace(record=int, synchronize=card.synchronize)
torch.cuda.manual_seed_all = lambda seed: None
torch.compile = lambda model, **options: model
Pretending().__enter__()
