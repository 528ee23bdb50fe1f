"""Time and peak memory of importing logs, and of writing, reading and listing a store.

    python benchmarks/importing.py [LOG ...] [--minutes 60] [--kinds ulg bin ...]

Each log is imported in a new process. Besides those named, synthetic 500 Hz logs are made in a temporary
folder: a tenth of the given length and the whole, to show that time grows in proportion. Autopilot logs are
made at 100 Hz and, like the named ones, are also read by their parsing library, for the same messages. Those
times are CPU seconds, the least of three interleaved runs.
"""

import argparse
import multiprocessing
import resource
import struct
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import autopilot_logs
from mirrorrig.ground import api
from mirrorrig.logs.importers import dataflash_log, read_log, tlog_log, ulog_log
from mirrorrig.logs.store import Store
from mirrorrig.models.core.signals import Recording, Signal, Stream

RATE_HZ = 500
AUTOPILOT_SUFFIXES = (".ulg", ".bin", ".log", ".tlog")
LISTED_RUNS = 10_000
ATTRIBUTES = {"kind": "mirror", "parent": None, "platform": "quadrotor", "vehicle_id": "", "emulated": True}
IDSIA_HEADER = "t,x,y,z,qx,qy,qz,qw,vx,vy,vz,wx,wy,wz,m1_rads,m2_rads,m3_rads,m4_rads,ax_body,ay_body,az_body"
USD_VARIABLES = [
    *(f"stateEstimate.{name}(f)" for name in ("x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz")),
    *(f"gyro.{axis}(f)" for axis in "xyz"),
    *(f"rpm.m{motor}(f)" for motor in "1234"),
    *(f"acc.{axis}(f)" for axis in "xyz"),
    *(f"motor.m{motor}(f)" for motor in "1234"),
]


def hovering_minute() -> np.ndarray:
    """A minute of noisy hover, in the IDSIA columns after the time."""
    means = [0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1700, 1700, 1700, 1700, 0, 0, 9.81]
    return means + np.random.default_rng(0).normal(0, 1e-3, (60 * RATE_HZ, len(means)))


def write_csv(path: Path, minutes: int) -> None:
    rows = [",".join(f"{value:.9g}" for value in row) for row in hovering_minute().tolist()]
    with path.open("w") as file:
        file.write(IDSIA_HEADER + "\n")
        file.writelines(
            f"{index / RATE_HZ},{rows[index % len(rows)]}\n" for index in range(minutes * len(rows))
        )


def write_usd(path: Path, minutes: int) -> None:
    records = np.zeros(
        60 * RATE_HZ, [("event", "<H"), ("time_us", "<Q"), ("values", "<f", len(USD_VARIABLES))]
    )
    records["event"] = 0xFFFF
    records["values"] = np.pad(hovering_minute(), ((0, 0), (0, 4)), constant_values=40_000)
    content = bytearray(b"\xbc" + struct.pack("<HHH", 2, 1, 0xFFFF) + b"fixedFrequency\0")
    content += struct.pack("<H", len(USD_VARIABLES)) + "".join(f"{name}\0" for name in USD_VARIABLES).encode()
    for minute in range(minutes):
        records["time_us"] = (1 + minute * len(records) + np.arange(len(records))) * (1_000_000 // RATE_HZ)
        content += records.tobytes()
    path.write_bytes(content + struct.pack("<I", zlib.crc32(content)))


def write_autopilot_log(path: Path, minutes: int) -> None:
    flight = autopilot_logs.made_up_flight(60 * minutes)
    pulses = autopilot_logs.on_pins(1000 + 1000 * flight.command, (1, 4, 2, 3))
    if path.suffix == ".ulg":
        content = autopilot_logs.ulog(
            flight, {}, ("actuator_outputs", 0, "float[8] output", flight.time_us, pulses)
        )
    elif path.suffix == ".tlog":
        content = autopilot_logs.tlog(flight, {}, pulses)
    else:
        content = autopilot_logs.dataflash(flight, {"FRAME": 1}, pulses, as_text=path.suffix == ".log")
    path.write_bytes(content)


def read_by_library(path: Path) -> None:
    from pymavlink import mavutil
    from pyulog import ULog

    if path.suffix == ".ulg":
        ULog(str(path), list(ulog_log.TOPICS))
    else:
        reader = mavutil.mavlink_connection(str(path))
        wanted = list(tlog_log.MESSAGES if path.suffix == ".tlog" else dataflash_log.MESSAGES)
        while reader.recv_match(type=wanted) is not None:
            pass


def measure_against_library(path: Path) -> str:
    def import_anew() -> None:
        with tempfile.TemporaryDirectory() as store:
            api.import_log(path, store=store)

    jobs = (lambda: read_log(path), import_anew, lambda: read_by_library(path))
    times_s = [[seconds(job, time.process_time) for job in jobs] for _ in range(3)]
    read_s, stored_s, library_s = np.min(times_s, axis=0)
    return (
        f"    library {library_s:.3f} s; read {read_s:.3f} s, {read_s / library_s:.2f}×; "
        f"read and stored {stored_s:.3f} s, {stored_s / library_s:.2f}×"
    )


def measure(path: Path) -> None:
    print(in_new_process(measure_import, path))
    if path.suffix.lower() in AUTOPILOT_SUFFIXES:
        print(in_new_process(measure_against_library, path))


def seconds(job: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    job()
    return clock() - start


def measure_import(path: Path) -> str:
    import_s = seconds(lambda: read_log(path))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # Linux counts kB
    return (
        f"{path.name:32} {path.stat().st_size / 1e6:7.1f} MB {import_s:8.3f} s {peak_mb:6.0f} MB at the peak"
    )


def in_new_process(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def measure_store(folder: Path) -> None:
    signal = Signal(np.random.default_rng(0).random((100, 50, 3)), "m", ("time", "lead", "xyz"))
    stream = Stream(np.arange(100.0), {f"signal{index}": signal for index in range(9)})
    recording = Recording({f"stream{index}": stream for index in range(10)})
    store = Store(folder / "runs.zarr")
    print(f"write a run of 100 arrays  {seconds(lambda: store.write('run', ATTRIBUTES, recording)):.3f} s")
    print(f"read it                    {seconds(lambda: store.read('run')):.3f} s")
    metadata = (store.path / "run" / "zarr.json").read_bytes()
    for index in range(1, LISTED_RUNS):
        (store.path / f"run{index}").mkdir()
        (store.path / f"run{index}" / "zarr.json").write_bytes(metadata)
    print(f"list {LISTED_RUNS} runs            {seconds(store.runs):.3f} s")
    print(f"write beside them          {seconds(lambda: store.write('last', ATTRIBUTES, recording)):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--kinds", nargs="*", default=["usd", "csv", "ulg", "bin", "log", "tlog"])
    options = parser.parse_args()
    for path in options.logs:
        measure(path)
    with tempfile.TemporaryDirectory() as folder:
        for kind in options.kinds:
            write = {"usd": write_usd, "csv": write_csv}.get(kind, write_autopilot_log)
            for minutes in (max(options.minutes // 10, 1), options.minutes):
                path = Path(folder) / f"{minutes}-minutes.{kind}"
                in_new_process(write, path, minutes)
                measure(path)
                path.unlink()
        measure_store(Path(folder))


if __name__ == "__main__":
    main()
