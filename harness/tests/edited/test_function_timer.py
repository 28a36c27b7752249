"""The timer, on a clock that only the code under test moves."""

import asyncio
import builtins
import functools
import inspect
import textwrap
from types import SimpleNamespace as Usage

import pytest

from benchduet.worker.messages import ANY_FUNCTION
from benchduet.worker.unit_tests import hooks, timer


class Module:
    def __init__(self, file, monkeypatch):
        self.now = self.cpu = self.waits = 0
        self._file = file
        monkeypatch.setattr(timer, "perf_counter", lambda: self.now)
        monkeypatch.setattr(timer, "thread_time", lambda: self.cpu)
        monkeypatch.setattr(timer, "HAS_CPU_TIME", True)
        monkeypatch.setattr(timer.resource, "getrusage", lambda _: Usage(ru_nvcsw=self.waits))
        self.timer = timer.FunctionTimer()

        def decorator(id):
            return functools.partial(self.timer.decorate, id)

        monkeypatch.setattr(builtins, "__benchduet_timed__", decorator, raising=False)

    def spend(self, seconds):
        self.now += seconds
        self.cpu += seconds
        return seconds

    def load(self, source, *names):
        self._file.write_text(textwrap.dedent(source))
        found = {"spend": self.spend, "timer": self.timer, "machine": self}
        exec(hooks.with_timers(str(self._file), {name: name for name in names}), found)
        return found

    def seconds(self):
        return {name: it.seconds for name, it in self.timer.take().items()}


@pytest.fixture
def module(tmp_path, monkeypatch):
    return Module(tmp_path / "module.py", monkeypatch)


def test_callees_count_and_no_moment_counts_twice(module):
    source = """
        def depth(n):
            return spend(1) + (depth(n - 1) if n else 0)
        class Cart:
            @staticmethod
            def total(n=2):
                spend(10)
                depth(n)
                raise KeyError
    """
    found = module.load(source, "depth", "Cart.total")
    with pytest.raises(KeyError):
        found["Cart"].total()
    module.spend(100)
    assert found["depth"](0) == 1
    assert module.seconds() == {"depth": 4, "Cart.total": 13, ANY_FUNCTION: 14}
    assert str(inspect.signature(found["Cart"].total)) == "(n=2)"


@pytest.mark.parametrize(
    "body",
    [
        "return [spend(n) for n in (1, 2)]",
        "return (spend(n) for n in (1, 2))",
        "return map(spend, (1, 2))",
        "return __import__('itertools').starmap(spend, [(1,), (2,)])",
        "yield spend(1); yield spend(2)",
        "yield from map(spend, (1, 2))",
    ],
)
def test_a_lazy_result_costs_the_same_and_its_consumer_nothing(module, body):
    lines = module.load(f"def lines(): {body}", "lines")["lines"]
    assert [(it, module.spend(50))[0] for it in lines()] == [1, 2]
    assert module.seconds()["lines"] == 3


def test_a_generator_still_takes_values_and_exceptions(module):
    source = """
        import contextlib
        @contextlib.contextmanager
        def guard():
            try:
                yield spend(1)
            except KeyError:
                spend(2)
        def echo():
            return (yield) * 2
    """
    found = module.load(source, "guard", "echo")
    with found["guard"]():
        module.spend(50)
        raise KeyError
    echo = found["echo"]()
    next(echo)
    with pytest.raises(StopIteration, match="42"):
        echo.send(21)
    assert inspect.isgeneratorfunction(found["echo"])
    assert module.seconds()["guard"] == 3


def test_a_coroutine_is_not_charged_with_other_tasks(module):
    source = """
        import asyncio
        async def pages():
            for n in (1, 2):
                await asyncio.sleep(0)
                yield spend(n)
        async def fetch():
            spend(4)
            return [page async for page in pages()]
        async def other():
            spend(50)
        async def main():
            return await asyncio.gather(fetch(), other())
    """
    found = module.load(source, "fetch", "pages")
    assert asyncio.run(found["main"]()) == [[1, 2], None]
    assert inspect.iscoroutinefunction(found["fetch"])
    assert module.seconds() == {"pages": 3, "fetch": 7, ANY_FUNCTION: 7}


def test_a_coroutines_waiting_is_counted_apart(module):
    source = """
        import asyncio
        async def fetch():
            spend(1)
            await asyncio.sleep(0)
        async def idle():
            spend(50)
            machine.now += 7
        async def main():
            await asyncio.gather(fetch(), idle())
    """
    asyncio.run(module.load(source, "fetch")["main"]())
    inside = module.timer.take()["fetch"]
    assert (inside.seconds, inside.waiting) == (1, 7)


def test_a_closure_counts_for_its_maker_and_a_cache_hit_for_nobody(module):
    source = """
        import functools
        def logged(function):
            def wrapper():
                return spend(2) + function()
            return wrapper
        @logged
        @functools.cache
        def price():
            return spend(5)
    """
    price = module.load(source, "logged", "price")["price"]
    assert [price(), price()] == [7, 7]
    assert module.seconds() == {"logged": 9, "price": 5, ANY_FUNCTION: 9}


def test_waiting_counts_and_being_pushed_aside_does_not(module):
    source = """
        def work(waits):
            spend(1)
            machine.now += 20
            machine.waits += waits
    """
    work = module.load(source, "work")["work"]
    work(waits=0)
    assert module.seconds()["work"] == 1
    work(waits=1)
    assert module.seconds()["work"] == 21


def test_paused_time_is_left_out(module):
    source = """
        def load():
            spend(1)
            timer.pause(); spend(20); timer.pause(); spend(20); timer.resume(); timer.resume()
    """
    module.load(source, "load")["load"]()
    assert module.seconds()["load"] == 1
