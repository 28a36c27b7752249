"""Rollouts of dm_control's cheetah-run, and `step_mdp`."""

import itertools
from functools import partial

import pytest
import torch
from tensordict import TensorDict
from torchrl import envs
from torchrl.envs.libs.dm_control import DMControlEnv
from torchrl.envs.utils import step_mdp

STEPS = 1000
COPIES = 3


@pytest.fixture
def cheetah(dm_control, device):
    """Makes the environment. A partial, so that spawned processes need not import this file."""
    threads = torch.get_num_threads()
    yield partial(DMControlEnv, "cheetah", "run", device=device)
    torch.set_num_threads(threads)  # ParallelEnv lowers it for the whole process.


def time_rollout(benchmark, env):
    try:
        env.set_seed(0)
        env.rollout(3)  # Starts the processes and fills the environment's caches.
        steps = benchmark(env.rollout, STEPS, break_when_any_done=False)
    finally:
        if not env.is_closed:
            env.close()
    assert steps.shape == (*env.batch_size, STEPS)
    assert steps["next", "reward"].isfinite().all()
    return steps


def test_simple(benchmark, cheetah):
    time_rollout(benchmark, cheetah())


def test_transformed(benchmark, cheetah):
    steps = time_rollout(benchmark, envs.TransformedEnv(cheetah(), envs.StepCounter(50)))
    assert steps["next", "done"].sum() == STEPS // 50


def test_serial(benchmark, cheetah):
    time_rollout(benchmark, envs.SerialEnv(COPIES, cheetah))


def test_parallel(benchmark, cheetah):
    time_rollout(benchmark, envs.ParallelEnv(COPIES, cheetah))


@pytest.mark.parametrize(
    ("exclude_action", "exclude_done", "exclude_reward", "keep_other", "nested"),
    list(itertools.product([True, False], repeat=5)),
)
def test_step_mdp_speed(
    benchmark, device, exclude_action, exclude_done, exclude_reward, keep_other, nested
):
    def key(name):
        return ("agent", name) if nested else name

    def scalars(names, value):
        return TensorDict({key(name): torch.tensor(value, device=device) for name in names}, [])

    step = scalars(["action", "done", "obs", "other"], 0)
    step["next"] = scalars(["action", "reward", "done", "obs"], 1)

    stepped = benchmark(
        step_mdp,
        step,
        action_keys=key("action"),
        done_keys=key("done"),
        reward_keys=key("reward"),
        exclude_action=exclude_action,
        exclude_done=exclude_done,
        exclude_reward=exclude_reward,
        keep_other=keep_other,
    )

    assert stepped[key("obs")] == 1
    kept = {
        "action": not exclude_action,
        "done": not exclude_done,
        "reward": not exclude_reward,
        "other": keep_other,
    }
    assert {name: key(name) in stepped.keys(include_nested=True) for name in kept} == kept
