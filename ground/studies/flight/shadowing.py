"""Simulated flights as a link delivers them, and the adapter watching many of them at once."""

from collections.abc import Sequence

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.references import Reference
from ....models.ensemble.decoding import Decoder, watched_signals
from ....models.ensemble.flying_models import FlyingModels
from ....models.ensemble.linked_flight import fly_linked
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.simulator import Change

LINK_CHANNELS = ("position", "gyro", "accel", "motor_command")


def fly_logged(
    models: FlyingModels, reference: Reference, seed: int, changes: Sequence[Change] = ()
) -> dict[str, FloatArray]:
    """`LINK_CHANNELS` as (tick, vehicle, axis), on default gains. Odd vehicles' motors are at 50 Hz."""
    parts = [
        flown for _, flown in fly_linked(models, OuterGains(), [reference], LINK_CHANNELS, changes, seed)
    ]
    log = {name: np.concatenate([part[name] for part in parts]).swapaxes(1, 2) for name in LINK_CHANNELS}
    log["motor_command"][1::2, 1::2] = log["motor_command"][:-1:2, 1::2]
    return log


def shadow_latents(decoder: Decoder, log: dict[str, FloatArray], every_ticks: int) -> FloatArray:
    """(moment, vehicle, latent): from an empty adapter, after each `every_ticks` of the log."""
    adapter, count = decoder.adapter, log["gyro"].shape[1]
    state, latents = adapter.initial_state(count), []
    for tick, row in enumerate(zip(log["gyro"], log["accel"], log["motor_command"], strict=True)):
        signals = watched_signals(*row, np.full(count, tick > 0), measured=False)
        outputs, state = adapter.step(adapter.join_inputs(signals), state)
        if (tick + 1) % every_ticks == 0:
            latents.append(adapter.latent(adapter.split_outputs(outputs)))
    return np.array(latents)
