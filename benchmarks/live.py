"""Live flights against the emulators, in real time: `python benchmarks/live.py tracking|stop|kill`.

tracking  the lemniscate's RMSE and the loop's lateness, with recording and decoding on
stop      from a stop request at the ground station to its packet on the wire
kill      what kill -9 of the control process loses, at 50 random moments
"""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xarray
from wiretap import emulated, wiretap

from mirrorrig.ground import api
from mirrorrig.logs.store import Store, read_events
from mirrorrig.models.quadrotor.vehicle_file import BUNDLED, load_vehicle
from mirrorrig.rig.emulators.kinds import KINDS

LONG_HOVER = {"reference.duration_s": 60}


class Saboteur(api.Operator):
    """Does something to the control process, a while after the go-ahead."""

    def __init__(self, after_s: float, act: Callable) -> None:
        self._after_s, self._act, self.acted_s = after_s, act, 0.0

    def take_controls(self, controls: object) -> Callable[[], None]:
        def act() -> None:
            self.acted_s = time.monotonic()
            self._act(controls)

        timer = threading.Timer(self._after_s, act)
        timer.start()
        return timer.join


def tracking(folder: Path) -> None:
    print(
        "| link | RMSE, m | 20% heavier than its file | lateness p50, ms | p99 | worst | decodes a second |"
    )
    for kind, each in KINDS.items():
        store, mass_kg = folder / kind, load_vehicle(each.usual_vehicle).mass_kg
        same = api.fly("lemniscate", f"emulated:{kind}", yes=True, store=store)
        heavier = folder / "heavier.toml"
        text = (BUNDLED / f"{each.usual_vehicle}.toml").read_text()
        heavier.write_text(text.replace(f"mass_kg = {mass_kg}", f"mass_kg = {1.2 * mass_kg}"))
        with emulated(kind, heavier) as uri:
            options = {
                "yes": True,
                "set_parameters": True,
                "vehicle": each.usual_vehicle,
                "store": folder / f"{kind}-heavier",
            }
            api.fly("hover", uri, **options)
            other = api.fly("lemniscate", uri, **options)
        assert same["status"] == other["status"] == "complete"
        run = Store(store).read(same["run"])
        taking_off_s = next(
            event["time_s"] for event in read_events(run) if event.get("state") == "taking off"
        )
        health, advice = (run.recording.streams[name] for name in ("health", "advice"))
        late_ms = np.percentile(1000 * health["lateness"][health.time_s > taking_off_s], [50, 99, 100])
        figures = [
            f"{same['position_rmse_m']:.3f}",
            f"{other['position_rmse_m']:.3f}",
            *(f"{ms:.2f}" for ms in late_ms),
        ]
        print(
            f"| {kind} | {' | '.join(figures)} | {(len(advice.time_s) - 1) / np.ptp(advice.time_s):.1f} |",
            flush=True,
        )


def stop(folder: Path) -> None:
    rng = random.Random(0)
    for kind in KINDS:
        delays_ms = []
        for _ in range(6):
            stops_s, saboteur = [], Saboteur(rng.uniform(3.5, 4.5), lambda controls: controls.send("stop"))
            with emulated(kind) as uri, wiretap(uri, stops_s) as tapped:
                api.fly(
                    "hover",
                    tapped,
                    yes=True,
                    set_parameters=True,
                    values=LONG_HOVER,
                    store=folder / "runs",
                    operator=saboteur,
                )
            delays_ms.append(1000 * (min(stops_s) - saboteur.acted_s))
        print(
            f"{kind}: median {np.median(delays_ms):.1f} ms, worst of {len(delays_ms)} "
            f"{max(delays_ms):.1f} ms",
            flush=True,
        )


def kill(folder: Path) -> None:
    def once(seed: int) -> tuple[str, float]:
        saboteur = Saboteur(
            random.Random(seed).uniform(0.3, 6.0),
            lambda station: os.kill(station.process.pid, signal.SIGKILL),
        )
        store = Store(folder / str(seed))
        flown = api.fly(
            "hover",
            f"emulated:{list(KINDS)[seed % 3]}",
            yes=True,
            values=LONG_HOVER,
            store=store.path,
            operator=saboteur,
        )
        described = store.attributes(flown["run"])
        times_s = xarray.open_datatree(store.path, engine="zarr", consolidated=False)[flown["run"]][
            "imu"
        ].time.values
        return described["status"], saboteur.acted_s - described["clock_start_s"] - times_s[-1]

    with ThreadPoolExecutor(2) as pool:
        statuses, lost_s = zip(*pool.map(once, range(50)), strict=True)
    print(
        f"{statuses.count('interrupted')} of 50 open and read interrupted; lost: "
        f"median {np.median(lost_s):.2f} s, worst {max(lost_s):.2f} s"
    )


with tempfile.TemporaryDirectory() as scratch:
    {"tracking": tracking, "stop": stop, "kill": kill}[sys.argv[1]](Path(scratch))
