"""The rate loop that answers as a frozen policy does, at a hundredth of the cost."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.signals import GRAVITY_M_S2
from ...networks.network import Network, Policy, load_policy
from ...networks.running import Running
from ...quadrotor.fleet import RATE_HZ
from ...quadrotor.parameters import MIXER, thrust_for_command
from ...quadrotor.settings import RateGains
from ..decoding import Decoder
from ..flying_models import FlyingModels
from ..pairing import check_trained_for

NUDGE_RAD_S = 0.3
_NUDGED_HOVER = {
    "gyro": np.zeros((6, 3)),
    "accel": np.tile((0.0, 0.0, GRAVITY_M_S2), (6, 1)),
    "thrust_command": np.full((6, 1), GRAVITY_M_S2),
    "rate_command": NUDGE_RAD_S * np.concatenate([np.eye(3), -np.eye(3)]),
}


def check_tunable(policy: Policy, decoder: Decoder, folder: Path) -> None:
    """A stand-in can imitate a rate loop that has no memory but its adapter's."""
    card, adapted = policy.network.card, policy.adapter.card.outputs if policy.adapter else {}
    known = card.inputs.keys() <= _NUDGED_HOVER.keys() | adapted.keys()
    if not (known and "rate_command" in card.inputs and card.command_level == "motors") or card.state_size:
        raise InputError(
            f"{card.file}: the tuner needs a policy that turns thrust and rate commands into motor commands, "
            "with no state of its own. Tune around a stock rate loop instead."
        )
    check_trained_for(decoder.flow, policy, folder)


def tunable_policy(folder: Path, decoder: Decoder) -> Policy:
    policy = load_policy(folder)
    check_tunable(policy, decoder, folder)
    return policy


def policy_stand_in(models: FlyingModels, policy: Network, adapted: Mapping[str, FloatArray]) -> FlyingModels:
    """Ask the policy, with its latent held, how hard it answers a rate error, and give K_θ those gains.

    `adapted` is its adapter's outputs, a row for each ensemble in `models`. The same motor commands turn
    each member differently, so the ensemble's doubt about authority becomes a doubt about the loop's gain.
    """
    dynamics, ensembles = models.dynamics, len(next(iter(adapted.values()), [0]))
    signals = {name: np.tile(values, (ensembles, 1)) for name, values in _NUDGED_HOVER.items()}
    signals |= {name: np.repeat(values, 6, axis=0) for name, values in adapted.items()}
    commands = Running(policy, 6 * ensembles, RATE_HZ).offer(0, signals)["motor_command"]
    commands = np.repeat(commands.reshape(ensembles, 6, 4), len(dynamics) // ensembles, axis=0)
    fractions = thrust_for_command(commands, dynamics.thrust_linearity[:, None, None])
    thrusts = dynamics.thrust_per_mass[:, None] * fractions
    turning = ((thrusts[:, :3] - thrusts[:, 3:]) * MIXER[1:]).sum(axis=2)
    gains = RateGains(dynamics.authority * turning / (2 * NUDGE_RAD_S))
    return replace(models, policy=None, belief=None, rate_gains=gains)
