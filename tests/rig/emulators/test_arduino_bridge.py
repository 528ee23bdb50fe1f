"""The emulated board as pyserial alone sees it, against what its firmware's source says."""

import contextlib

import pytest
import serial

from lockstep import RoverLockstep


@pytest.fixture
def board():
    clock = RoverLockstep("rover")
    device = clock.emulator.firmware.uri.removeprefix("rover:")
    with contextlib.closing(clock.emulator), serial.Serial(device, 57600, timeout=0) as port:

        def ask(command, wait_s=0.01):
            port.write(command)
            clock.sleep(wait_s)
            return port.read(1000)

        yield clock, port, ask


def test_it_is_deaf_and_zeroed_after_each_opening(board):
    clock, port, ask = board
    assert ask(b"b\r", 1.6) == b""
    assert ask(b"b\rz\r\rm 20 20\r", 0.5) == b"57600\r\nInvalid Command\r\nInvalid Command\r\nOK\r\n"
    port.close()
    clock.sleep(0.1)
    assert not clock.chassis.landed  # closing does not stop it
    port.open()
    assert ask(b"e\r", 1.6) == b""
    assert ask(b"e\r") == b"0 0\r\n"


def test_speeds_are_whole_ticks_in_33_ms_and_last_2_s(board):
    clock, _, ask = board
    ask(b"", 1.6)
    assert ask(b"m 20.9") == b"" and ask(b" -65546\r", 0.8) == b"OK\r\n"  # atoi reads 20 and -10
    assert ask(b"r\rm 20 -10\r", 0.99) == b"OK\r\nOK\r\n"
    assert [int(each) for each in ask(b"e\r", 0.98).split()] == pytest.approx([600, -300], abs=1)
    assert any(clock.chassis.commands_rad_s)
    ask(b"e\r", 0.06)  # which is no command to move
    assert not any(clock.chassis.commands_rad_s)


def test_raw_pwm_drives_it_and_any_bytes_are_survived(board):
    clock, _, ask = board
    ask(b"", 1.6)
    ask(bytes(range(256)) + b"m " + b"9" * 500 + b"\ro 255 -999\r", 1.0)
    assert clock.chassis.wheel_rates_rad_s == pytest.approx([1.2 / 0.05, -1.2 / 0.05], rel=1e-3)
