"""Memory and evidence on real torch, on the CPU."""

from contextlib import nullcontext
from pathlib import Path

import pytest

from benchduet.worker.instruments import compiling
from benchduet.worker.instruments.compiling import CompileWatch, compilations, hook_dynamo
from benchduet.worker.instruments.memory import peak_memory
from benchduet.worker.instruments.torch_events import digest_of_operators
from profiled import evidence_for, line_of

MIB = 1 << 20


@pytest.fixture(autouse=True)
def torch():
    pytest.importorskip("torch._dynamo")
    hook_dynamo()
    return pytest.importorskip("torch")


def peaks_of(function):
    return peak_memory(lambda: nullcontext(function))[0].parts


def test_cpu_tensors_count_at_their_peak_and_not_their_sum(torch):
    def work():
        for _ in range(3):
            torch.zeros(MIB).clone()

    peaks = peaks_of(work)
    assert peaks["torch"] == 8 * MIB
    assert peaks["python"] < MIB


def test_a_digest_of_operators_follows_their_names_and_shapes_and_not_the_python_around(torch):
    x = torch.ones(64)

    def digest(function):
        return digest_of_operators(lambda: nullcontext(function))

    assert digest(x.exp) == digest(lambda: [str(1), x.exp()])
    others = x.exp, x.log, x[:32].exp, lambda: [it.exp() for it in x.split(32)]
    assert len(set(map(digest, others))) == 4
    assert digest(list) is None


def test_a_call_that_replaces_a_tensor_reads_the_same_each_time(torch):
    kept = [torch.zeros(MIB)]

    def work():
        kept.clear()
        kept.append(torch.zeros(MIB))

    assert [peaks_of(work)["torch"] for _ in range(3)] == [4 * MIB] * 3


def test_a_profiler_of_the_suite_is_left_running(torch):
    with torch.autograd.profiler.profile() as session:
        assert "torch" not in peaks_of(lambda: torch.zeros(3))
    assert "aten::zeros" in {event.name for event in session.function_events}


def test_measuring_memory_recompiles_nothing(torch):
    first = compilations()
    work = torch.compile(lambda: torch.ones(MIB).sin(), backend="eager")
    work()
    assert peaks_of(work)["torch"] == 8 * MIB
    work()
    assert compilations() == first + 1


EAGER = """
    import torch
    X = torch.ones(512, 1024)
    def work():
        y = X.clone()
        return y.sum()
"""


def test_operators_come_with_counts_shapes_and_memory(tmp_path):
    head = EAGER.replace("y.sum", "y.clone().clone().sum")
    evidence = evidence_for(tmp_path, EAGER, head, ratio=2.5)
    assert evidence[0].text.startswith("`work` calls `Tensor.clone` 3 times, was 1.")
    clone = next(each for each in evidence[:3] if each.subject == "aten::clone")
    assert clone.text.startswith("`aten::clone` is called 3 times, was 1, on `[512, 1024]`; it")
    assert clone.text.endswith("it allocates 6 MiB, was 2 MiB.")
    assert "aten::copy_" not in {each.subject for each in evidence}


def test_memory_growth_alone_is_traced_to_its_operator(tmp_path):
    base = "import torch\ndef work(): torch.empty(40 << 18)"
    evidence = evidence_for(tmp_path, base, base.replace("40", "50"), ratio=1.0)
    assert evidence[0].subject == "aten::empty"
    assert evidence[0].text.endswith("it allocates 50 MiB, was 40 MiB.")


def test_a_larger_input_shows_in_the_shapes(tmp_path):
    evidence = evidence_for(tmp_path, EAGER, EAGER.replace("512", "2048"), ratio=4)
    wanted = "`aten::clone` runs on `[2048, 1024]`, was `[512, 1024]`"
    assert any(each.text.startswith(wanted) for each in evidence[:3])


COMPILED = """
    import itertools, torch
    torch.compiler.reset()
    STEPS = itertools.count()
    class Loss:
        def forward(self, x, label):
            y = x.sin()
            return y + len(label)
    forward = torch.compile(Loss().forward, backend="eager")
    def work():
        return forward(torch.ones(4), "a")
"""


def test_a_graph_break_comes_first_with_its_reason_and_line(tmp_path):
    head = COMPILED.replace("x.sin()", "x.sin()\n            if y.sum() > 99: y = -y")
    evidence = evidence_for(tmp_path, COMPILED, head, ratio=1.5)
    (found,) = [each for each in evidence if "graph break" in each.text]
    assert found == evidence[0]
    assert found.text.startswith("A new graph break in `Loss.forward` (1 in all, was 0): `")
    assert "branching" in found.text or "jump" in found.text
    assert (found.file, found.line, found.touched) == ("lib.py", line_of(head, "> 99"), True)


def test_recompilation_during_the_calls_is_reported_with_its_guard(tmp_path):
    head = COMPILED.replace('"a"', '"a" * min(next(STEPS), 2)')
    evidence = evidence_for(tmp_path, COMPILED, head, ratio=3)
    (found,) = [each for each in evidence[:3] if "recompiled" in each.text]
    assert found.text.startswith("It is recompiled 2 times after its warm-up, was 0, as this guard")
    assert "label" in found.text


def compile_metrics(work):
    """Of a benchmark whose set-up calls `work` once."""
    watch = CompileWatch(str(Path(__file__).parent))
    work()
    return {it.name: it for it in watch.metrics(lambda: nullcontext(work))}


def counts(metrics):
    return [metrics[name].value for name in ("graphs", "graph breaks", "recompilations")]


def test_a_row_is_charged_with_the_compiled_code_that_it_runs_whoever_compiled_it(torch):
    def step(x):
        y = x.sin()
        return -y if y.sum() > 99 else y.cos()

    compiled = torch.compile(step, backend="eager")
    first, second = (compile_metrics(lambda: compiled(torch.ones(4))) for _ in range(2))
    assert counts(first) == counts(second) == [2, 1, 0]
    assert first["compile time"].value == second["compile time"].value > 0
    (found,) = first["graph breaks"].sources
    assert (found.subject, found.line) == ("step", step.__code__.co_firstlineno + 2)
    assert not any(it.value for it in compile_metrics(lambda: step(torch.ones(4))).values())


def test_a_break_in_a_loop_has_its_line(torch):
    def step(x):
        for _ in range(2):
            x = x + 1
            print(end="")
        return x

    compiled = torch.compile(step, backend="eager")
    lines = {
        it.line for it in compile_metrics(lambda: compiled(torch.ones(4)))["graph breaks"].sources
    }
    assert lines == {step.__code__.co_firstlineno + 3}


def test_recompilations_name_their_guard_and_the_back_ends_time_is_left_out(torch, monkeypatch):
    spent = [0.0]
    monkeypatch.setattr(compiling, "cpu_without_imports", lambda: spent[0])

    def backend(graph, inputs):
        spent[0] += 100
        return graph

    compiled = torch.compile(lambda x, label: x + len(label), backend=backend)
    found = compile_metrics(lambda: [compiled(torch.ones(4), label) for label in ("a", "bb", "c")])
    assert counts(found) == [3, 0, 2] and found["compile time"].value == 0
    assert all("label" in it.reason for it in found["recompilations"].sources)
