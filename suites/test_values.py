"""Return and advantage estimates, as loops over time and vectorised."""

import pytest
import torch
from torchrl.objectives.value import functional

GAE = "generalized_advantage_estimate"


def trajectories(shape, device, *, with_state_value=True):
    names = ["next_state_value", "reward"] + (["state_value"] if with_state_value else [])
    tensors = {name: torch.randn(shape, device=device) for name in names}
    return {**tensors, "done": torch.rand(shape, device=device) < 0.1}


def check(name, result, tensors, rates):
    """The estimate is finite and, if vectorised, equal to what the loop gives."""
    for estimate in result if isinstance(result, tuple) else [result]:
        assert estimate.shape == tensors["reward"].shape
        assert estimate.isfinite().all()
    if name.startswith("vec_"):
        looped = getattr(functional, name.removeprefix("vec_"))(**tensors, **rates)
        # A GPU may convolve in TensorFloat-32, which keeps three digits.
        tolerance = 2e-2 if tensors["reward"].is_cuda else 1e-4
        torch.testing.assert_close(result, looped, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("function", "takes_lambda", "takes_state_value"),
    [
        (GAE, True, True),
        (f"vec_{GAE}", True, True),
        ("td0_return_estimate", False, False),
        ("td1_return_estimate", False, False),
        ("vec_td1_return_estimate", False, False),
        ("td_lambda_return_estimate", True, False),
        ("vec_td_lambda_return_estimate", True, False),
    ],
)
def test_values(benchmark, device, function, takes_lambda, takes_state_value):
    tensors = trajectories((300, 500, 1), device, with_state_value=takes_state_value)
    rates = {"gamma": 0.95, "lmbda": 0.95} if takes_lambda else {"gamma": 0.95}

    def fresh_arguments():
        # Copies: drawing the numbers again would take longer than the quickest of the functions.
        return (), {name: tensor.clone() for name, tensor in tensors.items()} | rates

    result = benchmark.pedantic(getattr(functional, function), setup=fresh_arguments, rounds=50)

    check(function, result, tensors, rates)


@pytest.mark.parametrize(
    ("function", "gamma_is_tensor", "batches", "steps"),
    [
        (GAE, False, 1, 512),
        (f"vec_{GAE}", True, 1, 512),
        (f"vec_{GAE}", False, 1, 512),
        (f"vec_{GAE}", True, 32, 512),
        (f"vec_{GAE}", False, 32, 512),
    ],
)
def test_gae_speed(benchmark, device, function, gamma_is_tensor, batches, steps):
    shape = (batches, steps, 1)
    tensors = trajectories(shape, device)
    rates = {"gamma": 0.99, "lmbda": 0.95}
    gamma = torch.full(shape, rates["gamma"], device=device) if gamma_is_tensor else rates["gamma"]

    result = benchmark(getattr(functional, function), gamma=gamma, lmbda=rates["lmbda"], **tensors)

    check(function, result, tensors, rates)
