"""All that looks wrong with a flight, its vehicle and its log, the gravest first."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...models.core.signals import Recording
from ...models.ensemble.coordinates import Coordinates
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ
from ...models.ensemble.estimates import Completion
from ...models.quadrotor.flight_log import FlightLog
from ...models.quadrotor.parameters import Dynamics
from .against_bench import bench_findings
from .balance import balance_findings
from .clocks import clock_findings
from .excitation import channel_likeness, excitation_findings, told_by
from .findings import SLOWEST_JUDGED_HZ, Finding
from .log_faults import file_findings, interruptions, motor_findings, overlooked_flight
from .physical_fit import stretches_of
from .wiring import wiring_findings

FEWEST_COMPARED_TICKS = 500  # after less unbroken flight, the intervals are too narrow to accuse a bench


def diagnose(
    recording: Recording,
    log: FlightLog,
    completion: Completion,
    members: Coordinates | None,
    outside_range: bool = False,
    source: Mapping[str, Any] | None = None,
) -> list[Finding]:
    """`members` are the flight's best ensemble, if it has one, and `source` is the importer's record."""
    found = list(wiring_findings(log))
    # Miswired, the parameters mean nothing and any rotor named would be the wrong one.
    if members is not None and not found:
        found += _about_the_vehicle(log, completion, members, outside_range)
    return [
        *overlooked_flight(log, (source or {}).get("airborne_s") or ()),
        *found,
        *motor_findings(recording, log),
        *clock_findings(recording, log, source or {}),
        *file_findings(recording),
        *interruptions(log),
    ]


def _about_the_vehicle(
    log: FlightLog, completion: Completion, members: Coordinates, outside_range: bool
) -> Iterator[Finding]:
    quick_log, dynamics = log.slowest_rate_hz >= SLOWEST_TRAINED_HZ, members.dynamics()
    if outside_range and quick_log:
        yield Finding(
            "outside_training_range",
            "This flight is outside the decoder's training range, so do not trust the parameters. "
            "Check the axes and the units.",
        )
    if not quick_log:
        yield Finding(
            "slow_log",
            f"Its motors or IMU are logged at {log.slowest_rate_hz:.0f} Hz, and the decoder needs 50 Hz, "
            "so do not trust its parameters, least of all the motor lag and the inertia."
            + " Nor can a fault in mid-flight, or a wrong motor order, be seen."
            * (log.slowest_rate_hz < SLOWEST_JUDGED_HZ),
            {"rate_hz": log.slowest_rate_hz},
        )
    yield from balance_findings(log, _rough_model(members, completion), completion.vehicle)
    combinations = completion.combinations(dynamics)
    if completion.vehicle and not outside_range:
        enough = quick_log and sum(len(each.ticks) for each in stretches_of([log])) >= FEWEST_COMPARED_TICKS
        told = told_by(channel_likeness(members, log), combinations) if enough else ()
        yield from bench_findings(completion, dynamics, told)
    if quick_log:
        yield from excitation_findings(combinations, log.measured)


def _rough_model(members: Coordinates, completion: Completion) -> Dynamics:
    """The ensemble's centre, on the vehicle file's thrust curve if it has one."""
    centre, vehicle = members.centre().dynamics(), completion.vehicle
    if vehicle is None or vehicle.thrust_linearity is None:
        return centre
    return centre.replace(thrust_linearity=vehicle.thrust_linearity)
