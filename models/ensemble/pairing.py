"""Which latent a decoder reads, and whether a log alone can give it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.signals import MOTOR_ORDER, Stream
from ..core.timeline import TICK_HZ, latest
from ..networks.cards import Card
from ..networks.network import Network, Policy, policy_card_path
from ..quadrotor.flight_log import FlightLog

WATCHED_INPUTS = {"gyro": 3, "accel": 3, "motor_command": 4, "airborne": 1, "motors_measured": 1}
LONGEST_LATENT_GAP_S = 2.0
# The shipped adapter as first released, and with its weights rounded to 16 bits. Their latents differ by at
# most 0.002, so what was trained on one reads the other.
SAME_ADAPTER = {
    "650836d699f5df4ba26ce65ebdbd00390d6ac88638a12a0e58a018801e1581a5",
    "12bc7f52598da6964491b6259ffaa89a79abbf30baac1b63ca46463ea9578f7d",
}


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
    hashes = {source.card.sha256, decoder.card.reads_sha256}
    if len(hashes) > 1 and hashes != SAME_ADAPTER:
        ours, theirs = ((each or "none")[:12] for each in (source.card.sha256, decoder.card.reads_sha256))
        raise InputError(
            f"{card_path}: its latent comes from {source.card.file} (SHA-256 {ours}), "
            f"and {decoder.card.file} was trained for another ({theirs}). "
            "Use files from one training, or run `mirrorrig train decoder`."
        )


def is_on_board(adapter: Network, adapter_hash: str | None) -> bool:
    """Whether a vehicle that names its adapter by the start of this SHA-256 runs this one."""
    return bool(adapter_hash) and (adapter.card.sha256 or "").startswith(adapter_hash or "")


def on_board_latents(
    adapter: Network, attributes: Mapping[str, Any], stream: Stream | None, log: FlightLog
) -> tuple[IntArray, FloatArray] | None:
    """A log's usable ticks, and the latent that the vehicle itself had at each.

    None if the adapter must watch the log instead: the vehicle ran another, or sent only a part of the
    latent, or stopped sending it, or the log is read by its rotor speeds, which the vehicle did not read.
    """
    ours = is_on_board(adapter, (attributes.get("autopilot") or {}).get("adapter_hash"))
    if not ours or log.measured or stream is None or "evidence" not in stream or not len(stream.time_s):
        return None
    ticks = np.flatnonzero(log.usable & (log.time_s >= stream.time_s[0]))
    newest = np.searchsorted(stream.time_s, log.time_s[ticks], side="right") - 1
    if not len(ticks) or (log.time_s[ticks] - stream.time_s[newest]).max() > LONGEST_LATENT_GAP_S:
        return None
    size = sum(adapter.card.outputs[name] for name in adapter.card.latent)
    latents = np.hstack([stream["latent"], stream["evidence"]])[newest, :size].astype(np.float32)
    return (ticks, latents) if np.isfinite(latents).all() else None
