"""The DDS link against its emulator."""

import contextlib
import math
import os
import signal

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from dds_lockstep import DdsBench, at_500_hz
from lockstep import Lockstep
from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.rig.emulators.emulator import Emulator
from mirrorrig.rig.emulators.px4_dds import Px4DdsFirmware
from mirrorrig.rig.links import dds_bridge, dds_readiness
from mirrorrig.rig.links.dds_bridge import Bridge, ImuSample, Wiring
from mirrorrig.rig.links.dds_messages import CONTROL_MODE, FORMAT_RESPONSE, OFFBOARD_MODE, TOPICS
from mirrorrig.rig.links.dds_orders import Report, Step
from mirrorrig.rig.links.dds_readiness import LoopTiming
from mirrorrig.rig.links.link import LEARNED_FULL_THRUST_M_S2, PositionSetpoint, RateSetpoint
from mirrorrig.rig.links.px4 import LAND, OFFBOARD
from mirrorrig.rig.links.px4_dds import Px4DdsLink

PAYLOAD = {"kind": "payload", "at_s": 0.5, "mass_kg": 0.1, "offset_m": [0.02, 0.01, 0.0]}


@pytest.fixture
def bare():
    """The emulator and our end of its bridge, with no link."""
    clock = at_500_hz(Lockstep(Px4DdsFirmware, "quad-1kg"))
    with contextlib.closing(clock.emulator):
        px4 = clock.emulator.firmware
        yield clock, px4, Bridge(Wiring(px4.domain, [0, 3, 1, 2], 0.0))


@pytest.mark.parametrize(
    "uri", ["dds:", "dds:0", "dds:x+udpout:127.0.0.1:9", "dds:-1+COM3", "dds:123456+COM3"]
)
def test_a_uri_needs_a_domain_and_a_mavlink_link(uri):
    with pytest.raises(InputError, match=r"dds:DOMAIN\+MAVLINK"):
        Px4DdsLink(uri, RealClock())


def test_other_messages_an_old_release_and_a_missing_agent_are_each_named(bare, monkeypatch):
    clock, px4, bridge = bare
    monkeypatch.setattr(dds_bridge, "OPEN_TIMEOUT_S", 0.1)
    bridge.check_messages(clock)
    px4.formats[CONTROL_MODE.path] += 1
    for topics, cause in (
        (set(TOPICS), "VehicleControlMode message is not the one of PX4 1.15 to 1.17"),
        (set(TOPICS) - {FORMAT_RESPONSE}, "does not say what its messages hold"),
        (set(), "nothing publishes /fmu/out/sensor_combined"),
    ):
        px4.topics = topics
        with pytest.raises(InputError, match=cause):
            bridge.check_messages(clock)


def test_the_emulator_is_as_slow_and_as_trusting_as_px4(bare):
    clock, px4, bridge = bare
    px4.parameters |= {"COM_OBL_RC_ACT": 4}
    bridge.ask_for_motors(True)
    clock.sleep(0.02)
    px4.choose_mode(OFFBOARD)
    px4.arm()
    bridge.drive(np.array([0.1, 0.2, 0.3, math.nan]), ImuSample(1, None, None))
    clock.sleep(0.3)
    assert clock.airframe.motor_command == pytest.approx([0.1, 0.2, 0.3, 0.0])
    bridge.bus.write(OFFBOARD_MODE, position=True)  # with no command to wake its commander
    clock.sleep(0.15)
    assert px4.level == "motors"
    clock.sleep(0.1)
    assert px4.level == "position"
    clock.sleep(0.74)
    assert px4.mode == OFFBOARD
    clock.sleep(0.14)
    assert px4.mode == LAND


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ({}, None),
        ({"every_s": 0.01}, "IMU arrives at 100 Hz"),
        ({"every_s": 0.004, "samples": 2}, "runs at 250 Hz"),
        ({"gap_s": 0.03}, "gaps of up to 32 ms"),
        ({"gap_s": 1.5}, "has ended"),
        ({"offset_s": 0.3}, "may be two vehicles"),
        ({"vehicles": 2}, "Several vehicles"),
        ({"hears_motors": False}, "dds_topics.yaml"),
        ({"fault": "not finite"}, "not finite"),
    ],
)
def test_the_loop_s_own_timing_decides_whether_it_may_arm(trouble, words):
    usual = {"every_s": 0.002, "samples": 1, "gap_s": 0, "offset_s": 0, "vehicles": 1, "hears_motors": True}
    case, timing = usual | {"fault": ""} | trouble, LoopTiming(0.0)
    steps = [Step(at_s, at_s, 3e-4, case["samples"]) for at_s in np.arange(0, 1.999, case["every_s"])]
    for part in (steps[:-1], steps[-1:]):
        timing.add(Report(part, [], [], False, case["fault"], case["vehicles"], case["hears_motors"]))
    found = timing.obstacles(2.0 + case["gap_s"], {"offset_s": case["offset_s"], "rate": 1.0})
    assert [words in each for each in found] == [True] * bool(words)


