"""Builds each loss with its networks and one batch."""

import torch
from tensordict import TensorDict
from tensordict.nn import (
    InteractionType,
    NormalParamExtractor,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
)
from torchrl import objectives
from torchrl.data import Bounded, Unbounded
from torchrl.modules import MLP, QValueActor, TanhNormal
from torchrl.objectives import deprecated
from torchrl.objectives.value import GAE

OBSERVATIONS = 8
ACTIONS = 4
WIDTH = 128
HIDDEN = 64
BATCH = 128
STEPS = 10


def mlp(inputs, outputs, depth, device):
    return MLP(
        in_features=inputs, out_features=outputs, depth=depth, num_cells=WIDTH, device=device
    )


class Networks:
    """Actors and critics as heads on one trunk."""

    def __init__(self, device):
        self.device = device
        self.trunk = TensorDictModule(mlp(OBSERVATIONS, HIDDEN, 3, device), ["obs"], ["hidden"])

    def head(self, out_key, outputs, *, sees_action=False):
        in_keys = ["hidden", "action"] if sees_action else ["hidden"]
        inputs = HIDDEN + ACTIONS if sees_action else HIDDEN
        return TensorDictModule(mlp(inputs, outputs, 2, self.device), in_keys, [out_key])

    def stochastic_actor(self, **sampling):
        return ProbabilisticTensorDictSequential(
            self.trunk,
            self.head("param", 2 * ACTIONS),
            TensorDictModule(NormalParamExtractor(), ["param"], ["loc", "scale"]),
            ProbabilisticTensorDictModule(
                in_keys=["loc", "scale"],
                out_keys=["action"],
                distribution_class=TanhNormal,
                # The safe tanh is a custom autograd function, which would break the graph.
                distribution_kwargs={"safe_tanh": False},
                **sampling,
            ),
        )

    def q_head(self):
        return self.head("state_action_value", 1, sees_action=True)

    def q_value(self):
        return TensorDictSequential(self.trunk, self.q_head())

    def state_value(self):
        return TensorDictSequential(self.trunk, self.head("state_value", 1))


def transitions(device, *, over_time=False):
    shape = (BATCH, STEPS) if over_time else (BATCH,)

    def state():
        return {
            "obs": torch.randn(*shape, OBSERVATIONS),
            "done": torch.zeros(*shape, 1, dtype=torch.bool),
        }

    entries = {
        **state(),
        # Inside (-1, 1), where a TanhNormal has a finite log-probability.
        "action": torch.empty(*shape, ACTIONS).uniform_(-0.9, 0.9),
        "next": {**state(), "reward": torch.randn(*shape, 1)},
    }
    if over_time:
        entries["action_log_prob"] = torch.randn(shape)
    return TensorDict(entries, shape, device=device, names=[None, "time"] if over_time else None)


def dqn(device):
    network = mlp(OBSERVATIONS, ACTIONS, 3, device)
    actor = QValueActor(network, in_keys=["obs"], action_space="one-hot")
    batch = transitions(device)
    batch["action"] = torch.nn.functional.one_hot(batch["action"].argmax(-1), ACTIONS)
    return objectives.DQNLoss(actor, action_space="one-hot"), batch


def ddpg(device):
    networks = Networks(device)
    actor = TensorDictSequential(networks.trunk, networks.head("action", ACTIONS))
    q_head = networks.q_head()
    # The critic is a bare head, so the batch brings the trunk's output.
    batch = transitions(device)
    with torch.no_grad():
        networks.trunk(batch)
    return objectives.DDPGLoss(actor, q_head), batch


def actor_critic(loss_class, device, *, bounded=False, **sampling):
    networks = Networks(device)
    if bounded:
        spec = Bounded(-1, 1, (ACTIONS,), device=device)
    else:
        spec = Unbounded((ACTIONS,), device=device)
    loss = loss_class(networks.stochastic_actor(**sampling), networks.q_value(), action_spec=spec)
    return loss, transitions(device)


def on_policy(loss_class, device):
    networks = Networks(device)
    actor, critic = networks.stochastic_actor(), networks.state_value()
    batch = transitions(device, over_time=True)
    with torch.no_grad():
        GAE(gamma=0.99, lmbda=0.95, value_network=critic, shifted=True, device=device)(batch)
    return loss_class(actor, critic), batch


def iql(device):
    networks = Networks(device)
    loss = objectives.IQLLoss(
        networks.stochastic_actor(), networks.q_value(), networks.state_value()
    )
    return loss, transitions(device, over_time=True)


# Classes are looked up on use, so one that a version lacks costs only its own benchmarks.
LOSSES = {
    "dqn": dqn,
    "ddpg": ddpg,
    "sac": lambda device: actor_critic(objectives.SACLoss, device),
    "redq": lambda device: actor_critic(objectives.REDQLoss, device, return_log_prob=True),
    "redq_deprec": lambda device: actor_critic(
        deprecated.REDQLoss_deprecated, device, return_log_prob=True
    ),
    "td3": lambda device: actor_critic(
        objectives.TD3Loss,
        device,
        bounded=True,
        return_log_prob=True,
        default_interaction_type=InteractionType.DETERMINISTIC,
    ),
    "cql": lambda device: actor_critic(objectives.CQLLoss, device),
    "a2c": lambda device: on_policy(objectives.A2CLoss, device),
    "ppo": lambda device: on_policy(objectives.ClipPPOLoss, device),
    "reinforce": lambda device: on_policy(objectives.ReinforceLoss, device),
    "iql": iql,
}
