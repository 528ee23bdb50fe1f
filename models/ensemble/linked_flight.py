"""Flying an ensemble as a live trial is flown: commands cross a link, and things change on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.references import REFERENCE_RATE_HZ, Reference
from ..core.seeds import generator, member_seeds
from ..core.signals import GRAVITY_M_S2
from ..quadrotor.fleet import OUTER_STEPS, Fleet, channel_rows
from ..quadrotor.pilot import Pilot
from ..quadrotor.settings import OuterGains
from ..quadrotor.simulator import Change
from ..quadrotor.tile import CHANNELS
from .decoding import watched_signals
from .flying_models import FlyingModels

TICKS_AT_ONCE = 200
QUEUE_TICKS = 64
FASTEST_RATE_COMMAND_RAD_S = 6.0
RUN_UP_TICKS = 150  # of hover, for gusts to build up and an adapter to find the trim
LOST_M = 100.0  # stands for the position of a member whose numbers have overflowed

_COMMAND_ROWS = channel_rows(("thrust_command", "rate_command"))


@dataclass(frozen=True)
class LinkChange:
    """From `time_s` on, each way loses this share of packets, and takes this much longer."""

    time_s: float
    loss: float = 0.0
    delay_s: float = 0.0


class LinkedFleet(Fleet):
    """Its inner loops get the outer loop's commands late, or not at all."""

    def __init__(
        self, models: FlyingModels, gains: OuterGains, references: Sequence[Reference], seeds: np.ndarray
    ) -> None:
        super().__init__(models.setup(gains), references, seeds)
        self._handover = models.handover.repeated(self.size)
        self._losses = generator(int(seeds[0]), "lost packets")
        self._gain = self._handover.thrust_gain.astype(np.float32)
        self._held = np.tile(np.array([GRAVITY_M_S2, 0, 0, 0], np.float32), (self.size, 1))
        self._queue = np.tile(self._held, (QUEUE_TICKS, 1))
        self.set_link(LinkChange(0.0))

    def set_link(self, link: LinkChange) -> None:
        late_ticks = (self._handover.latency + 2 * link.delay_s) * REFERENCE_RATE_HZ
        whole, fraction = np.divmod(late_ticks.clip(0, QUEUE_TICKS - 2), 1)
        self._behind = np.arange(self.size) - whole.astype(int) * self.size
        self._fraction = fraction.astype(np.float32)[:, None]
        self._arriving = (1 - link.loss) ** 2
        self.is_direct = not (late_ticks.any() or link.loss or (self._gain != 1).any())

    def advance(self, steps: int, *logging: Any, **loops: bool) -> FloatArray:
        """Unless the link `is_direct`, a call must end where the outer loop next runs, or before."""
        log = super().advance(steps, *logging, **loops)
        if not self.is_direct and self.step % OUTER_STEPS == 0 and loops.get("by_outer_loop", True):
            self._relay()
            if logging:
                columns, commands = np.nonzero(logging[0][:, None] == _COMMAND_ROWS)
                log[-1, columns] = self._held.T[commands]
        return log

    def _relay(self) -> None:
        newest = self.step // OUTER_STEPS % QUEUE_TICKS * self.size
        sent = self._queue[newest : newest + self.size]
        sent[:, 0] = self.read("thrust_command")[:, 0] * self._gain
        sent[:, 1:] = self.read("rate_command").clip(-FASTEST_RATE_COMMAND_RAD_S, FASTEST_RATE_COMMAND_RAD_S)
        later, earlier = (
            self._queue.take(newest + self._behind - back, axis=0, mode="wrap") for back in (0, self.size)
        )
        due = later + self._fraction * (earlier - later)
        if self._arriving < 1:
            due = np.where(self._losses.random((self.size, 1)) < self._arriving, due, self._held)
        self._held = due
        self.write("thrust_command", due[:, 0])
        self.write("rate_command", due[:, 1:])


def fly_linked(
    models: FlyingModels,
    gains: OuterGains,
    references: Sequence[Reference],
    channels: Sequence[str],
    changes: Sequence[Change | LinkChange] = (),
    seed: int = 0,
    *,
    first_member: int = 0,
    same_start: bool = False,
) -> Iterator[tuple[slice, dict[str, FloatArray]]]:
    """Hover a while, then fly. Yields stretches of ticks, with each channel as (tick, axis, member).

    With several references, each 64 members follow their own. Part of an ensemble meets the same gusts
    as it would within the whole, given the number of its `first_member`. With `same_start`, all are put at
    rest on the first point after the hover, and keep only their trim.
    """
    ticks = len(references[0].heading)
    held = np.arange(-RUN_UP_TICKS, ticks).clip(0)
    seeds = member_seeds(seed, "linked", first_member + len(models))[first_member:]
    fleet = LinkedFleet(models, gains, [each[held] for each in references], seeds)
    pilot = Pilot(models.policy, fleet) if models.policy else None
    if pilot:
        resume_adapter(pilot, fleet, models.adapter_state)
    rows, edges = channel_rows(channels), np.cumsum([CHANNELS[name] for name in channels])[:-1]
    no_rows = rows[:0]

    def tick() -> FloatArray:
        if pilot is not None:
            pilot.advance(OUTER_STEPS)
            return np.hstack([fleet.read(name) for name in channels]).T
        if fleet.is_direct:
            return fleet.advance(OUTER_STEPS, rows, OUTER_STEPS)[0]
        fleet.advance(OUTER_STEPS - 1, no_rows)
        return fleet.advance(1, rows, by_rate_loop=False)[0]

    pilot.step() if pilot else fleet.advance(1)
    with np.errstate(all="ignore"):  # a member may diverge
        for _ in range(RUN_UP_TICKS - 1):
            tick()
    if not fleet.is_direct:
        fleet.write("height_integral", 0.0)  # the autopilot flew the take-off, so ours starts empty
    if same_start:
        fleet.write("position", references[0].position[0])
        fleet.write("velocity", np.zeros(3))
    else:
        fleet.write("position", fleet.read("position") + models.handover.position_offset)
        fleet.write("velocity", fleet.read("velocity") + models.handover.velocity_offset)

    coming = sorted(changes, key=lambda change: change.time_s)
    for start in range(0, ticks, TICKS_AT_ONCE):
        stretch, records = slice(start, min(start + TICKS_AT_ONCE, ticks)), []
        with np.errstate(all="ignore"):
            for index in range(stretch.start, stretch.stop):
                while coming and round(coming[0].time_s * REFERENCE_RATE_HZ) < index:
                    _apply(fleet, coming.pop(0))
                records.append(tick())
        log = np.nan_to_num(np.array(records), nan=LOST_M).clip(-LOST_M, LOST_M)
        yield stretch, dict(zip(channels, np.split(log, edges, axis=1), strict=True))


def resume_adapter(pilot: Pilot, fleet: Fleet, state: FloatArray | None) -> None:
    """Carry an adapter on from an earlier flight, telling it of the break."""
    if pilot.adapter is None or state is None:
        return
    gyro, accel, motors = (fleet.read(name) for name in ("gyro", "accel", "motor_command"))
    signals = watched_signals(gyro, accel, motors, np.zeros(fleet.size, bool), measured=False)
    pilot.adapter.state[:] = state
    pilot.signals.update(pilot.adapter.offer(0, signals))


def _apply(fleet: LinkedFleet, change: Change | LinkChange) -> None:
    if isinstance(change, LinkChange):
        fleet.set_link(change)
        return
    if change.dynamics is not None:
        fleet.set_dynamics(change.dynamics)
    if change.air is not None:
        fleet.set_air(change.air)
