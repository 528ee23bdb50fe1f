"""Long flights, many logs and a second core: `python benchmarks/season.py [hour] [logs] [cores]`."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import COMMAND, measure

LOGS = 200
FLYING = """
import time, numpy as np
from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.networks.network import load_policy
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import STANDARD, draw_vehicles
from mirrorrig.models.quadrotor.simulator import simulate

setup = Setup(draw_vehicles(STANDARD, 4096, np.random.default_rng(0)).dynamics())
for seconds, flown in [(20, {}), (2, {"policy": load_policy(), "latent": np.zeros((4096, 8))})]:
    took_s = []
    for _ in range(4):
        started_s = time.perf_counter()
        simulate(setup, lemniscate(2.0, seconds), channels=["position"], log_rate_hz=1, **flown)
        took_s.append(time.perf_counter() - started_s)
    print(min(took_s))
"""


def hour(folder: Path) -> None:
    print("| Flight at 500 Hz | `analyze`, s | Peak, MB | Report, MB |\n|---|---|---|---|")
    for minutes in (6, 60):
        (here := folder / str(minutes)).mkdir()
        measure([COMMAND, "simulate", "--inner-loop", "k-theta", "--duration", str(60 * minutes)], here)
        took = measure([COMMAND, "analyze", "simulated", "--json"], here)
        report_mb = Path(json.loads(took.printed)["report"]).stat().st_size / 1e6
        print(f"| {minutes} min | {took.seconds:.1f} | {took.peak_mb:.0f} | {report_mb:.1f} |", flush=True)


def workers_of(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(each) for each in children if b"LokyProcess" in Path(f"/proc/{each}/cmdline").read_bytes()]


def logs(folder: Path) -> None:
    """One of them is broken, and a worker is killed a third of the way through."""
    from inputs import write_flight

    (season := folder / "season").mkdir()
    for number in range(LOGS - 1):
        write_flight(season / f"flight-{number:03}.csv", 10, seed=number)
    (season / "flight-100-broken.ulg").write_bytes(os.urandom(5000))
    started_s, killed = time.perf_counter(), False
    words = [COMMAND, "analyze", season, "--store", folder / "runs.zarr", "--json"]
    with (folder / "told.json").open("w+") as told:
        with subprocess.Popen(words, stdout=told, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                if "30%" in line and not killed:
                    os.kill(workers_of(process.pid)[0], signal.SIGKILL)
                    killed = True
        told.seek(0)
        result = json.load(told)
    reports = sum(Path(each["report"]).is_file() for each in result["analyzed"])
    skipped = [each["file"] for each in result["skipped"]]
    print(
        f"{LOGS} logs of 10 s in {time.perf_counter() - started_s:.0f} s, status {process.returncode}: ",
        end="",
    )
    print(f"{reports} reports, skipped {skipped}, a worker killed: {killed}", flush=True)


def cores(folder: Path) -> None:
    one, two = (measure([sys.executable, "-c", FLYING], folder, {"MIRRORRIG_CORES": each}) for each in "12")
    for name, alone_s, both_s in zip(
        ("K_θ", "the policy"), one.printed.split(), two.printed.split(), strict=True
    ):
        print(f"4096 vehicles under {name}: the second core gains {float(alone_s) / float(both_s):.2f}×")


for part in (hour, cores, logs):  # the last loads libraries, which would count towards a child's peak
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
