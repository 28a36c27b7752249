"""What `torch.compile` traced. It reads functions without running them, unseen by a profiler."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import CodeType
from typing import Any

# All private to torch. If the first two move, compiled benchmarks are doubted and measured.
_TRANSLATOR = ("torch._dynamo.symbolic_convert", "InstructionTranslatorBase")
_FRAME_COMPILER = ("torch._dynamo.convert_frame", "_compile")
_GRAPH_COMPILER = ("torch._inductor.compile_fx", "_compile_fx_inner")


class DynamoHooks:
    """Hooks dynamo once the suite has imported it. `paused` is held around each compilation."""

    def __init__(self, paused: Callable[[], AbstractContextManager[None]]) -> None:
        self._paused = paused
        self._waiting: dict[tuple[str, str], Callable[[Any], Any]] = {
            _TRANSLATOR: self._hook_translator,
            _FRAME_COMPILER: self._hook_frames,
            _GRAPH_COMPILER: self._hook_graphs,
        }
        self._fresh: list[CodeType] = []
        self._sources: dict[int, tuple[weakref.ref[CodeType], list[CodeType]]] = {}
        self._lost = False
        sys.meta_path.insert(0, self)

    def find_spec(self, *_: Any, **__: Any) -> None:
        """Finds nothing. Each import is a chance to see that dynamo has arrived."""
        self.attach()

    def attach(self) -> None:
        for place in list(self._waiting):
            module = sys.modules.get(place[0])
            original = vars(module).get(place[1]) if module else None
            wrap = self._waiting.pop(place, None) if original else None
            if wrap:
                setattr(module, place[1], wrap(original))

    @property
    def blind(self) -> bool:
        unhooked = _TRANSLATOR in self._waiting or _FRAME_COMPILER in self._waiting
        return self._lost or (unhooked and "torch._dynamo" in sys.modules)

    def take(self, executed: list[CodeType]) -> list[CodeType]:
        """What was traced since the last take, and earlier for the compiled code that ran."""
        traced, self._fresh = self._fresh, []
        for code in executed:
            known = self._sources.get(id(code))
            if known and known[0]() is code:
                traced += known[1]
        return traced

    def _hook_translator(self, translator: Any) -> Any:
        original = translator.__init__

        @functools.wraps(original)
        def begin(instance: Any, *args: Any, **kwargs: Any) -> None:
            original(instance, *args, **kwargs)
            code = getattr(instance, "f_code", None)
            if isinstance(code, CodeType):
                self._fresh.append(code)
            else:
                self._lost = True

        translator.__init__ = begin
        return translator

    def _hook_frames(self, original: Any) -> Any:
        @functools.wraps(original)
        def compile_frame(*args: Any, **kwargs: Any) -> Any:
            before = len(self._fresh)
            with self._paused():
                result = original(*args, **kwargs)
            guarded = getattr(result, "guarded_code", result)
            code = getattr(guarded, "code", None)
            if isinstance(code, CodeType):
                # A later benchmark may run this code from dynamo's cache, with no tracing.
                self._sources[id(code)] = weakref.ref(code), list(set(self._fresh[before:]))
            elif guarded is not None:
                self._lost = True
            return result

        return compile_frame

    def _hook_graphs(self, original: Any) -> Any:
        """A backward graph is compiled later than its frame, at the first `backward()`."""

        @functools.wraps(original)
        def compile_graph(*args: Any, **kwargs: Any) -> Any:
            with self._paused():
                return original(*args, **kwargs)

        return compile_graph
