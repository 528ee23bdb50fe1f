"""Fly a batch of vehicles along a reference, under K_θ or a policy, on all cores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.compiled import spread, usable_cores
from ..core.lanes import LANES
from ..core.references import Reference
from ..core.seeds import member_seeds
from ..core.signals import Recording, Signal, Stream, standard_stream
from ..networks.network import Policy
from .disturbances import Disturbances
from .fleet import RATE_HZ, STEP_S, Fleet, Setup, channel_rows
from .parameters import Dynamics
from .pilot import Pilot
from .tile import CHANNELS

LOG_CHANNELS = ("position", "velocity", "attitude", "gyro", "accel", "motor_command", "rotor_speed")
LARGEST_GROUP = 1024  # vehicles; a policy's arrays for more would fall out of the cache


@dataclass(frozen=True)
class Change:
    """From `time_s` on, the vehicles or the air around them are different."""

    time_s: float
    dynamics: Dynamics | None = None
    air: Disturbances | None = None


@dataclass(frozen=True)
class Flights:
    """Logged channels, each of shape (vehicle, time, width)."""

    time_s: FloatArray
    channels: Mapping[str, FloatArray]

    def __getitem__(self, name: str) -> FloatArray:
        return self.channels[name]

    def recording(
        self, vehicle: int, reference: Reference, top_speed_rad_s: float | None = None
    ) -> Recording:
        """One vehicle's `LOG_CHANNELS` as a logger would store them. Without a top speed, no speeds."""
        logged = {name: values[vehicle].astype(np.float64) for name, values in self.channels.items()}
        motors = {"command": logged["motor_command"]}
        if top_speed_rad_s is not None:
            motors["speed"] = logged["rotor_speed"] * top_speed_rad_s
        state = {name: logged[name] for name in ("position", "velocity", "attitude")}
        streams = {
            "imu": standard_stream("imu", self.time_s, gyro=logged["gyro"], accel=logged["accel"]),
            "state": standard_stream("state", self.time_s, **state),
            "motors": standard_stream("motors", self.time_s, **motors),
            "reference": reference.stream(),
        }
        outputs = {
            name: Signal(values, "1", ("time", f"{name}_index"))
            for name, values in logged.items()
            if name not in CHANNELS
        }
        return Recording(streams | ({"latent": Stream(self.time_s, outputs)} if outputs else {}))


def fly(fleet: Fleet, pilot: Pilot | None, steps: int, channels: Sequence[str], log_every: int) -> FloatArray:
    """Advance a fleet, and return the channels side by side as (record, column, vehicle).

    A channel that is not the simulator's is one of the pilot's signals, such as its latent.
    """
    if pilot is None:
        return fleet.advance(steps, channel_rows(channels), log_every)
    width = sum(CHANNELS.get(name) or pilot.signals[name].shape[1] for name in channels)
    records, last = [], fleet.step + steps
    while fleet.step < last:
        if "rate_loop_command" in channels:
            pilot.step()
        else:
            pilot.advance(min(log_every - fleet.step % log_every if channels else steps, last - fleet.step))
        if channels and fleet.step % log_every == 0:
            records.append(
                np.hstack([fleet.read(n) if n in CHANNELS else pilot.signals[n] for n in channels]).T
            )
    return np.array(records, np.float32).reshape(len(records), width, fleet.size)


def groups_of(vehicles: int) -> list[slice]:
    """Split vehicles into whole tiles, evenly between the cores."""
    size = min(-(-vehicles // (usable_cores() * LANES)) * LANES, LARGEST_GROUP)
    return [slice(start, min(start + size, vehicles)) for start in range(0, vehicles, size)]


def simulate(
    setup: Setup,
    reference: Reference,
    *,
    policy: Policy | None = None,
    changes: Sequence[Change] = (),
    channels: Sequence[str] = LOG_CHANNELS,
    log_rate_hz: int = 100,
    seed: int = 0,
    first_member: int = 0,
    latent: FloatArray | None = None,
) -> Flights:
    """Fly every vehicle in `setup` along the whole reference. The core count changes no result.

    Part of a batch flies as it would within the whole, given the number of its `first_member`. Given a
    `latent`, a row a vehicle, the policy reads that throughout, and its adapter does not run.
    """
    if log_rate_hz <= 0 or RATE_HZ % log_rate_hz:
        raise ValueError(f"log_rate_hz must divide {RATE_HZ}")
    log_every, last_step = RATE_HZ // log_rate_hz, round(reference.duration_s * RATE_HZ)
    seeds = member_seeds(seed, "simulate", first_member + len(setup.dynamics))[first_member:]
    widths = CHANNELS | (policy.network.card.outputs if policy else {})
    widths |= policy.adapter.card.outputs if policy and policy.adapter else {}
    if unknown := set(channels) - set(widths):
        raise ValueError(f"no channel {sorted(unknown)}; there are {sorted(widths)}")
    log = np.empty(
        (last_step // log_every + 1, sum(widths[name] for name in channels), len(seeds)), np.float32
    )

    def fly_group(group: slice) -> None:
        fleet = Fleet(setup[group], [reference], seeds[group])
        pilot = (
            Pilot(policy, fleet, None if latent is None else {"latent": latent[group]}) if policy else None
        )
        for change in [*sorted(changes, key=lambda change: change.time_s), Change(reference.duration_s)]:
            first = fleet.step // log_every + 1
            steps = min(max(round(change.time_s * RATE_HZ), 0), last_step) - fleet.step
            records = fly(fleet, pilot, steps, channels, log_every)
            log[first : first + len(records), :, group] = records
            if change.dynamics is not None:
                fleet.set_dynamics(change.dynamics.share(group))
            if change.air is not None:
                fleet.set_air(change.air.share(group))

    spread(fly_group, groups_of(len(seeds)))
    columns = np.split(log.transpose(2, 0, 1), np.cumsum([widths[name] for name in channels])[:-1], axis=2)
    return Flights(np.arange(len(log)) * log_every * STEP_S, dict(zip(channels, columns, strict=False)))
