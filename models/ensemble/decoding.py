"""From a latent to an ensemble of vehicles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.compiled import spread
from ..core.errors import InputError
from ..core.seeds import generator
from ..networks.network import SHIPPED, Network, check_pairing, load_network, load_policy, policy_card_path
from ..quadrotor.flight_log import FlightLog
from .coordinates import Coordinates
from .members import MEMBERS
from .pairing import check_can_watch, check_trained_for

UPDATE_TICKS = 50
CRASH_UPDATES = 6
SLOWEST_TRAINED_HZ = 45  # logs at 50 Hz, with some slack
MANY_MEMBERS = 512  # for intervals and covariances
POOLED_MOMENTS = 16
ROWS_AT_ONCE = 2048


def watched_signals(
    gyro: FloatArray, accel: FloatArray, motors: FloatArray, unbroken: BoolArray, measured: bool
) -> dict[str, Any]:
    """An adapter's inputs, a row a tick. It is told of each break, and takes no difference across one."""
    flags = {"airborne": unbroken[:, None], "motors_measured": np.full((len(unbroken), 1), measured)}
    return {"gyro": gyro, "accel": accel, "motor_command": motors.clip(0.0, 1.0)} | flags


@dataclass(frozen=True)
class Decoder:
    adapter: Network  # whose latent it reads; a policy with a latent of its own is its own adapter
    flow: Network

    @property
    def hashes(self) -> dict[str, str | None]:
        return {"adapter": self.adapter.card.sha256, "decoder": self.flow.card.sha256}

    def watch(self, log: FlightLog) -> tuple[IntArray, FloatArray]:
        """Shadow a logged flight. Returns the usable ticks, and the latent just after each."""
        check_can_watch(self.adapter.card)
        usable = log.usable
        ticks = np.flatnonzero(usable)
        unbroken = np.append(True, usable[:-1])[ticks]
        signals = watched_signals(
            log.gyro[ticks], log.accel[ticks], log.motors[ticks], unbroken, log.measured
        )
        state, step = self.adapter.initial_state(1), self.adapter.for_batch(1).step
        outputs = np.empty((len(ticks), sum(self.adapter.card.outputs.values())), np.float32)
        for row, inputs in enumerate(self.adapter.join_inputs(signals)[:, None]):
            outputs[row], state = step(inputs, state)
        return ticks, self.adapter.latent(self.adapter.split_outputs(outputs))

    def sample(self, latents: FloatArray, members: int, seed: int) -> tuple[Coordinates, BoolArray]:
        """`members` vehicles for each latent in turn, and whether that latent is outside the training range.

        Every latent starts from the same noise, so an ensemble moves only when the evidence does.
        """
        noise = _even_noise(members, seed)

        def flow(some: FloatArray) -> FloatArray:
            inputs = np.hstack(
                [np.repeat(some, members, axis=0), np.tile(noise, (len(some), 1))], dtype=np.float32
            )
            return self.flow.step(inputs, self.flow.initial_state(len(inputs)))[0]

        step = max(ROWS_AT_ONCE // members, 1)
        parts = spread(flow, [latents[start : start + step] for start in range(0, len(latents), step)])
        named = self.flow.split_outputs(np.concatenate(parts))
        return Coordinates.from_matrix(named["coordinates"]), ~(named["novelty"][::members, 0] <= 1.0)


def _even_noise(members: int, seed: int) -> FloatArray:
    """Unit normal draws whose mean is exact and, given enough of them, their covariance too."""
    half = generator(seed, "decode").standard_normal((-(-members // 2), Coordinates.size()))
    if len(half) > Coordinates.size():
        left, _, right = np.linalg.svd(half, full_matrices=False)
        half = np.sqrt(len(half)) * left @ right
    return np.stack([half, -half], axis=1).reshape(-1, half.shape[1])[:members]


def load_decoder(folder: Path | str = SHIPPED, watching: bool = True) -> Decoder:
    """Unless the caller can do with latents from the policy's flights, the adapter must be able to watch."""
    folder = Path(folder)
    flow = load_network(folder / "decoder.json")
    if flow.card.adapter is None or flow.card.outputs.get("coordinates") != Coordinates.size():
        raise InputError(
            f"{folder / 'decoder.json'}: not a decoder's card. Make one with `mirrorrig train decoder`."
        )
    adapter = load_network(folder / flow.card.adapter)
    check_pairing(flow, adapter, folder)
    if policy_card_path(folder).exists():
        check_trained_for(flow, load_policy(folder), folder)
    if watching:
        check_can_watch(adapter.card)
    return Decoder(adapter, flow)


@dataclass(frozen=True, eq=False)
class DecodedFlight:
    """A flight's latent at each usable tick, and the ensembles that those give."""

    decoder: Decoder
    ticks: IntArray
    latents: FloatArray
    seed: int

    def __post_init__(self) -> None:
        if len(self.ticks) <= UPDATE_TICKS:
            raise InputError(
                "under half a second of flight has gyro, accelerometer and all four motors intact, "
                "and decoding needs those. Log them next time, or try the other --motors."
            )

    def until(self, tick: int) -> "DecodedFlight":
        earlier = self.ticks < tick
        return DecodedFlight(self.decoder, self.ticks[earlier], self.latents[earlier], self.seed)

    @property
    def updates(self) -> tuple[IntArray, FloatArray]:
        """The ticks at which the ensemble is renewed, and the latents there."""
        return self.ticks[UPDATE_TICKS::UPDATE_TICKS], self.latents[UPDATE_TICKS::UPDATE_TICKS]

    @cached_property
    def over_time(self) -> tuple[Coordinates, BoolArray]:
        return self.decoder.sample(self.updates[1], MEMBERS, self.seed)

    @cached_property
    def at_end(self) -> tuple[Coordinates, bool]:
        """Many members, and whether the latent is outside the training range. Taken before any touchdown.

        A flight that ends in a tumble leaves the range only then, so the last moment inside it is taken.
        """
        last = self.latents[-UPDATE_TICKS::-UPDATE_TICKS][:CRASH_UPDATES]
        latent = last[[self.decoder.sample(last, 1, self.seed)[1].argmin()]]
        members, outside_range = self.decoder.sample(latent, MANY_MEMBERS, self.seed)
        return members, bool(outside_range[0])


def pooled_members(flights: Sequence[DecodedFlight]) -> Coordinates:
    """Many members, in random order, from moments all over the later half of each flight."""
    moments = -(-POOLED_MOMENTS // len(flights))
    latents = [
        each.latents[np.linspace(len(each.ticks) // 2, len(each.ticks) - 1, moments + 1)[:-1].astype(int)]
        for each in flights
    ]
    decoder, seed = flights[0].decoder, flights[0].seed
    members = Coordinates.concatenate(
        [
            decoder.sample(latent[None], MANY_MEMBERS // POOLED_MOMENTS, seed + index)[0]
            for index, latent in enumerate(np.concatenate(latents))
        ]
    )
    return members[generator(seed, "pooled").permutation(len(members))]
