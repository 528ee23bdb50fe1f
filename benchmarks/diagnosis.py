"""Weak rotors and loads, in simulation: `python benchmarks/diagnosis.py [SEED [ROUNDS]]`.

Each round flies new vehicles for 20 s on every reference under every controller, healthy and with each fault.
No controller is told of a fault, and the diagnosis gets no vehicle file. Healthy rotors differ by ±2%, and
the centre of mass is off by up to 1% of the lever arm. Flights that stray 2 m are counted and left out.
"""

import dataclasses
import itertools
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mirrorrig.calibration.flight.diagnosis import diagnose
from mirrorrig.calibration.flight.findings import Finding
from mirrorrig.calibration.flight.refinement import refine_vehicle
from mirrorrig.models.core import references
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.signals import GRAVITY_M_S2, MOTOR_ORDER, Recording
from mirrorrig.models.ensemble.decoding import DecodedFlight, load_decoder
from mirrorrig.models.ensemble.estimates import Completion
from mirrorrig.models.networks.network import load_policy
from mirrorrig.models.quadrotor.disturbances import with_payload, with_weak_rotor
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.flight_log import flight_log
from mirrorrig.models.quadrotor.parameters import Parameters
from mirrorrig.models.quadrotor.population import STANDARD, draw_air, draw_sensors, draw_vehicles
from mirrorrig.models.quadrotor.simulator import Change, simulate
from mirrorrig.models.training.scenes import shadow_scene

DURATION_S, VEHICLES, LOST_M = 20.0, 4, 2.0
CONTROLLERS = ("K_θ", "policy", "PID")
FAULTS = ("healthy", "weak from the start", "weak from mid-flight", "payload")
DECODER, POLICY, LOST = load_decoder(), load_policy(), Counter()


class Case(NamedTuple):
    fault: str
    controller: str
    shape: str
    rotor: str
    time_s: float
    recording: Recording


def healthy_setup(controller: str, rng: np.random.Generator) -> tuple[Parameters, Setup]:
    """The PID's vehicles come from the broad prior, with curved thrust, airspeed moments and some wind."""
    scene = shadow_scene(VEHICLES, DURATION_S, rng)
    drawn = scene.vehicles if controller == "PID" else draw_vehicles(STANDARD, VEHICLES, rng)
    moment = (drawn.mass * GRAVITY_M_S2 * drawn.arm_length / np.sqrt(2))[:, None] * (1, 1, 0)
    vehicles = drawn.replace(
        effectiveness=rng.uniform(0.98, 1.02, (VEHICLES, 4)),
        external_torque=moment * rng.uniform(-0.01, 0.01, (VEHICLES, 3)),
    )
    dynamics = vehicles.dynamics()
    if controller == "PID":
        belief = scene.setup.belief.trimmed(dynamics.hover_commands())
        return vehicles, dataclasses.replace(scene.setup, dynamics=dynamics, belief=belief)
    sensors, air = draw_sensors(VEHICLES, rng), draw_air(dynamics, rng)
    return vehicles, Setup(dynamics, belief=dynamics, sensors=sensors, air=air)


def cases(seed: int, rounds: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for _, controller, shape, fault in itertools.product(
        range(rounds), CONTROLLERS, references.SHAPES, FAULTS
    ):
        vehicles, setup = healthy_setup(controller, rng)
        rotors, time_s = rng.integers(0, 4, VEHICLES), rng.uniform(4, DURATION_S - 4)
        offsets = rng.uniform(-0.4, 0.4, (VEHICLES, 3)) * rng.integers(0, 2, (VEHICLES, 1))
        faulty = (
            with_payload(vehicles, 0.1 * vehicles.mass, offsets * vehicles.arm_length[:, None])
            if fault == "payload"
            else with_weak_rotor(vehicles, rotors, 0.1 * (fault != "healthy"))
        )
        path = references.by_name(shape, DURATION_S, rng.uniform(1, 2.5))
        flights = simulate(
            setup,
            path,
            policy=POLICY if controller == "policy" else None,
            changes=[Change(0.0 if fault == "weak from the start" else time_s, faulty.dynamics())],
            log_rate_hz=int(rng.choice([50, 100, 500])),
            seed=int(rng.integers(2**31)),
        )
        wanted = path.position[np.round(flights.time_s * references.REFERENCE_RATE_HZ).astype(int)]
        for index, strayed in enumerate(np.abs(flights["position"] - wanted).max(axis=(1, 2))):
            if strayed < LOST_M:
                rotor = MOTOR_ORDER[rotors[index]]
                yield Case(fault, controller, shape, rotor, time_s, flights.recording(index, path))
            else:
                LOST[fault] += 1


def findings_of(recording: Recording) -> list[Finding]:
    """As `analyze` finds them. A flight that cannot be decoded has none, and so counts as a miss."""
    log = flight_log(recording, "command")
    try:
        decoded, outside_range = DecodedFlight(DECODER, *DECODER.watch(log), seed=0).at_end
        members = refine_vehicle(decoded, [log])
    except InputError:
        return []
    return diagnose(recording, log, Completion(None, None, 0), members, outside_range)


def judged(case: Case, findings: list[Finding]) -> tuple[bool, float]:
    """Whether just the right fault was raised, and how far off its date was."""
    raised = [each for each in findings if each.kind in ("weak_rotor", "load_change")]
    dates_s = [each.details["time_s"] for each in raised if each.details["time_s"] is not None]
    off_s = abs(dates_s[0] - case.time_s) if dates_s and case.fault in FAULTS[2:] else np.nan
    if case.fault == "payload":
        return [each.kind for each in raised] == ["load_change"] and off_s < 1, off_s
    named = {each.details.get("rotor") for each in raised}
    return named == (set() if case.fault == "healthy" else {case.rotor}), off_s


if __name__ == "__main__":
    seed, rounds = (int(each) for each in [*sys.argv[1:], *("2027", "5")[len(sys.argv[1:]) :]])
    results, other_kinds = defaultdict(list), Counter()
    for case in cases(seed, rounds):
        findings = findings_of(case.recording)
        results[case.fault].append((case.controller, *judged(case, findings)))
        other_kinds.update({each.kind for each in findings} if case.fault == "healthy" else ())
    print("| | Flights | Right |", " | ".join(CONTROLLERS), "| Date's error: median, worst | Strayed |")
    for fault, rows in results.items():
        controllers, right, off_s = map(np.array, zip(*rows, strict=True))
        shares = [right.mean(), *(right[controllers == each].mean() for each in CONTROLLERS)]
        dated = off_s[right & np.isfinite(off_s)]
        dates = f"{np.median(dated):.2f} s, {dated.max():.2f} s" if len(dated) else ""
        print(
            f"| {fault} | {len(rows)} |",
            " | ".join(f"{each:.1%}" for each in shares),
            f"| {dates} | {LOST[fault]} |",
        )
    print("Findings on healthy flights:", dict(other_kinds))