def test_it_arms_only_with_a_kill_switch_and_flies_until_a_stalled_loop_hands_back(tmp_path):
    parameters = {"THR_MDL_FAC": 0.5, "RC_MAP_KILL_SW": 0}
    with contextlib.closing(DdsBench(tmp_path / "runs.zarr", parameters=parameters)) as bench:
        px4, link = bench.px4, bench.link
        assert px4.parameters["COM_OF_LOSS_T"] == pytest.approx(0.2)
        for channel, transmitter, killed, words in (
            (0, True, False, "no kill switch"),
            (9, True, False, "the radio carries 8"),
            (5, False, False, "no transmitter"),
            (5, True, True, "kill switch is on"),
        ):
            link._autopilot.values["RC_MAP_KILL_SW"] = channel
            px4.transmitter, px4.kill_switch = transmitter, killed
            assert bench.run(1.0, lambda: words in " ".join(link.status.obstacles))  # noqa: B023
            for _ in range(6):
                link.arm()
                bench.tick()
            assert (px4.armed, px4.mode == OFFBOARD) == (False, False)
        px4.kill_switch = False

        path = {"shape": "lemniscate", "duration_s": 9}
        bench.start({"inner_loop": "learned", "height_m": 0.7, "reference": path, "events": [PAYLOAD]})
        bench.fly_to("trial")
        assert px4.motor_commands_taken == 0
        bench.run(2.5)
        assert px4.motor_commands_taken == pytest.approx(1250, abs=20)
        assert math.dist(bench.airframe.position, bench.session.sortie.wanted.position) < 0.15

        height_m, stalled_s = bench.airframe.position[2], bench.clock.now_s()
        bench.fail("motor loop stalls")
        assert bench.run(0.08, lambda: px4.level == "position")
        link.loop.frozen, taken = False, px4.motor_commands_taken
        bench.run(0.8)
        assert (bench.state, px4.motor_commands_taken) == ("holding", taken)
        assert min(row[1] for row in bench.trace if row[0] > stalled_s) > height_m - 0.15
        assert "the motor loop stalled or ended" in bench.session.sortie.supervisor.reasons
    run = bench.store.read(bench.run_id)
    assert run.attributes["autopilot"]["timing"]["rate_hz"] == pytest.approx(500)
    assert {"latent", "policy"} <= set(run.recording.streams)


@pytest.mark.realtime
@pytest.mark.parametrize("ending", ["the loop is frozen", "the link is gone"])
def test_each_process_hands_back_for_the_other(ending, monkeypatch):
    monkeypatch.setattr(dds_readiness, "LEAST_ANSWERED_SHARE", 0.3)  # the emulator shares our thread

    class Serving(RealClock):
        def sleep(self, seconds):
            until_s = self.now_s() + seconds
            emulator.serve(lambda: self.now_s() >= until_s)

    def keep(sending, until, seconds):
        for _ in range(round(seconds * 100)):
            link.poll()
            sending()
            clock.sleep(0.01)
            if until():
                return True
        return False

    clock = Serving()
    emulator = Emulator(Px4DdsFirmware, load_vehicle("quad-1kg"), clock)
    px4, link = emulator.firmware, Px4DdsLink(emulator.firmware.uri, clock)
    hover = PositionSetpoint((0.0, 0.0, 1.0), 0.0)
    learned = RateSetpoint(9.81 / LEARNED_FULL_THRUST_M_S2, (0.0, 0.0, 0.0), learned=True)
    with contextlib.closing(emulator), contextlib.closing(link):
        link.open(with_mocap=False)  # and PX4's own time-out stays at the factory's 1 s
        assert keep(link.arm, lambda: link.status.armed, 8), link.status.obstacles
        assert keep(lambda: link.send(hover), lambda: emulator.airframe.position[2] > 0.9, 6)
        assert keep(lambda: link.send(learned), lambda: px4.motor_commands_taken > 100, 1), link.status
        if ending == "the loop is frozen":
            os.kill(link.loop.process.pid, signal.SIGSTOP)
            assert keep(
                lambda: link.send(hover if link.status.fell_back else learned),
                lambda: px4.level == "position",
                0.5,
            )
            link.loop.process.kill()
        else:
            link.loop._line.end.close()
            clock.sleep(0.3)
            assert (px4.level, px4.mode) == ("position", OFFBOARD)
            assert link.loop.process.wait(5) == 0
        assert emulator.airframe.position[2] > 0.7
