"""Keep a small store as the installed release writes it: `python make.py NAME`. Never remake an old one.

NAME.tar.xz gets the store, a zip export, a vehicle file of each platform, and the checksums of what Zarr's
own reader finds in the store. All of it comes from the simulator and the emulators.
"""

import hashlib
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import zarr

from mirrorrig import models
from mirrorrig.ground import api
from mirrorrig.logs.store import Store

COLUMNS = """
time = { column = "t", unit = "s" }
motor_order = "crazyflie"
gyro = { columns = ["gx", "gy", "gz"], unit = "rad/s" }
accel = { columns = ["ax", "ay", "az"], unit = "m/s^2" }
command = { columns = ["m1", "m2", "m3", "m4"], range = [0, 1] }
"""


def import_simulated():
    run = api.simulate("excitation", vehicle="crazyflie21", duration_s=2, store="scratch.zarr")["run"]
    imu, motors = map(Store("scratch.zarr").read(run).recording.streams.get, ("imu", "motors"))
    rows = np.column_stack([imu.time_s, imu["gyro"], imu["accel"], motors["command"]])[::5]
    np.savetxt("log.csv", rows, "%.2f", ",", header="t,gx,gy,gz,ax,ay,az,m1,m2,m3,m4", comments="")
    Path("columns.toml").write_text(COLUMNS)
    run = api.import_log("log.csv", columns="columns.toml")["run"]
    api.note(run, "Añadido después")
    api.export_run(run, out="export.zip")


def go_live(trial, kind, vehicle, ensemble, values):
    """`fly` makes every mirror, at a size that would not fit."""
    run = api.fly(trial, f"emulated:{kind}", yes=True, vehicle=vehicle, values=values, note="Kept")["run"]
    assert Store().attributes(run)["status"] == "complete"
    for each in Store().runs():
        if each["parent"] == run:
            shutil.rmtree(Path("runs.zarr", each["id"]))
    api.mirror(run, ensemble=ensemble, update_interval_s=2.0, horizon_s=0.3)


def checksums():
    sums = {}
    for path, node in zarr.open_group("runs.zarr", mode="r").members(max_depth=None):
        attributes = json.dumps(dict(node.attrs), sort_keys=True).encode()
        content = node[...].tobytes() if isinstance(node, zarr.Array) else attributes
        sums[path] = hashlib.sha256(content).hexdigest()[:16]
    return dict(sorted(sums.items()))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(target):
    bundled = Path(models.__file__).parent
    shutil.copy(bundled / "quadrotor/vehicles/crazyflie21.toml", "quadrotor.toml")
    import_simulated()
    if (bundled / "rover/vehicles").exists():
        shutil.copy(bundled / "rover/vehicles/rover.toml", "rover.toml")
        go_live("odometry", "rover", "rover.toml", "nominal", {"reference.duration_s": 6})
    ensemble = "nominal" if Path("rover.toml").exists() else "decoded"  # which takes as much room as a drive
    go_live("hover", "crazyflie", "quadrotor.toml", ensemble, {"reference.duration_s": 0.5, "height_m": 0.4})
    Path("checksums.json").write_text(json.dumps(checksums(), indent=0))
    with tarfile.open(target, "x:xz") as archive:
        for name in ("runs.zarr", "export.zip", "checksums.json", "quadrotor.toml", "rover.toml"):
            if Path(name).exists():
                archive.add(name, filter=anonymous)


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name(f"{sys.argv[1]}.tar.xz")
    os.environ.pop("MIRRORRIG_STORE", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(target)
