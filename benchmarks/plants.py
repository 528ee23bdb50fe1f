"""How fast each plant steps in lockstep: `python benchmarks/plants.py`.

A stand-in autopilot hovers through it on loopback, in the same thread. The plant's share is the CPU time in
its own calls, sockets included. The loop's figure is by the wall clock, with the stand-in's Python too.
"""

import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.models.rover.vehicle_file import load_rover
from mirrorrig.rig.plants.assembly import Assembly
from mirrorrig.rig.plants.copter import Copter
from mirrorrig.rig.plants.plant import Plant
from mirrorrig.rig.plants.rover import SkidRover
from stand_in_autopilots import LOOPBACK, ArduPilot, Px4Sitl

SIMULATED_S = 10.0


def copter() -> Copter:
    return Copter(load_vehicle("quad-1kg").parameters(), 0)


def measure(name: str, plant: Plant, autopilot_turn: Callable[[], None]) -> None:
    plant_s, began_s = 0.0, time.perf_counter()
    while plant.body.time_s < SIMULATED_S:
        before_s = time.thread_time()
        plant.poll()
        plant_s += time.thread_time() - before_s
        autopilot_turn()
    loop_s = time.perf_counter() - began_s
    print(
        f"{name:28} plant {SIMULATED_S / plant_s:5.1f}x   whole loop {SIMULATED_S / loop_s:5.1f}x real time"
    )


def px4(vision: bool) -> None:
    with Assembly(copter(), RealClock(), {}, vision=vision) as assembly:
        plant = assembly.px4_sitl(LOOPBACK, 0, 0, math.inf)
        measure(
            f"PX4, 250 Hz, {'vision' if vision else 'GPS'}", plant, Px4Sitl(assembly.addresses["port"]).hover
        )


def ardupilot(rover: bool, rate_hz: int) -> None:
    def turn() -> None:
        if autopilot.count % (rate_hz // 400):  # its loop runs at 400 Hz
            autopilot.receive_bytes()
        elif rover:
            autopilot.receive()
            autopilot.pulses_us = (1800 + autopilot.count % 7, 0, 1700, 0)
        else:
            autopilot.hover(autopilot.receive())
        autopilot.send()

    with Assembly(SkidRover(load_rover("rover"), 0) if rover else copter(), RealClock(), {}) as assembly:
        plant = assembly.ardupilot_sitl(LOOPBACK, 0, 0, math.inf)
        autopilot = ArduPilot(assembly.addresses["port"], rate_hz)
        autopilot.send()
        measure(f"ArduPilot {'rover' if rover else 'copter'}, {rate_hz} Hz", plant, turn)


if __name__ == "__main__":
    for with_vision in (False, True):
        px4(with_vision)
    for is_rover in (False, True):
        for frames_hz in (400, 1200):
            ardupilot(is_rover, frames_hz)
