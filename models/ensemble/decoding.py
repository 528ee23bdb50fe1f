"""From a latent to an ensemble of vehicles."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.compiled import spread
from ..core.errors import InputError
from ..core.seeds import generator
from ..networks.network import SHIPPED, Network, check_pairing, load_network
from ..quadrotor.flight_log import FlightLog
from .coordinates import Coordinates

ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Decoder:
    adapter: Network
    flow: Network

    def watch(self, log: FlightLog) -> tuple[IntArray, FloatArray]:
        """Shadow a logged flight. Returns the usable ticks, and the latent just after each."""
        usable = log.usable
        ticks = np.flatnonzero(usable)
        signals = {
            "gyro": log.gyro[ticks],
            "accel": log.accel[ticks],
            "motor_command": log.motors[ticks].clip(0.0, 1.0),
            # The adapter is told of each break, so that it takes no difference across one.
            "airborne": (usable & np.append(True, usable[:-1]))[ticks, None],
            "motors_measured": np.full((len(ticks), 1), log.measured),
        }
        state = self.adapter.initial_state(1)
        outputs = np.empty((len(ticks), sum(self.adapter.card.outputs.values())), np.float32)
        for row, inputs in enumerate(self.adapter.join_inputs(signals)[:, None]):
            outputs[row], state = self.adapter.step(inputs, state)
        return ticks, self.adapter.latent(self.adapter.split_outputs(outputs))

    def sample(self, latents: FloatArray, members: int, seed: int) -> tuple[Coordinates, BoolArray]:
        """`members` vehicles for each latent in turn, and whether that latent is outside the training range.

        Every latent starts from the same noise, so an ensemble moves only when the evidence does.
        """
        half = generator(seed, "decode").standard_normal((-(-members // 2), Coordinates.size()))
        noise = np.stack([half, -half], axis=1).reshape(-1, half.shape[1])[
            :members
        ]  # opposite pairs centre it

        def flow(some: FloatArray) -> FloatArray:
            inputs = np.hstack(
                [np.repeat(some, members, axis=0), np.tile(noise, (len(some), 1))], dtype=np.float32
            )
            return self.flow.step(inputs, self.flow.initial_state(len(inputs)))[0]

        step = max(ROWS_AT_ONCE // members, 1)
        parts = spread(flow, [latents[start : start + step] for start in range(0, len(latents), step)])
        named = self.flow.split_outputs(np.concatenate(parts))
        return Coordinates.from_matrix(named["coordinates"]), ~(named["novelty"][::members, 0] <= 1.0)


def load_decoder(folder: Path | str = SHIPPED) -> Decoder:
    folder = Path(folder)
    flow = load_network(folder / "decoder.json")
    if flow.card.adapter is None or flow.card.outputs.get("coordinates") != Coordinates.size():
        raise InputError(
            f"{folder / 'decoder.json'}: not a decoder's card. Make one with `mirrorrig train decoder`."
        )
    adapter = load_network(folder / flow.card.adapter)
    check_pairing(flow, adapter, folder)
    return Decoder(adapter, flow)
