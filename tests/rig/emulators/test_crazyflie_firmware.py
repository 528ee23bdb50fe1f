"""The emulated firmware against plain cflib, and against packets packed by hand."""

import math
import struct
import threading

import numpy as np
import pytest
from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig
from cflib.crtp.udpdriver import UdpDriver
from cflib.utils.encoding import compress_quaternion
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstep import Lockstep
from mirrorrig.models.core.frames import euler_from_attitude
from mirrorrig.rig.emulators.crazyflie import CrazyflieFirmware
from mirrorrig.rig.emulators.crazyflie_variables import packed_quaternion

STOP, ARM = b"\x70\x00", b"\x91\x01\x01"
CLIMB = b"\x70" + struct.pack("<Bffff", 7, 0, 0, 2, 0)


class Raw:
    """A firmware that is handed datagrams directly."""

    def __init__(self, vehicle="crazyflie21", **options):
        self.clock = Lockstep(lambda board: CrazyflieFirmware(board, **options), vehicle)
        self.firmware, self.airframe = self.clock.emulator.firmware, self.clock.airframe
        self.replies = []
        self.clock.emulator.wire.send = self.replies.append

    def ask(self, datagram):
        self.firmware.receive(datagram)
        return self.replies.pop()

    def hold(self, datagram, seconds):
        for _ in range(round(100 * seconds)):
            self.firmware.receive(datagram() if callable(datagram) else datagram)
            self.clock.sleep(0.01)

    @property
    def state(self):
        return self.firmware.supervisor.state.name


@pytest.fixture
def raw():
    made = []
    yield lambda *vehicle, **options: made.append(Raw(*vehicle, **options)) or made[-1]
    for each in made:
        each.clock.emulator.close()


def legacy(thrust, yaw_rate=0.0):
    return b"\x30" + struct.pack("<fffH", 0, 0, yaw_rate, thrust)


def test_plain_cflib_connects_logs_ten_variables_in_one_block_and_flies(monkeypatch):
    monkeypatch.setattr("cflib.crtp.CLASSES", [UdpDriver])
    clock = Lockstep(CrazyflieFirmware, "crazyflie21-brushless")
    airframe, vehicle, connected, rows = clock.airframe, Crazyflie(), threading.Event(), []

    def until(done):
        """The emulator's time stands still while cflib's threads work."""
        for _ in range(100_000):
            clock.emulator.catch_up()
            if done():
                return
            threading.Event().wait(0.001)
        pytest.fail("cflib never got there")

    vehicle.fully_connected.add_callback(lambda _: connected.set())
    vehicle.open_link(clock.emulator.firmware.uri)
    try:
        until(connected.is_set)
        assert vehicle.param.get_value("powerDist.idleThrust") == "7000"
        # 25 bytes of data, but 30 to define: cflib needs an append.
        config = LogConfig("ten", 100)
        for name in ["stateEstimate.z", "pm.vbat", "acc.z"]:
            config.add_variable(name, "float")
        for name in ["motor.m1", "motor.m2", "motor.m3", "motor.m4", "supervisor.info"]:
            config.add_variable(name, "uint16_t")
        config.add_variable("pm.state", "int8_t")
        config.add_variable("stateEstimateZ.x", "int16_t")
        vehicle.log.add_config(config)
        config.data_received_cb.add_callback(lambda _, row, __: rows.append(row))
        config.start()
        until(lambda: config.started)

        vehicle.supervisor.send_arming_request(True)
        facing_left = (0, 0, math.sin(0.5), math.cos(0.5))
        for _ in range(40):
            vehicle.commander.send_full_state_setpoint(
                (-0.4, 0, 1), (0, 0, 0), (0, 0, 0), facing_left, 0, 0, 0
            )
            clock.sleep(0.1)
        until(lambda: len(rows) >= 39)
        assert rows[-1]["stateEstimate.z"] == pytest.approx(1, abs=0.05)
        assert rows[-1]["stateEstimateZ.x"] == pytest.approx(-400, abs=50)
        assert rows[-1]["supervisor.info"] == 0b11010
        assert euler_from_attitude(airframe.attitude)[2] == pytest.approx(1, abs=0.05)

        vehicle.commander.send_setpoint_manual(30, 30, 30, 52, rate=True)
        clock.sleep(0.4)
        assert np.degrees(airframe.gyro) == pytest.approx([30, 30, 30], abs=12)
    finally:
        vehicle.close_link()
        clock.emulator.close()


def test_log_blocks_have_the_firmwares_limits(raw):
    board, one_float, one_byte = raw(), b"\x07\0\0", b"\x01\0\0"
    assert board.ask(b"\x51\x06\x00" + 6 * one_float + 2 * one_byte) == b"\x51\x06\x00\x00"
    assert board.ask(b"\x51\x07\x00" + one_byte)[3] == 7  # the 27th byte
    assert board.ask(b"\x51\x06\x00")[3] == 17
    assert board.ask(b"\x51\x03\x09\x01")[3] == 2
    assert board.ask(b"\x51\x07\x00\x01\xff\x7f")[3] == 2
    board.ask(b"\x51\x05")
    results = [board.ask(bytes([0x51, 6, ident]) + 8 * one_byte)[3] for ident in range(17)]
    assert results == [0] * 16 + [12]
    assert board.ask(b"\x51\x07\x00" + one_byte)[3] == 12  # the 129th variable


