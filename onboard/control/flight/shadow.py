"""The adapter watching a live flight, and the advisor that decodes its latent."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....models.ensemble.decoding import load_decoder, watched_signals
from ....models.ensemble.pairing import is_on_board
from ...advisor.client import Advisor

DECODE_EVERY_TICKS = 10


class Shadow:
    def __init__(self, models: Path, thrust_linearity: float | None) -> None:
        decoder = load_decoder(models)
        self.hashes = decoder.hashes
        self._adapter = decoder.adapter
        self.latent_size = sum(self._adapter.card.outputs[name] for name in self._adapter.card.latent)
        self.advisor = Advisor(models, thrust_linearity)
        self.reset()

    def reads(self, adapter_hash: str | None) -> bool:
        """Whether the adapter on board is the one that our decoder was made for."""
        return is_on_board(self._adapter, adapter_hash)

    def reset(self) -> None:
        self._state = self._adapter.initial_state(1)
        self._unbroken = False
        self._rows: list[list[float]] = []  # since the last latent, for the envelope watch

    def step(
        self,
        now_s: float,
        imu: Sequence[float] | None,
        commands: Sequence[float] | None,
        trial_s: float | None,
        on_board: Sequence[float] | None = None,
    ) -> list[float] | None:
        """One tick. Give None for what is missing or stale, or while on the ground. Returns the latent.

        The advisor decodes the vehicle's own latent instead, where that is given.
        """
        if imu is None or commands is None or not math.isfinite(sum(imu) + sum(commands)):
            self._unbroken = False
            return None
        row = np.array([[*imu, *commands]], np.float32)
        signals = watched_signals(
            row[:, :3], row[:, 3:6], row[:, 6:], np.array([self._unbroken]), measured=False
        )
        outputs, self._state = self._adapter.step(self._adapter.join_inputs(signals), self._state)
        latent = self._adapter.latent(self._adapter.split_outputs(outputs))[0].tolist()
        self._unbroken = True
        self._rows.append([now_s, *imu, *commands])
        if len(self._rows) == DECODE_EVERY_TICKS:
            decoded = list(on_board[: self.latent_size]) if on_board else latent
            self.advisor.ask(now_s, decoded, trial_s, self._rows)
            self._rows = []
        return latent
