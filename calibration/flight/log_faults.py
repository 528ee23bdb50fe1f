"""What went wrong in plain sight: speed sensors, saturation, impacts and gaps."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...logs.importers.wording import CUT_SHORT, DAMAGED, FAILS_CRC
from ...models.core import timeline
from ...models.core.arrays import intact
from ...models.core.filters import low_pass
from ...models.core.signals import MOTOR_ORDER, Recording, Span
from ...models.core.timeline import TICK_HZ, spans_where
from ...models.core.words import counted
from ...models.ensemble.scoring import measured_ticks
from ...models.quadrotor.airborne import motors_running, violent
from ...models.quadrotor.flight_log import FlightLog
from .delays import in_band
from .findings import Finding
from .wiring import USUAL_LAG_S

FULL_COMMAND = 0.99
NOTABLE_SATURATION = 0.02
MOSTLY_IDLING = 0.5
NOTABLE_DROPOUTS = 0.05
FOLLOWING_BAND_HZ = (0.3, 4.0)
FOLLOWS, FOLLOWS_NOT = 0.7, 0.3  # correlations of a speed with its command


def impacts(log: FlightLog) -> list[Span]:
    """Blows and tumbles that interrupted or ended the flight."""
    return spans_where(violent(log.gyro, log.accel) & np.append(False, log.airborne[:-1]), log.time_s)


def unscored_flight(log: FlightLog) -> list[Span]:
    """Stretches of flight that a gap or a bad sample keeps out of fits and scores."""
    unbroken = measured_ticks(log) & intact(log.coming_motors)
    if np.isfinite(log.accel).any():
        unbroken &= log.usable
    return spans_where(log.airborne & ~unbroken, log.time_s)


def file_findings(recording: Recording) -> list[Finding]:
    """A part of a flight must not pass for the whole."""
    broken = (DAMAGED, CUT_SHORT, FAILS_CRC)
    return [Finding("broken_file", note) for note in recording.notes if note.startswith(broken)]


def interruptions(log: FlightLog) -> Iterator[Finding]:
    if spans := impacts(log):
        yield Finding(
            "impact",
            f"It hit something or tumbled {counted(len(spans), 'time')}, first at {spans[0].start_s:.1f} s. "
            "Each impact, and the second after it, is left out.",
            {"time_s": spans[0].start_s, "count": len(spans)},
        )
    if spans := unscored_flight(log):
        yield Finding(
            "gaps",
            f"Gaps or bad samples interrupt the flight {counted(len(spans), 'time')}. "
            "No fit or score crosses them; the report lists them.",
            {"time_s": spans[0].start_s, "count": len(spans)},
        )


def overlooked_flight(log: FlightLog, airborne_s: Sequence[Sequence[float]]) -> Iterator[Finding]:
    """When much of what the autopilot calls flight was flown on too little command to count."""
    by_autopilot = np.searchsorted(np.ravel(airborne_s), log.time_s) % 2 == 1
    idling = by_autopilot & ~motors_running(log.motors, log.idle_limit)
    if idling.sum() > MOSTLY_IDLING * by_autopilot.sum():
        yield Finding(
            "not_done",
            f"Not done: {idling.sum() / TICK_HZ:.0f} s of the {by_autopilot.sum() / TICK_HZ:.0f} s that its "
            f"autopilot calls flight are left out, as the motors are under {log.idle_limit:.0%} "
            "there, which counts as idling. If it hovers on so little, do not trust these results.",
        )


def motor_findings(recording: Recording, log: FlightLog) -> Iterator[Finding]:
    """From both motor signals, whichever one the flight is read by."""
    motors = recording.streams["motors"]
    command, speed = (
        timeline.latest(motors, name, log.time_s)[0] if name in motors else None
        for name in ("command", "speed")
    )
    if command is not None:
        shares = (command[log.airborne] > FULL_COMMAND).mean(axis=0)
        if shares.max() > NOTABLE_SATURATION:
            yield Finding(
                "saturation",
                f"The {MOTOR_ORDER[shares.argmax()]} motor was at full command for {shares.max():.0%} of the "
                "flight, with nothing left to steer with. Fly lighter or slower, or on a fresher battery.",
                {"rotor": MOTOR_ORDER[shares.argmax()], "share": float(shares.max())},
            )
    if speed is None:
        return
    # The importers have already blanked the readings that no flying rotor can give.
    read = np.abs(speed[log.airborne]) > 0
    lost = (~read[read.any(axis=1)]).mean(axis=0) if read.any() else np.zeros(4)
    following = np.ones(4)
    if command is not None:
        for rotor in range(4):
            pair = np.column_stack([low_pass(command[:, rotor], USUAL_LAG_S), speed[:, rotor]])
            asked, turned = in_band(pair, log.airborne, FOLLOWING_BAND_HZ).T
            following[rotor] = asked @ turned / (np.linalg.norm(asked) * np.linalg.norm(turned) + 1e-9)
    for rotor, name in enumerate(MOTOR_ORDER):
        if lost[rotor] > NOTABLE_DROPOUTS:
            fault = f"it has no sound reading for {lost[rotor]:.0%} of the flight"
        elif following[rotor] < FOLLOWS_NOT and np.median(np.delete(following, rotor)) > FOLLOWS:
            fault = "it does not follow its command, as the others do"
        else:
            continue
        yield Finding(
            "speed_sensor",
            f"The speed sensor of the {name} rotor (motor {rotor + 1}) is faulty: {fault}. "
            + ("Use --motors command, or mend it." if log.measured else "The commands were used instead."),
            {"rotor": name, "share": float(lost[rotor])},
        )
