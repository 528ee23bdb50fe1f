"""The exported controller itself: alone, and in the emulated Crazyflie behind the real link."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground.api.decoding import decode_flight
from mirrorrig.ground.api.stored.ensembles import source_of
from mirrorrig.ground.api.stored.flight import Settings
from mirrorrig.logs.store import read_events
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.core.signals import Recording, Signal, Stream
from mirrorrig.models.networks.network import UNPROBED
from mirrorrig.rig.emulators.crazyflie_compiled import ANGLES, POSITION, RATES, STOP, Compiled, load_on_board

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
TRIAL = {
    "height_m": 0.6,
    "inner_loop": "learned",
    "reference": {"shape": "lemniscate", "speed_m_s": 0.8, "duration_s": 4},
}


class Hovering:
    """The controller on a vehicle that hangs still, whatever it is told."""

    def __init__(self, compiled):
        self.compiled, self.around, self.step = compiled, compiled.surroundings, 0
        compiled.library.controllerOutOfTreeInit()

    def start(self, mode=2):
        around = self.around
        around.gyro_deg_s[:], around.accel_g[:], around.roll_pitch_yaw[:] = [0] * 3, [0, 0, 1], [0] * 3
        around.pwm[:], around.setpoint_kind, around.thrust = [32768] * 4, RATES, 30000
        around.battery_v, around.newtons_by_power[2], around.most_n, around.is_flying = 1, 1, 1, True
        self.write(mode=0, hoverThrust=30000 / 65535, limitUs=750)
        self.run(2)
        self.write(mode=mode)
        return self.run(1000)

    def write(self, **values):
        for name, value in values.items():
            self.compiled.parameters[f"mirrorrig.{name}"].value = value

    def logged(self, *names):
        return [self.compiled.logged[f"mirrorrig.{name}"].value for name in names]

    def run(self, ticks):
        self.around.pid_was_cleared = False
        for self.step in range(self.step + 1, self.step + ticks + 1):  # noqa: B020
            self.compiled.library.stabilizer_tick(self.step)
        return np.array(self.around.forces) if self.around.gives_forces else None


@pytest.fixture(scope="module")
def vehicle(exported):
    return Hovering(Compiled(Path(exported["out"])))


@pytest.mark.parametrize(
    ("axis", "stronger"),
    [(0, [0, 0, 1, 1]), (1, [1, 0, 0, 1]), (2, [0, 1, 0, 1])],
    ids=["roll right: the left two", "nose up: the front two", "yaw left: the clockwise two"],
)
def test_a_rate_strengthens_the_motors_that_give_it(vehicle, axis, stronger):
    still = vehicle.start()
    assert still == pytest.approx(np.square(vehicle.logged("u1", "u2", "u3", "u4")), rel=1e-3)
    vehicle.around.roll_pitch_yaw[axis] = 30
    assert list(vehicle.run(2) > still) == stronger
    vehicle.around.gyro_deg_s[axis] = -30 if axis == 1 else 30  # the gyro's pitch is nose-down
    assert vehicle.run(2) == pytest.approx(still, abs=0.01)


def test_in_shadow_it_computes_and_the_stock_controller_flies(vehicle):
    assert vehicle.start(mode=1) is None
    assert min(vehicle.logged("u1", "u4", "stamp")) > 0


@pytest.mark.parametrize("kind", [STOP, ANGLES, POSITION])
def test_any_setpoint_but_rates_goes_to_a_cleared_stock_controller(vehicle, kind):
    assert vehicle.start() is not None
    vehicle.around.setpoint_kind = kind
    assert vehicle.run(1) is None
    assert vehicle.around.pid_was_cleared


@pytest.mark.parametrize(
    ("signal", "fault"), [("gyro_deg_s", 1), ("accel_g", 1), ("roll_pitch_yaw", 1), (None, 2)]
)
def test_a_nan_or_an_overrun_gives_the_stock_controller_the_rest_of_the_flight(vehicle, signal, fault):
    assert vehicle.start() is not None
    if signal:
        getattr(vehicle.around, signal)[0] = math.nan
    else:
        vehicle.write(limitUs=0)
    assert vehicle.run(2) is None
    assert vehicle.around.pid_was_cleared
    vehicle.around.gyro_deg_s[0] = vehicle.around.accel_g[0] = vehicle.around.roll_pitch_yaw[0] = 0
    vehicle.write(limitUs=750, mode=2)
    assert vehicle.run(300) is None
    assert vehicle.logged("flying", "fault") == [0, fault]


@pytest.mark.parametrize("hover_thrust", [0, 45, 30000, math.nan])
def test_the_policy_does_not_fly_on_a_hover_thrust_that_is_no_share(vehicle, hover_thrust):
    assert vehicle.start() is not None
    vehicle.write(hoverThrust=hover_thrust)
    assert vehicle.run(2) is None


def test_selecting_this_controller_again_does_not_bring_the_policy_back(vehicle):
    assert vehicle.start() is not None
    vehicle.compiled.library.controllerOutOfTreeInit()
    assert vehicle.run(200) is None


def test_a_landing_takes_the_policy_out_of_charge(vehicle):
    vehicle.start()
    for is_flying in (False, True):
        vehicle.around.is_flying = is_flying
        assert vehicle.run(200) is None


def test_the_c_flies_until_it_overruns_and_the_run_holds_its_latent_and_the_fall_back(bench, exported):
    rig = bench("crazyflie", vehicle="crazyflie21-brushless", policy=load_on_board(exported["out"]))
    rig.start(TRIAL, attributes={"platform": "quadrotor", "vehicle_id": None})
    rig.fly_to("trial")
    rig.run(3.0)
    assert rig.emulator.firmware.on_board.has_motors
    assert math.dist(rig.airframe.position, rig.session.sortie.wanted.position) < 0.15
    height_m, at = rig.airframe.position[2], len(rig.trace)
    rig.emulator.firmware.parameters["mirrorrig.limitUs"] = 0
    assert rig.run(0.1, lambda: rig.state == "holding")
    rig.fly_to("landing")
    assert np.array(rig.trace)[at:, 1] == pytest.approx(height_m, abs=0.2)
    assert "handed back to the stock controller" in rig.finish()["reasons"][0]
    assert rig.touchdown()[0] < 0.6

    run = rig.store.read(rig.run_id)
    streams = run.recording.streams
    assert any("overran" in each.get("text", "") for each in read_events(run))
    assert set(streams["policy"]["fault"].ravel()) == {0, 2}
    assert streams["latent"].step_s == pytest.approx(0.1, abs=0.01)
    assert source_of(Settings(rig.store.path).flight(rig.run_id), "prior").inner_loop == "learned"
    with pytest.raises(InputError, match="flown by another policy"):
        source_of(Settings(rig.store.path, models=UNPROBED).flight(rig.run_id), "prior")
    # The latent ends at the fault, so the adapter watches the log instead. Until then the two agree.
    flight, sent = Settings(rig.store.path).flight(rig.run_id), streams["latent"]
    watched = flight.decoded.latents[
        np.searchsorted(flight.log.time_s[flight.decoded.ticks], sent.time_s[-1])
    ]
    assert flight.on_board is None
    assert np.corrcoef(watched, np.append(sent["latent"][-1], sent["evidence"][-1]))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("sizes", "is_ours", "source"),
    [
        ({"latent": 8, "evidence": 24}, True, "vehicle"),
        ({"latent": 8, "evidence": 24}, False, "log"),
        ({"latent": 8}, None, "log"),
    ],
    ids=["whole", "of another adapter", "eight numbers, as once stored"],
)
def test_decode_reads_the_vehicles_own_latent_if_it_can(
    tmp_path, quad, record, stored, decoder, sizes, is_ours, source
):
    recording, time_s = record(quad, lemniscate(duration_s=3)), np.arange(30) / 10
    signals = {
        name: Signal(np.full((30, size), 0.25, np.float32), "1", ("time", name + "_index"))
        for name, size in sizes.items()
    }
    recording = Recording({**recording.streams, "latent": Stream(time_s, signals)})
    autopilot = (
        {} if is_ours is None else {"adapter_hash": decoder.hashes["adapter" if is_ours else "decoder"][:8]}
    )
    stored(tmp_path / "runs", "run", recording, autopilot=autopilot)
    flight = Settings(tmp_path / "runs", "quad-1kg").flight("run")
    assert (flight.decoded.latents == 0.25).all() == (source == "vehicle")
    assert decode_flight(flight, refine=False)["latent_from"] == source
