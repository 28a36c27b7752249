"""Eleven losses on one batch: eager and compiled, with and without the backward pass."""

import functools
import warnings

import pytest
import torch

from loss_workloads import LOSSES

# The first call compiles; CUDA graphs are recorded in the second and replayed from the third.
COMPILED_WARM_UP = 3


@functools.lru_cache(maxsize=1)
def clear_compiler_for(loss_class, mode):
    """The losses share their wrappers' code, of which dynamo keeps only eight versions.

    Cached, so that a `backward` benchmark reuses the trace of the one before it. Tracing is most
    of the suite's set-up, and no compile cache on disk saves it.
    """
    torch.compiler.reset()
    # Otherwise a warning inside a loss is a graph break.
    torch._dynamo.config.reorderable_logging_functions.add(warnings.warn)


def compiled(loss, mode):
    clear_compiler_for(type(loss), mode)
    if mode is True:
        return torch.compile(loss, fullgraph=True)
    graph = torch.compile(loss, fullgraph=True, mode=mode)

    def replay(batch):
        # Without the mark, a forward pass that awaits its backward is not replayed.
        torch.compiler.cudagraph_mark_step_begin()
        return graph(batch)

    return replay


def terms(output):
    return [value for key, value in output.items() if key.startswith("loss")]


def loss_benchmark(build):
    @pytest.mark.parametrize("backward", [None, "backward"])
    @pytest.mark.parametrize("compile", [False, True, "reduce-overhead"])
    def test(benchmark, device, compile, backward):
        loss, batch = build(device)
        loss(batch)  # Makes the value estimator, which is neither to be timed nor traced.
        forward = compiled(loss, compile) if compile else loss

        def forward_and_backward(batch):
            output = forward(batch)
            sum(terms(output)).backward()
            return output

        step = forward_and_backward if backward else forward
        for _ in range(COMPILED_WARM_UP if compile else 0):
            loss.zero_grad()
            step(batch)

        if backward:
            output = benchmark.pedantic(
                step, args=(batch,), setup=loss.zero_grad, rounds=50, warmup_rounds=1
            )
            gradients = [p.grad for p in loss.parameters() if p.grad is not None]
            assert any(gradient.any() for gradient in gradients)
            assert all(gradient.isfinite().all() for gradient in gradients)
        else:
            output = benchmark(step, batch)
        assert terms(output)
        assert all(term.isfinite().all() and term.device == device for term in terms(output))

    return test


globals().update({f"test_{name}_speed": loss_benchmark(build) for name, build in LOSSES.items()})
