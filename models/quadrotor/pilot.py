"""A policy at the controls of a fleet: signals to its networks, and their commands to the vehicles."""

from collections.abc import Callable, Mapping

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..core.rotations import rotation_matrix
from ..networks.network import Policy
from ..networks.running import Running
from .fleet import RATE_HZ, Fleet, channel_rows
from .fused import Fused
from .tile import CHANNELS

CLEAR_OF_FLOOR_M = 0.02

# What a network may read: the signal's size, and the simulator channel that it comes from.
SIGNALS = {
    **{
        name: (CHANNELS[name], name)
        for name in ("gyro", "accel", "thrust_command", "rate_command", "position_error", "velocity_error")
    },
    "motor_command": (4, "motor_command"),
    "attitude": (4, "estimated_attitude"),
    "rotation_matrix": (9, "estimated_attitude"),
    "airborne": (1, "position"),
    "motors_measured": (1, "thrust_command"),
}
COMMANDS = {"motors": {"motor_command": 4}, "thrust_and_rates": {"thrust_command": 1, "rate_command": 3}}


class Pilot:
    """Steps a fleet under a policy. The policy acts first; the adapter then sees the command that it gave.

    Given the adapter's outputs as `held`, a row a vehicle, the adapter does not run.
    """

    def __init__(self, policy: Policy, fleet: Fleet, held: Mapping[str, FloatArray] | None = None) -> None:
        _check_signals(policy)
        self._fleet = fleet
        self.overruled: BoolArray | None = None  # vehicles that K_θ flies instead, while the networks watch
        self._drives_motors = policy.network.card.command_level == "motors"
        self._commands = COMMANDS[policy.network.card.command_level or ""]
        self.policy = Running(policy.network, fleet.size, RATE_HZ)
        self.adapter = Running(policy.adapter, fleet.size, RATE_HZ) if policy.adapter and not held else None
        cards = [running.network.card for running in (self.policy, self.adapter) if running]
        self.signals: dict[str, FloatArray] = {
            name: np.zeros((fleet.size, size), np.float32)
            for card in cards
            for name, size in card.outputs.items()
        } | dict(held or {})
        self._fused = Fused.of(self.policy, policy.adapter.card.outputs if policy.adapter else {})

        self._wanted = {name for card in cards for name in card.inputs if name in SIGNALS} | {"motor_command"}
        channels = sorted({SIGNALS[name][1] for name in self._wanted})
        self._rows = channel_rows(channels)
        ends = np.cumsum([CHANNELS[name] for name in channels])
        self._columns = {
            name: slice(end - CHANNELS[name], end) for name, end in zip(channels, ends, strict=True)
        }
        lowest_flight_m = fleet.read("floor") + CLEAR_OF_FLOOR_M
        self._derive: dict[str, Callable[[FloatArray], FloatArray]] = {
            "rotation_matrix": lambda attitude: rotation_matrix(attitude).reshape(-1, 9),
            "airborne": lambda position: (position[:, 2:] > lowest_flight_m).astype(np.float32),
            "motors_measured": np.zeros_like,
        }

    def advance(self, steps: int) -> None:
        """As `step`, many times and more quickly, but K_θ need not watch meanwhile."""
        fleet, adapter = self._fleet, self.adapter
        if self._fused is None or self.overruled is not None or not fleet.is_direct:
            for _ in range(steps):
                self.step()
            return
        last = fleet.step + steps
        while fleet.step < last:
            first = fleet.step + 1
            if adapter is None:
                self._fused.fly(fleet, steps, self.signals, self._rows[:0])
                return
            until_due = min(-first % adapter.period_steps, last - first) + 1
            for step, sensed in enumerate(self._fused.fly(fleet, until_due, self.signals, self._rows), first):
                self._sense(sensed.T)
                self.signals.update(adapter.offer(step, self.signals))

    def _sense(self, sensed: FloatArray) -> None:
        for name in self._wanted:
            values = sensed[:, self._columns[SIGNALS[name][1]]]
            self.signals[name] = self._derive[name](values) if name in self._derive else values

    def step(self) -> None:
        self.step_beside(flying=True, by_outer_loop=self._drives_motors, by_rate_loop=not self._drives_motors)

    def step_beside(self, flying: bool, by_outer_loop: bool, by_rate_loop: bool) -> None:
        """Step with these of the fleet's own loops. Unless the policy is `flying`, only the adapter runs."""
        fleet = self._fleet
        self._sense(fleet.advance(1, self._rows, by_outer_loop=by_outer_loop, by_rate_loop=by_rate_loop)[0].T)
        outputs = self.policy.offer(fleet.step, self.signals) if flying else {}
        if outputs:
            if self.overruled is not None and self.overruled.any():
                teachers = fleet.read("rate_loop_command")
                outputs["motor_command"] = np.where(
                    self.overruled[:, None], teachers, outputs["motor_command"]
                )
            self.signals.update(outputs)
            for name in self._commands:
                fleet.write(name, outputs[name])
        if self.adapter:
            self.signals.update(self.adapter.offer(fleet.step, self.signals))


def _check_signals(policy: Policy) -> None:
    card = policy.network.card
    commands = COMMANDS.get(card.command_level or "")
    if commands is None or not commands.items() <= card.outputs.items():
        raise InputError(
            f"{card.file}: command_level and outputs must be one of {COMMANDS}. Correct the card."
        )
    cards = [card, policy.adapter.card] if policy.adapter else [card]
    offered = {name: size for name, (size, _) in SIGNALS.items()}
    for each in cards:
        offered |= each.outputs
    for each in cards:
        for name, size in each.inputs.items():
            if offered.get(name) != size:
                raise InputError(f"{each.file}: no signal '{name}' of size {size}. It can read {offered}.")
