"""The exported C: `python benchmarks/firmware.py PART [LOG...]`.

match     against ONNX Runtime, over 60 s of each simulated Crazyflie, and over any real logs that are given
cortex    flash, RAM, stack and cycles on an emulated Cortex-M4F, through a 60 s flight
tracking  the lemniscate and the payload test on the emulator, by the C and by the ONNX files
fallback  an overrun at six moments of a fast lemniscate
"""

import contextlib
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from bench import Bench
from lockstep import Lockstep
from mirrorrig.ground import api
from mirrorrig.ground.api.stored.flight import Settings
from mirrorrig.ground.api.stored.tracking import tracking_error
from mirrorrig.models.networks.network import load_policy
from mirrorrig.onboard.firmware import trying
from mirrorrig.onboard.firmware.program import program_for
from mirrorrig.rig.emulators.crazyflie_compiled import load_on_board
from mirrorrig.rig.trials.trial import load_trial

VEHICLES = ("crazyflie21-brushless", "crazyflie21")
SEEDS = range(3)


def real_flight(path: str) -> trying.Flight:
    """Each sample is held for five steps. The commands are what the vehicle then did."""
    store = folder / "runs.zarr"
    log = Settings(store).flight(api.import_log(path, vehicle=VEHICLES[0], store=store)["run"]).log
    held = np.flatnonzero(log.usable).repeat(5)
    gyro, accel, ones = log.gyro[held], log.accel[held], np.ones((len(held), 1))
    flight = {
        "gyro": gyro,
        "accel": accel,
        "thrust_command": accel[:, 2:],
        "rate_command": np.roll(gyro, -25, 0),
    }
    flight |= {"motor_command": log.motors[held], "airborne": ones, "motors_measured": log.measured * ones}
    return {name: rows.astype(np.float32) for name, rows in flight.items()}


def match() -> None:
    flights = {vehicle: trying.simulated_flight(policy, 60, vehicle) for vehicle in VEHICLES}
    for name, flight in (flights | {Path(path).name: real_flight(path) for path in sys.argv[2:]}).items():
        print(name, f"{len(flight['gyro']) / 500:.0f} s", trying.largest_differences(folder, policy, flight))


def cortex() -> None:
    needs, mean = trying.counted_needs(
        folder, trying.simulated_flight(policy, 60), program_for(policy).frame_steps, 12
    )
    print(needs, f"mean {mean:.0f}")


@contextlib.contextmanager
def started(flown_by: object, vehicle: str, trial: str, seed: int, **values: float):  # noqa: ANN201
    with tempfile.TemporaryDirectory() as scratch, mock.patch("bench.Lockstep", partial(Lockstep, seed=seed)):
        rig = Bench("crazyflie", Path(scratch) / "s", vehicle, policy=flown_by)
        with contextlib.closing(rig):
            rig.start(
                load_trial(trial).with_values({"inner_loop": "learned"} | values).model_dump(mode="json")
            )
            yield rig


def tracking() -> None:
    for vehicle, trial in [(each, trial) for trial in ("lemniscate", "payload") for each in VEHICLES]:
        errors = np.zeros((2, len(SEEDS)))
        for row, seed in np.ndindex(errors.shape):
            with started((policy, load_on_board(folder))[row], vehicle, trial, seed) as rig:
                assert rig.finish()["status"] == "complete"
                errors[row, seed] = tracking_error(rig.store.read(rig.run_id))["position_rmse_m"]
        print(
            vehicle,
            trial,
            "ONNX",
            errors[0].round(4),
            "C",
            errors[1].round(4),
            (errors[1] / errors[0]).round(3),
        )


def fallback() -> None:
    for vehicle, after_s in [(each, after_s) for each in VEHICLES for after_s in np.linspace(3, 7, 6)]:
        with started(load_on_board(folder), vehicle, "lemniscate", 0, **{"reference.speed_m_s": 1.5}) as rig:
            rig.fly_to("trial")
            rig.run(after_s)
            rig.emulator.firmware.parameters["mirrorrig.limitUs"], at = 0, len(rig.trace)
            rig.fly_to("holding")
            seen_s = rig.trace[-1][0] - rig.trace[at - 1][0]
            rig.fly_to("landing")
            heights = np.array(rig.trace[at:])[:, 1]
            reasons = rig.finish()["reasons"]
            print(vehicle, f"seen in {seen_s:.2f} s, sank {heights[0] - heights.min():.3f} m", reasons)


with tempfile.TemporaryDirectory() as exported:
    folder, policy = Path(exported), load_policy()
    api.export_firmware(folder)
    {"match": match, "cortex": cortex, "tracking": tracking, "fallback": fallback}[sys.argv[1]]()
