"""Stepping a network at its own rate, with its own motor order and range."""

from collections.abc import Mapping

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.signals import MOTOR_ORDER
from .network import Network


class Running:
    """One network in flight: its state, and its inputs summed since it last ran."""

    def __init__(self, network: Network, vehicles: int, step_rate_hz: int) -> None:
        card = network.card
        if step_rate_hz % card.rate_hz:
            raise InputError(f"{card.file}: rate_hz must divide {step_rate_hz} Hz. Correct the card.")
        self.network = network.for_batch(vehicles)
        self.state = network.initial_state(vehicles)
        self.period_steps = round(step_rate_hz / card.rate_hz)
        self._pending: list[FloatArray] = []
        self._theirs = [MOTOR_ORDER.index(motor) for motor in card.motor_order]
        self._ours = np.argsort(self._theirs)
        self.converts = card.motor_order != MOTOR_ORDER or card.motor_range != (0.0, 1.0)

    def offer(self, step: int, signals: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        """Give the network this step's signals. Returns its outputs when it is due, and else nothing."""
        card = self.network.card
        due = step % self.period_steps == 0
        low, high = card.motor_range
        if due or card.averages_inputs:
            if self.converts:
                signals = {
                    **signals,
                    "motor_command": low + (high - low) * signals["motor_command"][:, self._theirs],
                }
            self._pending.append(self.network.join_inputs(signals))
        if not due:
            return {}
        inputs = (
            self._pending[0]
            if len(self._pending) == 1
            else sum(self._pending[1:], self._pending[0]) / len(self._pending)
        )
        self._pending.clear()
        outputs, self.state = self.network.step(inputs, self.state)
        named = self.network.split_outputs(outputs)
        if "motor_command" in named:
            command = named["motor_command"]
            if self.converts:
                command = (command[:, self._ours] - low) / (high - low)
            named["motor_command"] = command.clip(0.0, 1.0)
        return named
