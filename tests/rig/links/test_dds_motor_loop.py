"""The messages and the motor loop, against a scripted end of the bridge."""

import dataclasses
import json
import math
import shutil
import socket
import struct

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from mirrorrig.models.core.errors import InputError
from mirrorrig.models.networks.network import SHIPPED, Policy
from mirrorrig.rig.emulators.wire import loopback_socket
from mirrorrig.rig.links import dds_bus
from mirrorrig.rig.links.dds_bridge import Bridge, Wiring
from mirrorrig.rig.links.dds_messages import (
    COMMAND,
    CONTROL_MODE,
    IMU,
    MOTORS,
    MOTORS_IN_FORCE,
    OFFBOARD_MODE,
    TOPICS,
)
from mirrorrig.rig.links.dds_motor_loop import MotorLoop
from mirrorrig.rig.links.dds_networks import Networks, companion_policy
from mirrorrig.rig.links.dds_orders import Orders, Steering

QUAD_X_SLOTS = [0, 3, 1, 2]  # PX4 numbers front right, rear left, front left, rear right


def free_domain():
    with loopback_socket() as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def shipped():
    return companion_policy(SHIPPED)


class Script:
    """It is also the clock. The policy gives `output`, after `thinking_s`."""

    def __init__(self, shipped, curve=0.0):
        self.time_s, self.thinking_s, self.output, self.inputs = 50.0, 0.0, [0.1, 0.2, 0.3, 0.4], None
        self.domain = free_domain()
        self.px4 = dds_bus.Bus(self.domain, as_px4=True)
        self.bridge = Bridge(Wiring(self.domain, QUAD_X_SLOTS, curve))
        policy = Policy(dataclasses.replace(shipped.network, step=self._think), shipped.adapter)
        self.loop = MotorLoop(self.bridge, Networks(policy), self)
        self.fault = ""
        self.step(steered=False)

    def now_s(self):
        return self.time_s

    def _think(self, inputs, state):
        self.inputs, self.time_s = inputs[0], self.time_s + self.thinking_s
        return np.array([self.output], np.float32), state

    def mode(self, offboard=True, mixer=False):
        flags = {"flag_control_offboard_enabled": offboard, "flag_control_allocation_enabled": mixer}
        self.px4.write(CONTROL_MODE, flag_armed=True, **flags)

    def step(self, times=1, steered=True, imu=True, echo=True):
        """Returns the motor commands that were sent, and who was asked to have the motors."""
        sent, asked = [], []
        for _ in range(times):
            self.time_s += 0.002
            now_us = round(self.time_s * 1e6)
            if echo:
                self.px4.write(MOTORS_IN_FORCE, timestamp_sample=now_us)
            if imu:
                self.px4.write(IMU, timestamp=now_us, gyro_rad=[1, 2, 3], accelerometer_m_s2=[4, 5, -9])
            if steered is not None:
                self.loop.obey(Orders(True, True, Steering(self.time_s, 9.0, (0, 0, 0)) if steered else None))
            if report := self.loop.step():
                self.fault = report.fault
            sent += [each.control for each in self.px4.take(MOTORS)]
            asked += ["us" if each.direct_actuator else "px4" for each in self.px4.take(OFFBOARD_MODE)]
        return sent, asked

    def driving(self):
        self.step()
        self.mode()
        assert len(self.step(5)[0]) == 5
        self.px4.take(COMMAND)
        return self


def test_the_formats_hash_as_px4_s_build_hashes_its_own_definitions():
    # From Tools/msg/px_generate_uorb_topic_helper.py, run on the .msg files of 1.15, 1.16 and 1.17.
    assert {each.kind: each.format_hash for each in TOPICS} == {
        "SensorCombined": 0xC06359F1,
        "VehicleControlMode": 0x25A90612,
        "ActuatorMotors": 0xCABC4D45,
        "OffboardControlMode": 0x2FF32960,
        "VehicleCommand": 0xCBA514AF,
        "MessageFormatRequest": 0x24E20CB7,
        "MessageFormatResponse": 0x60A08C2D,
    }


