"""The ground station, in a pseudo-terminal: `python benchmarks/station.py start|runs|day [MINUTES]|endings`.

start    from the command to its first frame
runs     from the key to a list of 10,000 runs, and a search in them
day      flight after flight, each ended by the stop key: its delay to the wire, processor time and memory
endings  the control loop's lateness before and after the terminal freezes or closes
"""

import contextlib
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from wiretap import emulated, wiretap

from mirrorrig.ground import api
from mirrorrig.logs.store import Store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from terminals import ENTER, STOP, StationTerminal

SIZE = (160, 48)


def start(folder: Path) -> None:
    took_s = []
    for _ in range(10):
        began_s = time.monotonic()
        with contextlib.closing(StationTerminal(folder, SIZE)) as terminal:
            terminal.expect("emulated:ardupilot")
            took_s.append(time.monotonic() - began_s)
    print(f"first frame: median {np.median(took_s):.2f} s, worst of 10 {max(took_s):.2f} s")


def runs(folder: Path) -> None:
    store = folder / "runs.zarr"
    flown = store / api.fly("hover", "emulated:ardupilot", yes=True, store=store)["run"]
    metadata = json.loads((flown / "zarr.json").read_text())
    for run in [each for each in store.iterdir() if each.is_dir()]:
        shutil.rmtree(run)
    for number in range(10_000):  # a listing reads only these, so the streams are left out
        metadata["attributes"]["operator_note"] = f"battery-{number % 7}"
        (store / f"hover-{number:05}").mkdir()
        (store / f"hover-{number:05}" / "zarr.json").write_text(json.dumps(metadata))
    with contextlib.closing(StationTerminal(folder, SIZE)) as terminal:
        terminal.expect("emulated:ardupilot")
        for doing, keys, shown in [
            ("listed", "5", "10000 of 10000"),
            ("", "/", ""),
            ("searched", "y-3", "1429 of"),
        ]:
            began_s = time.monotonic()
            terminal.press(keys, shown)
            print(f"{doing} in {time.monotonic() - began_s:.2f} s" * bool(doing), end="\n" * bool(doing))
            time.sleep(0.3)
    began_s = time.monotonic()
    print(f"api.runs: {len(api.runs(store=store))} in {time.monotonic() - began_s:.2f} s")


def processor_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextlib.contextmanager
def ready(folder: Path, stops_s: list[float]) -> Iterator[StationTerminal]:
    """An emulated ArduCopter that has hovered, with a lemniscate to fly, at 160 by 48."""
    with emulated("ardupilot") as direct, wiretap(direct, stops_s) as uri:
        (folder / "lab.toml").write_text(f'[vehicles.bee]\nlink = "{uri}"\nvehicle = "quad-1kg"')
        places = {"lab": folder / "lab.toml", "store": folder / "runs.zarr"}
        api.fly("hover", "bee", yes=True, set_parameters=True, **places)
        (folder / "low.toml").write_text(
            'height_m = 0.5\nreference = {shape = "lemniscate", duration_s = 60}'
        )
        with contextlib.closing(StationTerminal(folder, SIZE)) as terminal:
            terminal.expect("bee")
            for keys, shown in [(ENTER, "Checks"), ("3", "bundled"), (ENTER, "0/1"), ("2", "READY")]:
                terminal.press(keys, shown)
            yield terminal


def take_off(terminal: StationTerminal, until: str) -> None:
    terminal.press("a", "All checks pass")
    terminal.press("y", until)


def day(folder: Path, minutes: str = "30") -> None:
    stops_s, delays_ms, shares, memory_mb, rng = [], [], [], [], random.Random(0)
    with ready(folder, stops_s) as terminal:
        pid, began_s = terminal.process.pid, time.monotonic()
        while time.monotonic() - began_s < 60 * float(minutes):
            if len(delays_ms) == len(shares) * 30:  # now and then a whole flight, with full plots
                take_off(terminal, "TRIAL")
                time.sleep(15)
                used_s = processor_s(pid)
                time.sleep(20)
                shares.append((processor_s(pid) - used_s) / 20)
            else:
                take_off(terminal, "TAKING OFF")
            time.sleep(rng.uniform(1.0, 2.0))
            stops_s.clear()
            pressed_s = time.monotonic()
            terminal.type(STOP)
            time.sleep(1.0)
            delays_ms.append(1000 * (min(stops_s) - pressed_s))
            for keys, shown in [("5", "Search"), (ENTER, "REPLAY"), ("2", "READY")]:
                terminal.press(keys, shown)
            memory_mb.append(resident_mb(pid))
            print(f"{delays_ms[-1]:.1f} ms, {memory_mb[-1]:.0f} MB, {shares[-1]:.0%}", file=sys.stderr)
    p50, p99, worst = np.percentile(delays_ms, [50, 99, 100])
    print(f"stop key to wire, of {len(delays_ms)}: median {p50:.1f} ms, p99 {p99:.1f}, worst {worst:.1f}")
    print(f"processor in flight: mean {np.mean(shares):.0%} of a core, worst {max(shares):.0%}")
    print(
        "resident MB, by sixth of the session:",
        *(f"{each.max():.0f}" for each in np.array_split(np.array(memory_mb), 6)),
    )


def endings(folder: Path) -> None:
    for end in (StationTerminal.freeze, StationTerminal.hang_up):
        (place := folder / end.__name__).mkdir()
        store = Store(place / "runs.zarr")
        with ready(place, []) as terminal:
            take_off(terminal, "TRIAL")
            time.sleep(5)
            ended_s = time.monotonic()
            end(terminal)
            while (newest := store.runs()[-1])["status"] == "recording":
                time.sleep(1)
        streams, ended_s = store.read(newest["id"]).recording.streams, ended_s - newest["clock_start_s"]
        landing = next(
            each for each in streams["events"].attributes["entries"] if each.get("state") == "landing"
        )
        since_s, late_ms = streams["health"].time_s - ended_s, 1000 * streams["health"]["lateness"]
        before, after = (late_ms[(since_s > start) & (since_s < start + 4)] for start in (-4, 0))
        print(
            f"{end.__name__}: landing began after {landing['time_s'] - ended_s:.2f} s; lateness p99 "
            f"{np.percentile(before, 99):.2f} ms before, "
            f"{np.percentile(after, 99):.2f} after (worst {after.max():.2f})"
        )


with tempfile.TemporaryDirectory() as scratch:
    {"start": start, "runs": runs, "day": day, "endings": endings}[sys.argv[1]](Path(scratch), *sys.argv[2:])
