"""The example protocol, on a board that is written from its description alone."""

import math
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from link_bench import LinkBench
from mirrorrig.rig.emulators.kinds import KINDS
from mirrorrig.rig.emulators.terminal import Terminal

EXAMPLE = Path(__file__).parents[2] / "examples" / "checked_lines.py"


def line(text):
    return f"{text}*{zlib.crc32(text.encode()) % 256:02x}\n".encode()


class Board:
    open_wire = staticmethod(lambda port, rng: Terminal(115200, rng))

    def __init__(self, board):
        self.chassis, self.wire, self.tick_rad = board.chassis, board.wire, board.tick_rad
        self.uri = f"rover:{self.wire.device}"

    def receive(self, message):
        text = message.decode("latin-1").partition("*")[0]
        if message == line(text):
            self.chassis.drive_wheels(*(int(each) * self.tick_rad for each in text.split(",")[1:]))
            self.wire.send(line("A"))

    def tick(self):
        if (time_ms := round(self.chassis.time_s * 1e3)) % 20 == 0:
            left, right = (
                math.floor(each / self.tick_rad - 5000) % 2**16 for each in self.chassis.wheel_angles_rad
            )
            self.wire.send(line(f"O,{time_ms},{left},{right},{round(self.chassis.gyro_rad_s * 1e3)},11870"))


def test_a_labs_own_protocol_drives_a_rover(monkeypatch):
    monkeypatch.setitem(KINDS, "own", SimpleNamespace(load=lambda: Board))
    with LinkBench("own", protocol=f"{EXAMPLE}:CheckedLines") as rig:
        rig.armed().befall("line_noise: fraction=0.05")
        rig.drive(3, 0.5, -0.8)
        assert rig.odometry[-50:, [1, 2, 5]].mean(axis=0) == pytest.approx((0.5, -0.8, -0.8), abs=0.03)
        assert rig.link.abilities.run_on_s == 0.5 and not rig.link.identity.emulated
        assert rig.stop() < 0.5 and rig.wheel_error_m < 0.001
        assert rig.status.bad_input["wraps"] == 2 and rig.status.bad_input["garbled"] > 0
        assert {each.values[0] for each in rig.samples if each.stream == "battery"} == {11.87}