def test_the_legacy_packet_has_a_thrust_lock_limits_and_a_reversed_yaw(raw):
    board = raw()
    board.hold(legacy(50000), 0.1)
    board.hold(legacy(0), 0.01)
    board.hold(legacy(999), 0.1)
    assert board.clock.highest_command == 0
    board.hold(legacy(60000), 0.3)
    capped = board.airframe.motor_command.mean()
    board.hold(legacy(65535), 0.3)
    assert board.airframe.motor_command.mean() == pytest.approx(capped, abs=0.01)
    board.hold(legacy(50000, yaw_rate=60), 0.6)
    assert euler_from_attitude(board.airframe.attitude)[2] < -0.2


def test_old_firmware_takes_the_rate_packet_for_a_stop(raw):
    board = raw(protocol=9)
    board.hold(b"\x70" + struct.pack("<BfffHB", 11, 0, 0, 0, 50000, 1), 0.2)
    assert board.clock.highest_command == 0


def test_a_brushless_model_needs_arming_then_idles_and_gives_up(raw):
    board = raw("crazyflie21-brushless")
    board.firmware.parameters["supervisor.prefltTimeout"] = 500
    board.hold(CLIMB, 0.2)
    assert board.clock.highest_command == 0
    board.hold(STOP, 0.01)
    assert board.ask(ARM) == b"\x91\x81\x01\x01"
    board.clock.sleep(0.6)
    assert board.airframe.motor_command == pytest.approx([7000 / 65535] * 4)
    board.clock.sleep(0.3)
    assert not board.airframe.motor_command.any()


def test_a_brushed_model_arms_itself_after_a_disarm_and_resumes_its_last_setpoint(raw):
    board = raw()
    board.hold(CLIMB, 1)
    board.hold(b"\x91\x01\x00", 0.01)
    board.clock.sleep(0.08)
    assert not board.airframe.motor_command.any()
    board.clock.sleep(0.25)
    assert board.airframe.motor_command.any()


def test_it_locks_if_stops_end_too_soon_after_thrust(raw):
    for stops_s, state in [(0.1, "LOCKED"), (2.1, "LANDED")]:
        board = raw()
        board.hold(CLIMB, 0.2)
        board.hold(STOP, stops_s)
        board.clock.sleep(2.2)
        assert board.state == state


def test_the_watchdog_locks_once_it_has_been_fed(raw):
    board = raw()
    board.hold(b"\x91\x04", 1.5)
    assert board.state == "READY"
    board.clock.sleep(1.2)
    assert board.state == "LOCKED"


def test_turning_over_is_a_crash(raw):
    board = raw()
    board.hold(CLIMB, 0.2)
    for step in range(4):
        board.firmware.supervisor.update(0.24 + 0.04 * step, 0.0, True, (0, 0, -1))
    assert board.state == "CRASHED"
    assert board.ask(b"\x91\x02") == b"\x91\x82\x00\x00"  # not until it is upright


@pytest.mark.parametrize(("release", "diverges"), [("2025.09", True), ("2025.09.1", False)])
def test_old_firmware_diverges_on_full_poses_past_a_right_angle(raw, release, diverges):
    board = raw(protocol=10, release=release)
    airframe = board.airframe

    def pose():
        board.firmware.receive(b"\x70" + struct.pack("<Bffff", 7, 0, 0, 1, 160))
        return b"\x61" + struct.pack("<B7f", 8, *airframe.position, *np.roll(airframe.attitude, -1))

    board.hold(pose, 3)
    assert (np.linalg.norm(airframe.estimated_position - airframe.position) > 0.5) == diverges


@given(st.tuples(*[st.floats(-1, 1)] * 4).filter(lambda parts: np.linalg.norm(parts) > 0.1))
def test_quaternions_are_packed_as_cflib_packs_them(parts):
    wxyz = np.array(parts) / np.linalg.norm(parts)
    assert packed_quaternion(wxyz.tolist()) == compress_quaternion(np.roll(parts, -1))


def test_it_survives_any_bytes(raw):
    board = raw()
    small = st.lists(st.sampled_from([0, 0, 0, 1, 2, 3, 6, 7, 8, 17, 255]), max_size=12).map(bytes)
    sized = [
        (b"\x30", 14),
        (b"\x70\x0b", 15),
        (b"\x70\x07", 16),
        (b"\x70\x06", 28),
        (b"\x60", 12),
        (b"\x61\x08", 28),
    ]
    datagrams = st.one_of(
        st.binary(max_size=40),
        st.tuples(st.sampled_from(b"\x20\x21\x22\x50\x51\x71\x90\xd0\xd1"), small).map(
            lambda p: bytes(p[:1]) + p[1]
        ),
        *(st.binary(min_size=size, max_size=size).map(head.__add__) for head, size in sized),
    )

    @settings(max_examples=150)
    @given(st.lists(datagrams, max_size=15))
    def check(datagrams):
        board.firmware.supervisor.__init__(True, board.firmware.parameters)
        for datagram in datagrams:
            board.hold(datagram, 0.01)
        assert board.ask(b"\xf0hello") == b"\xf0hello"
        assert np.isfinite(board.airframe.position).all()

    check()
