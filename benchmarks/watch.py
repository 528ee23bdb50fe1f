"""Replay logs or stored runs through the envelope watch, and list its alarms.

python benchmarks/watch.py LOG_OR_STORE...

Each quiet flight is then replayed with a rotor that needs more command, as one that has lost 20% does,
from each of several moments on. That keeps the flight's own noise, but not the fault's first jolt.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mirrorrig.ground import api
from mirrorrig.ground.api.stored.flight import Flight, Settings
from mirrorrig.logs.store import read_events
from mirrorrig.models.core.timeline import TICK_HZ
from mirrorrig.models.ensemble.members import MEMBERS
from mirrorrig.models.ensemble.watch import watch_flight
from mirrorrig.models.quadrotor.parameters import command_for_thrust, thrust_for_command

CHANGES = ("weak_rotor", "payload", "battery_sag", "wind", "push", "delay", "packet_loss")
FAULTS = 4


def rows_and_members(flight: Flight) -> tuple[np.ndarray, dict]:
    log, dynamics = flight.log, flight.decoded.over_time[0].dynamics()
    signals = np.where(log.usable[:, None], np.hstack([log.gyro, log.accel, log.motors]), np.nan)
    members = {
        tick / TICK_HZ: dynamics[index * MEMBERS : (index + 1) * MEMBERS]
        for index, tick in enumerate(flight.decoded.updates[0])
    }
    return np.column_stack([log.time_s, signals]), members


def noticed(rows: np.ndarray, members: dict, at_s: float, rotor: int) -> bool:
    known = {time_s: each for time_s, each in members.items() if at_s - 11 < time_s <= at_s}
    linearity = np.median(known[max(known)].thrust_linearity)
    rows = rows[(rows[:, 0] > at_s - 10) & (rows[:, 0] <= at_s + 1)].copy()
    after = rows[:, 0] > at_s
    rows[after, 7 + rotor] = command_for_thrust(
        thrust_for_command(rows[after, 7 + rotor], linearity) / 0.8, linearity
    )
    return any(alarm.time_s > at_s for alarm in watch_flight(rows, known)[0])


def flights(paths: list[str], scratch: str) -> Iterator[tuple]:
    for path in map(Path, paths):
        store = path if path.is_dir() else scratch
        try:
            live = [each["id"] for each in api.runs("kind:live", store=store)]
            for run in live if path.is_dir() else [api.import_log(path, store=store)["run"]]:
                flight = Settings(store).flight(run)
                events = [
                    each
                    for each in read_events(flight.settings.store.read(run, ["events"]))
                    if each["kind"] in CHANGES
                ]
                yield run, *rows_and_members(flight), events
        except api.InputError as error:
            print(f"{path.name}: skipped: {error}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        total_s, cpu_s, found = 0.0, 0.0, []
        for run, rows, members, events in flights(sys.argv[1:], scratch):
            began_s = time.process_time()
            alarms, watched_s = watch_flight(rows, members)
            total_s, cpu_s = total_s + watched_s, cpu_s + time.process_time() - began_s
            aloft_s = rows[np.isfinite(rows).all(axis=1), 0]
            quiet = not alarms and not events and watched_s > 3
            moments_s = np.linspace(aloft_s[0] + 4, aloft_s[-1] - 2, FAULTS) if quiet else ()
            hits = [noticed(rows, members, at_s, rotor) for rotor, at_s in enumerate(moments_s)]
            found += hits
            print(f"{run}: watched {watched_s:.0f} s; noticed {sum(hits)} of {len(hits)} added faults")
            for each in events:
                print(f"    {each['time_s']:.1f} s: event {each['kind']}")
            for alarm in alarms:
                print(f"    {alarm.time_s:.1f} s: ALARM {alarm.cause} (aloft until {aloft_s[-1]:.1f} s)")
        print(
            f"{total_s / 60:.1f} min, {100 * cpu_s / total_s:.2f} ms a block; {sum(found)} of {len(found)} "
            "added faults"
        )
