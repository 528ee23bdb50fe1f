"""Which latent a decoder reads, and whether a log alone can give it."""

from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.signals import MOTOR_ORDER, Stream
from ..core.timeline import TICK_HZ, latest
from ..networks.cards import Card
from ..networks.network import Network, Policy, policy_card_path
from ..quadrotor.flight_log import FlightLog

WATCHED_INPUTS = {"gyro": 3, "accel": 3, "motor_command": 4, "airborne": 1, "motors_measured": 1}


def can_watch(card: Card) -> bool:
    """Whether a network reads just what every log holds. Any other's latent must be recorded in flight."""
    return (
        list(card.inputs.items()) == list(WATCHED_INPUTS.items())
        and card.rate_hz == TICK_HZ
        and card.command_level is None
        and (card.motor_order, card.motor_range) == (MOTOR_ORDER, (0.0, 1.0))
    )


def check_can_watch(card: Card) -> None:
    if not can_watch(card):
        raise InputError(
            f"the decoder in --models reads the latent of {card.file}, which only a simulated flight by that "
            "policy records. Leave out --models, and the shipped adapter will watch instead."
        )


def recorded_latents(source: Network, stream: Stream | None, log: FlightLog) -> tuple[IntArray, FloatArray]:
    """A log's usable ticks, and the latent that its policy had at each."""
    if stream is None or not all(name in stream for name in source.card.latent):
        raise InputError(
            f"it does not hold the latent that {source.card.file}'s card names. Simulate it again."
        )
    ticks = np.flatnonzero(log.usable)
    return ticks, source.latent(
        {name: latest(stream, name, log.time_s[ticks])[0] for name in source.card.latent}
    )


def check_trained_for(decoder: Network, policy: Policy, where: Path | str) -> None:
    """Refuse a policy whose latent is not, by hash, the one that the decoder was trained on."""
    source, card_path = policy.latent_source, policy_card_path(where)
    if source is None:
        raise InputError(
            f"{card_path}: names no latent, so {decoder.card.file} was not trained for it. List the outputs "
            'to decode under "latent" and run `mirrorrig train decoder`, or name an "adapter" to watch it.'
        )
    if source.card.sha256 != decoder.card.reads_sha256:
        ours, theirs = ((each or "none")[:12] for each in (source.card.sha256, decoder.card.reads_sha256))
        raise InputError(
            f"{card_path}: its latent comes from {source.card.file} (SHA-256 {ours}), "
            f"and {decoder.card.file} was trained for another ({theirs}). "
            "Use files from one training, or run `mirrorrig train decoder`."
        )
