"""Live flights against the emulators, in real time: `python benchmarks/live.py tracking|stop|kill`.

tracking  the lemniscate's RMSE and the loop's lateness, with recording and decoding on
stop      from a stop request at the ground station to its packet on the wire
kill      what kill -9 of the control process loses, at 50 random moments
"""

import contextlib
import os
import random
import select
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xarray

from mirrorrig.ground import api
from mirrorrig.ground.api.emulating import emulator_process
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


@contextlib.contextmanager
def emulated(kind: str, vehicle: object = None) -> Iterator[str]:
    with emulator_process(kind, str(vehicle or KINDS[kind].usual_vehicle), None, 0) as uri:
        yield uri()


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


def is_stop(datagram: bytes) -> bool:
    """A Crazyflie's emergency stop, or a MAVLink 2 COMMAND_LONG that terminates or disarms by force."""
    if datagram[0] != 0xFD:
        return datagram[0] & 0xF3 == 0x91 and datagram[1:2] == b"\x03"
    command = int.from_bytes(datagram[38:40], "little")
    return datagram[7] == 76 and (command == 185 or (command == 400 and datagram[10:14] == bytes(4)))


@contextlib.contextmanager
def wiretap(uri: str, stops_s: list[float]) -> Iterator[str]:
    start, _, port = uri.rpartition(":")
    vehicle, done = ("127.0.0.1", int(port)), threading.Event()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as tap:
        tap.bind(("127.0.0.1", 0))

        def relay() -> None:
            link = None
            while not done.is_set():
                if select.select([tap], [], [], 0.1)[0]:
                    datagram, sender = tap.recvfrom(4096)
                    if sender != vehicle:
                        link = sender
                        stops_s.extend([time.monotonic()] * is_stop(datagram))
                    tap.sendto(datagram, link or vehicle if sender == vehicle else vehicle)

        thread = threading.Thread(target=relay)
        thread.start()
        try:
            yield f"{start}:{tap.getsockname()[1]}"
        finally:
            done.set()
            thread.join()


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