def test_bytes_lie_where_px4_copies_them():
    header, control = b"\0\1\0\0", [0.25 * slot for slot in range(12)]
    motors = MOTORS.message(timestamp=1, timestamp_sample=2, reversible_flags=3, control=control)
    assert motors.serialize() == header + struct.pack("<QQH2x12f", 1, 2, 3, *control)
    sensed = struct.pack("<Q3fIi3fI4B", 7, 1, 2, 3, 2000, -5, 4, 5, 6, 2000, 0, 0, 1, 1)
    imu = IMU.message_type.deserialize(header + sensed)
    assert (imu.timestamp, imu.gyro_rad, imu.accelerometer_m_s2) == (7, [1, 2, 3], [4, 5, 6])
    assert IMU.message_type.__idl_typename__ == "px4_msgs::msg::dds_::SensorCombined_"


def test_a_participant_listens_on_loopback_alone_and_hears_no_other_emulator():
    before = {port for port, _ in dds_bus._sockets_on_every_interface()}
    first = dds_bus.Bus(free_domain(), as_px4=True)
    domain = free_domain()
    second, listener = dds_bus.Bus(domain, as_px4=True), dds_bus.Bus(domain)
    devices = [
        each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
        for port, each in dds_bus._sockets_on_every_interface()
        if port not in before
    ]
    assert devices == [b"lo\0"] * 2
    first.write(IMU, timestamp=1)
    second.write(IMU, timestamp=2)
    assert [each.timestamp for each in listener.take(IMU)] == [2]


@pytest.mark.parametrize("curve", [0.0, 0.6])
def test_frames_motor_order_and_px4_s_thrust_curve(shipped, curve):
    script = Script(shipped, curve).driving()
    (control,), _ = script.step()
    assert script.inputs[:7].tolist() == [1, -2, -3, 4, -5, 9, 9]
    signals = np.array([0.1, 0.3, 0.4, 0.2])
    assert control[:4] == pytest.approx((1 - curve) * signals + curve * signals**2)
    assert np.isnan(control[4:]).all()
    script.px4.write(MOTORS_IN_FORCE, control=control)
    script.bridge.listen()
    assert script.bridge.commands_in_force == pytest.approx(script.output)


def test_no_motor_command_goes_out_while_px4_s_mixer_runs(shipped):
    script = Script(shipped)
    script.mode(mixer=True)
    assert script.step(10, steered=False) == ([], [])
    assert script.step(10) == ([], ["us", "us"])
    assert len(script.px4.take(COMMAND)) == 2  # which make its commander look
    assert script.step(80)[0] == []
    assert script.fault == "PX4 did not hand the motors over"


def test_after_a_pilot_takes_over_nothing_is_sent_even_if_offboard_returns(shipped):
    script = Script(shipped).driving()
    script.mode(offboard=False, mixer=True)
    assert script.step(10) == ([], [])
    script.mode()
    sent, asked = script.step(10)
    assert (sent, set(asked)) == ([], {"px4"})


@pytest.mark.parametrize(
    ("change", "lacking", "most_sent", "cause"),
    [
        ({"output": [0.5, math.nan, 0.5, 0.5]}, {}, 0, "not finite"),
        ({"output": [0.5, math.inf, 0.5, 0.5]}, {}, 0, "not finite"),
        ({"thinking_s": 0.06}, {}, 0, "was late"),
        ({}, {"imu": False}, 0, "was late"),
        ({}, {"echo": False}, 25, "reached PX4 late"),
        ({}, {"steered": None}, 50, "commands stopped"),
    ],
)
def test_each_doubt_hands_back_for_good(shipped, change, lacking, most_sent, cause):
    script = Script(shipped).driving()
    healthy = {name: getattr(script, name) for name in change}
    vars(script).update(change)
    sent, asked = script.step(60, **lacking)
    assert len(sent) <= most_sent
    assert "px4" in asked
    assert script.px4.take(COMMAND)
    assert cause in script.fault
    vars(script).update(healthy)
    script.mode(mixer=True)
    assert script.step(10) == ([], [])


def test_a_second_vehicle_in_the_domain_hands_back(shipped):
    script = Script(shipped).driving()
    other = dds_bus.Bus(script.domain, as_px4=True)
    other.write(IMU, timestamp=1)
    assert script.step(10)[0] == []
    assert "second vehicle" in script.fault


def test_a_policy_that_needs_more_than_the_imu_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "mine", ignore=shutil.ignore_patterns("decoder*"))
    card = json.loads((folder / "policy.json").read_text())
    card["inputs"] = {name.replace("accel", "position_error"): size for name, size in card["inputs"].items()}
    (folder / "policy.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match="since it reads position_error"):
        companion_policy(folder)
