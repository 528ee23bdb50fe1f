"""The policy and its adapter in ONNX Runtime, stepped by a vehicle's IMU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.signals import GRAVITY_M_S2
from ...models.networks.network import Network, Policy, load_policy
from ...models.networks.running import Running

LOOP_HZ = 500
_SENSED = {
    "gyro": 3,
    "accel": 3,
    "thrust_command": 1,
    "rate_command": 3,
    "motor_command": 4,
    "airborne": 1,
    "motors_measured": 1,
}


def companion_policy(models: Path) -> Policy:
    """Refuses one that needs more than the IMU and the outer loop's commands."""
    policy = load_policy(models)
    cards = [each.card for each in (policy.network, policy.adapter) if each]
    offered = _SENSED | (policy.adapter.card.outputs if policy.adapter else {})
    lacking = [name for card in cards for name, size in card.inputs.items() if offered.get(name) != size]
    if lacking or cards[0].command_level != "motors" or cards[0].outputs.get("motor_command") != 4:
        cause = f"it reads {lacking[0]}" if lacking else "it does not command four motors"
        raise InputError(
            f"{models}: this policy cannot run on a companion, since {cause}. "
            "Use one that turns the IMU, thrust and rates into motor commands."
        )
    return policy


def _running(network: Network) -> Running:
    def checked_step(inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        outputs, state = network.step(inputs, state)
        if not np.isfinite(outputs).all():  # before they are clipped, which would hide an infinity
            raise FloatingPointError(f"the output of {network.card.file} was not finite")
        return outputs, state

    return Running(Network(network.card, checked_step), 1, LOOP_HZ)


class Networks:
    """As in training, the policy acts first, and the adapter then sees the command in force."""

    def __init__(self, policy: Policy) -> None:
        self._source = policy
        source = policy.latent_source
        self.hashes = policy.network.card.sha256, source.card.sha256 if source else None
        self.reset()

    def reset(self) -> None:
        networks = [each for each in (self._source.network, self._source.adapter) if each]
        sizes = _SENSED | {name: size for each in networks for name, size in each.card.outputs.items()}
        self._signals = {name: np.zeros((1, size), np.float32) for name, size in sizes.items()}
        self._adapter = _running(self._source.adapter) if self._source.adapter else None
        self._samples = 0
        self.restart_policy()
        self.aim(GRAVITY_M_S2, (0.0, 0.0, 0.0))

    def restart_policy(self) -> None:
        self._policy, self._actions = _running(self._source.network), 0

    @property
    def latent(self) -> list[float]:
        source = self._source.latent_source
        return source.latent(self._signals)[0].tolist() if source else []

    def aim(self, thrust_m_s2: float, rates_rad_s: Sequence[float]) -> None:
        self._signals["thrust_command"][0], self._signals["rate_command"][0] = thrust_m_s2, rates_rad_s

    def act(self, gyro: FloatArray, accel: FloatArray) -> FloatArray:
        """Its four commands. Raises FloatingPointError if they are not finite."""
        self._signals["gyro"], self._signals["accel"] = gyro[None], accel[None]
        self._signals.update(self._policy.offer(self._actions, self._signals))
        self._actions += 1
        return self._signals["motor_command"][0]

    def watch(self, gyro: FloatArray, accel: FloatArray, commands: FloatArray, airborne: bool) -> None:
        signals = self._signals
        signals["gyro"], signals["accel"], signals["motor_command"] = gyro[None], accel[None], commands[None]
        signals["airborne"][0] = airborne
        if self._adapter:
            signals.update(self._adapter.offer(self._samples, signals))
        self._samples += 1
