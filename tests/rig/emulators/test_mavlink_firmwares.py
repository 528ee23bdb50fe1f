"""The emulated firmwares under plain pymavlink, with numbers from the protocol and none from our link."""

import struct

import pytest
from pymavlink import mavutil

from lockstep import Lockstep
from mirrorrig.rig.emulators.ardupilot import ArduCopterFirmware
from mirrorrig.rig.emulators.px4 import Px4Firmware

ARM, MODE, TAKE_OFF, INTERVAL = 400, 176, 22, 511


class Client:
    def __init__(self, firmware):
        self.clock = Lockstep(firmware, "quad-1kg")
        self.airframe, self.firmware = self.clock.airframe, self.clock.emulator.firmware
        self.connection = mavutil.mavlink_connection(self.firmware.uri)
        self.connection.mav.heartbeat_send(6, 8, 0, 0, 4)
        self.latest = {}
        self.run(0.02)

    @property
    def mav(self):
        return self.connection.mav

    def run(self, seconds, act=lambda: None):
        for _ in range(round(seconds / 0.02)):
            act()
            self.clock.sleep(0.02)
            while message := self.connection.recv_msg():
                self.latest[message.get_type()] = message

    def command(self, command, *arguments):
        self.mav.command_long_send(1, 1, command, 0, *arguments, *[0] * (7 - len(arguments)))
        self.run(0.02)
        return self.latest.pop("COMMAND_ACK").result

    def parameter(self, name):
        self.mav.param_request_read_send(1, 1, name, -1)
        self.run(0.02)
        return self.latest.pop("PARAM_VALUE")

    def go_to(self, north=0.0, east=0.0, down=-1.0):
        self.mav.set_position_target_local_ned_send(0, 1, 1, 1, 2552, north, east, down, *[0] * 8)

    def turn(self, thrust, rates=(0, 0, 0)):
        self.mav.set_attitude_target_send(0, 1, 1, 128, (1, 0, 0, 0), *rates, thrust)


@pytest.fixture
def connect(monkeypatch):
    monkeypatch.setenv("MAVLINK20", "1")
    clients = []
    yield lambda firmware: clients.append(Client(firmware)) or clients[-1]
    for client in clients:
        client.connection.close()
        client.clock.emulator.close()


def test_px4_needs_setpoints_first_and_speaks_north_east_down(connect):
    px4 = connect(Px4Firmware)
    assert (px4.latest["HEARTBEAT"].autopilot, px4.latest["HEARTBEAT"].type) == (12, 2)
    assert px4.command(MODE, 1, 6) == 0 and px4.command(ARM, 1) != 0
    px4.run(0.1, px4.go_to)
    assert px4.command(ARM, 1) == 0 and px4.command(INTERVAL, 105, 20_000) == 0
    px4.run(7, lambda: px4.go_to(0.5, 0.3))
    assert px4.airframe.position == pytest.approx([0.5, -0.3, 1.0], abs=0.1)
    assert px4.latest["LOCAL_POSITION_NED"].z == pytest.approx(-1.0, abs=0.15)
    assert px4.latest["HIGHRES_IMU"].zacc == pytest.approx(-9.81, abs=1)
    assert px4.command(ARM, 0) != 0  # in flight, only by force

    px4.run(2.2)
    assert (px4.latest["HEARTBEAT"].custom_mode, px4.latest["HEARTBEAT"].system_status) == (3 << 16, 5)
    px4.run(1.1, px4.go_to)
    assert px4.latest["HEARTBEAT"].custom_mode == 6 << 16  # setpoints end the failsafe
    assert px4.command(ARM, 0, 21196) == 0 and not px4.airframe.motor_command.any()


def test_px4_puts_an_integers_bytes_into_the_float(connect):
    px4 = connect(Px4Firmware)
    assert struct.pack("<f", px4.parameter(b"EKF2_EV_CTRL").param_value) == struct.pack("<i", 15)
    px4.mav.param_set_send(1, 1, b"COM_OBL_RC_ACT", 4.0, 9)  # as a float: ignored
    assert px4.parameter(b"COM_OBL_RC_ACT").param_value == 0


def test_arducopter_needs_a_take_off_and_reads_thrust_as_a_climb_rate(connect):
    copter = connect(ArduCopterFirmware)
    assert copter.parameter(b"SERVO2_FUNCTION").param_value == 34.0
    assert copter.command(TAKE_OFF, 0, 0, 0, 0, 0, 0, 1) != 0
    assert copter.command(MODE, 1, 4) == 0 and copter.command(ARM, 1) == 0
    assert copter.command(TAKE_OFF, 0, 0, 0, 0, 0, 0, 1) == 0
    copter.run(4, copter.go_to)  # a setpoint on the ground cancels the take-off
    assert copter.clock.highest_command == pytest.approx(0.1)
    assert copter.command(TAKE_OFF, 0, 0, 0, 0, 0, 0, 1) == 0 and copter.command(INTERVAL, 27, 20_000) == 0
    copter.run(5)
    assert copter.airframe.position[2] == pytest.approx(1.0, abs=0.15)
    assert copter.latest["RAW_IMU"].zacc == pytest.approx(-1000, abs=100)
    copter.run(1.5, lambda: copter.turn(0.7, (0, 0, 0.5)))
    assert copter.airframe.velocity[2] == pytest.approx(1.0, abs=0.2)
    assert copter.airframe.gyro[2] == pytest.approx(-0.5, abs=0.1)  # clockwise, seen from above


@pytest.mark.parametrize(("firmware", "mode"), [(Px4Firmware, 3), (ArduCopterFirmware, 4)])
def test_an_unused_arming_lapses_after_ten_seconds(connect, firmware, mode):
    client = connect(firmware)
    assert client.command(MODE, 1, mode) == 0 and client.command(ARM, 1) == 0
    client.run(9.8)
    assert client.firmware.armed
    client.run(0.4)
    assert not client.firmware.armed


def test_px4_tests_motors_on_one_timer_that_a_disarm_does_not_touch():
    client = Client(Px4Firmware)
    client.firmware.parameters["THR_MDL_FAC"] = 1.0
    assert client.command(310, 0.25, 0.1, 0, 0, 2) == 0  # motor 2 is rear left, and the value is thrust
    assert client.command(310, 1.0, 60, 0, 0, 1) == 0
    client.command(ARM, 0, 21196)
    client.run(2.9)
    assert client.airframe.motor_command == pytest.approx([1, 0, 0.5, 0])
    client.run(0.1)  # it allows 3 s at most
    assert not client.airframe.motor_command.any()
    client.firmware.parameters["COM_MOT_TEST_EN"] = 0
    assert client.command(310, 0.5, 1, 0, 0, 1) == 2


def test_arducopter_holds_each_tested_motor_until_the_last_order_times_out():
    client = Client(ArduCopterFirmware)
    assert client.command(209, 2, 1, 1300, 0.1) == 0  # clockwise from the front right
    assert client.command(209, 4, 0, 20, 1.2) == 0
    client.command(ARM, 0, 21196)
    client.run(1.1)
    assert client.airframe.motor_command == pytest.approx([0, 0.3, 0, 0.2])
    assert client.latest["HEARTBEAT"].base_mode & 128
    client.run(0.1)
    assert not client.airframe.motor_command.any()
