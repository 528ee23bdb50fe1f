"""The policy on a companion, over DDS to the emulated 1 kg PX4: `python benchmarks/companion.py MODE`.

tracking   the lemniscate and the payload test under both inner loops, on the tests' clock
hand-back  the worst of each failure in the 2 m/s lemniscate and in the payload test, on the tests' clock
real       both trials, and each process frozen and killed, through `fly` on the real clock
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from dds_lockstep import FAILURES, DdsBench
from mirrorrig.ground.api.emulating import OWN_COMMAND
from mirrorrig.logs.store import Store
from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.emulators.airframe import Airframe
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.emulators.px4_dds import Px4DdsFirmware

AFTERMATH_S = 1.5
PAYLOAD = {"kind": "payload", "at_s": 5, "mass_kg": 0.1, "offset_m": [0.02, 0.01, 0.0]}
TRIALS = {
    "lemniscate, 1 m/s": {"reference": {"shape": "lemniscate", "duration_s": 15.5, "speed_m_s": 1.0}},
    "lemniscate, 2 m/s": {"reference": {"shape": "lemniscate", "duration_s": 15.5, "speed_m_s": 2.0}},
    "payload": {"reference": {"shape": "hover", "duration_s": 20}, "events": [PAYLOAD]},
}
MOMENTS = [("lemniscate, 2 m/s", 3.0), ("lemniscate, 2 m/s", 3.7), ("payload", 5.05)]  # as the load is added


def tilt_deg(airframe: Airframe) -> float:
    return float(np.degrees(np.arccos(1 - 2 * np.square(airframe.attitude[1:3]).sum())))


@contextlib.contextmanager
def in_trial(name: str, inner_loop: str = "learned") -> Iterator[DdsBench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(DdsBench(Path(folder, "runs.zarr"))) as bench,
    ):
        bench.start(TRIALS[name] | {"inner_loop": inner_loop})
        bench.fly_to("trial")
        yield bench


def tracking() -> None:
    print("| trial | inner loop | RMSE, m | motor commands a second | outcome |")
    for name in TRIALS:
        for inner_loop in ("learned", "stock"):
            with in_trial(name, inner_loop) as bench:
                errors = bench.errors_in_trial()
                rate_hz = bench.px4.motor_commands_taken / TRIALS[name]["reference"]["duration_s"]
                rmse_m = np.sqrt(np.mean(np.square(errors)))
                print(
                    f"| {name} | {inner_loop} | {rmse_m:.3f} | {rate_hz:.0f} | {bench.finish()['status']} |"
                )


def hand_back() -> None:
    print("| failure | PX4 flies after, ms | height lost by then, m | in 1.5 s | tilt, ° | touchdown, m/s |")
    for failure in FAILURES:
        rows = []
        for name, at_s in MOMENTS:
            with in_trial(name) as bench:
                bench.run(at_s)
                alive, plane = bench.fail(failure), bench.airframe
                began_s, height_m = bench.clock.now_s(), plane.position[2]
                assert bench.run(1.0, lambda: bench.px4.level != "motors", alive)
                row, seen = [1e3 * (bench.clock.now_s() - began_s), height_m - plane.position[2]], []
                while bench.clock.now_s() - began_s < AFTERMATH_S:
                    bench.tick(alive)
                    seen.append((height_m - plane.position[2], tilt_deg(plane)))
                assert bench.run(20.0, lambda: bench.airframe.landed, alive)
                rows.append([*row, *np.max(seen, axis=0), bench.touchdown()[0]])
        after_ms, by_then_m, lost_m, tilt, sink = np.max(rows, axis=0)
        print(
            f"| {failure} | {after_ms:.0f} | {by_then_m:.2f} | {lost_m:.2f} | {tilt:.0f} | {sink:.2f} |",
            flush=True,
        )


def descendant(pid: int, word: str) -> int:
    """Among the processes that this benchmark started."""
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            if Path(f"/proc/{child}/cmdline").read_text().count(word):
                return child
            if found := descendant(child, word):
                return found
    return 0


def fly(store: Path, words: list[str], victims: tuple[str, ...] = (), number: int = 0) -> str:
    """The emulator runs here, so that the truth can be read from it."""
    emulator = Emulator(Px4DdsFirmware, load_vehicle("quad-1kg"), RealClock())
    px4, plane = emulator.firmware, emulator.airframe
    options = [
        "--link",
        px4.uri,
        "--vehicle",
        "quad-1kg",
        "--store",
        store,
        "--yes",
        "--set-parameters",
        "--json",
    ]
    told = store.with_name("result.json")  # a pipe that nobody reads would fill
    with told.open("w") as out:
        flight = subprocess.Popen([*OWN_COMMAND, "fly", *words, *options], stdout=out, start_new_session=True)
    pids, seen = [], {}

    def watch() -> bool:
        if victims and px4.motor_commands_taken > 1500 and px4.level == "motors" and not pids:
            pids.extend(descendant(flight.pid, word) for word in victims)
            assert all(pids)
            for pid in pids:
                os.kill(pid, number)
            seen.update(at_s=time.monotonic(), height_m=plane.position[2])
        if pids and px4.level != "motors" and "after_s" not in seen:
            seen.update(after_s=time.monotonic() - seen["at_s"], lost_m=seen["height_m"] - plane.position[2])
            for pid in pids if number == signal.SIGSTOP else ():
                threading.Timer(1.0, os.kill, (pid, signal.SIGCONT)).start()
        if pids and not plane.landed:
            seen["sink"], seen["tilt"] = -plane.velocity[2], max(seen.get("tilt", 0), tilt_deg(plane))
        return flight.poll() is not None and not px4.armed

    with contextlib.closing(emulator):
        emulator.serve(watch)
    result = json.loads(told.read_text() or "{}")
    if "after_s" in seen:
        return (
            f"PX4 had the motors after {seen['after_s'] * 1e3:.0f} ms and {seen['lost_m']:.2f} m; "
            f"tilt {seen['tilt']:.0f}°, touchdown {seen['sink']:.2f} m/s"
        )
    if not result.get("run"):
        return "not flown"
    run = Store(store).read(result["run"]).attributes
    timing = {name: round(value, 5) for name, value in run["autopilot"]["timing"].items()}
    return (
        f"{result['status']} {run['reasons']}, RMSE {result['position_rmse_m']} m, "
        f"{run['link_report']['motor_loop']['achieved_hz']:.0f} Hz; before arming {timing}"
    )


def real() -> None:
    learned, loop, control = ["--set", "inner_loop=learned"], "dds_loop_process", "\0onboard\0"
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "runs.zarr")
        for words in (["hover"], ["lemniscate", *learned], ["payload", *learned]):
            print(f"{words[0]}: {fly(store, words)}", flush=True)
        for name, victims in {"motor loop": (loop,), "control": (control,), "both": (loop, control)}.items():
            for number in (signal.SIGSTOP, signal.SIGKILL):
                print(
                    f"{name}, {number.name}: {fly(store, ['lemniscate', *learned], victims, number)}",
                    flush=True,
                )


if __name__ == "__main__":
    {"tracking": tracking, "hand-back": hand_back, "real": real}[sys.argv[1]]()
