"""A Crazyflie's log blocks: what we ask for, and how it becomes samples.

A block has at most 26 bytes and nine variables. One request then defines it, and is safe to repeat. An append
is not. Blocks run on timers of their own, so each stream is one block, but for the latent, which has a stamp.
"""

import errno
import math
import struct
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from cflib.utils.encoding import decompress_quaternion

from ...models.core.errors import InputError
from ...models.core.signals import GRAVITY_M_S2
from .crazyflie_policy import LATENT, LATENT_PARTS, REPORT, STAMP, LatentParts
from .crazyflie_setup import Questions
from .crazyflie_transport import LOG_CONTROL, LOG_TABLE, Packet
from .link import Sample, StreamReport
from .timing import StreamCount, VehicleClock

FULL_SCALE = 65535  # of thrust and of a motor's PWM. As a speed, it means unknown.
START, CREATE, RESET = 3, 6, b"\x05"
TYPE_CODES = {"B": 1, "H": 2, "I": 3, "b": 4, "h": 5, "f": 7, "e": 8}
TIMESTAMP_WRAP_MS = 1 << 24
REBOOT_JUMP_S = 30.0  # between its clock and ours, further than any queue could delay a packet
RESTART_AFTER_S = 0.3
QUALITY_WINDOW_S = 1.0


class Block(NamedTuple):
    stream: str
    rate_hz: int
    variables: Sequence[str]
    letters: str  # how each is sent, as in `struct`
    to_values: Callable[[Sequence], Sequence[float] | None]  # None until a sample is whole
    part: int = 0  # of a stream that needs several blocks

    @property
    def name(self) -> str:
        return f"{self.stream} {self.part + 1}" if self.part else self.stream


def _imu(raw: Sequence) -> list[float]:
    return [*map(math.radians, raw[:3]), *(GRAVITY_M_S2 * value for value in raw[3:])]


def _state(raw: Sequence) -> list[float]:
    x, y, z, w = decompress_quaternion(raw[6]).tolist()
    sign = math.copysign(1.0, w)
    return [*raw[:3], *(mm_s / 1000 for mm_s in raw[3:6]), sign * w, sign * x, sign * y, sign * z]


def _motors(raw: Sequence) -> list[float]:
    speeds = [math.nan if rpm == FULL_SCALE else rpm * math.tau / 60 for rpm in raw[5:] or [FULL_SCALE] * 4]
    return [*(pwm / FULL_SCALE for pwm in raw[1:5]), *speeds]


def _motors_with_deck(raw: Sequence) -> list[float]:
    """Stock firmware has the speed deck's variables, at zero, even without the deck."""
    return _motors(raw if any(raw[5:]) else raw[:5])


def _each(form: str, parts: Sequence[str]) -> list[str]:
    return [form.format(part) for part in parts]


def _blocks_for(offered: Mapping[str, object]) -> list[Block]:
    from_escs = "motor.m1_rpm" in offered
    speeds = _each("motor.m{}_rpm" if from_escs else "rpm.m{}", "1234")
    speeds = speeds if speeds[0] in offered else []
    state = [*_each("stateEstimate.{}", "xyz"), *_each("stateEstimateZ.{}", ["vx", "vy", "vz", "quat"])]
    motors = ["stabilizer.thrust", *_each("motor.m{}", "1234"), *speeds]
    variances = _each("kalman.var{}", ["X", "Y", "Z", "PX", "PY", "PZ"])
    blocks = [
        Block("imu", 100, _each("gyro.{}", "xyz") + _each("acc.{}", "xyz"), "ffffff", _imu),
        Block("state", 100, state, "fffhhhI", _state),
        Block(
            "motors", 100, motors, "fHHHH" + "H" * len(speeds), _motors if from_escs else _motors_with_deck
        ),
        # The supervisor and the estimator's variances ride with the battery.
        Block(
            "battery",
            25,
            ["pm.vbat", "pm.state", "supervisor.info", *variances],
            "fbHeeeeee",
            lambda raw: raw[:1],
        ),
    ]
    if STAMP in offered:
        blocks.append(Block("policy", 25, REPORT, "eeeeBBH", lambda raw: [*raw[:6], raw[6] / 1e6]))
        parts, size = LatentParts(), len(LATENT) // LATENT_PARTS
        for part in range(LATENT_PARTS):  # the vehicle holds each latent for two of these periods
            variables = [*LATENT[part * size :][:size], STAMP]
            blocks.append(Block("latent", 20, variables, "e" * size + "B", partial(parts.take, part), part))
    return blocks


class Streams:
    def __init__(self, questions: Questions) -> None:
        self._transport = transport = questions.transport
        table = questions.table(LOG_TABLE)
        self._blocks = _blocks_for(table)
        if missing := [name for block in self._blocks for name in block.variables if name not in table]:
            raise InputError(
                f"{transport.uri}: the firmware lacks the log variable {', '.join(missing)}. "
                "Flash a stock release, or build yours with it."
            )
        self._creates = [
            bytes([CREATE, index])
            + b"".join(
                bytes([TYPE_CODES[letter]]) + table[name].ident
                for name, letter in zip(block.variables, block.letters, strict=True)
            )
            for index, block in enumerate(self._blocks)
        ]
        self._starts = [
            bytes([START, index, 100 // block.rate_hz]) for index, block in enumerate(self._blocks)
        ]
        for requests in (self._creates, self._starts):
            for block, reply in zip(self._blocks, questions.ask(LOG_CONTROL, requests, 2), strict=True):
                if reply[0] not in (0, errno.EEXIST):  # it exists if only the reply was lost
                    raise InputError(
                        f"{transport.uri}: the firmware refuses to log {block.stream} (error {reply[0]}). "
                        "Restart it, and close any other program that is connected to it."
                    )
        self._layouts = [struct.Struct("<" + block.letters) for block in self._blocks]
        self._counts = {block.name: StreamCount(block.rate_hz) for block in self._blocks}
        self._started_s = transport.clock.now_s()
        self._alive_s = [self._started_s] * len(self._blocks)
        self._newest_s = [float("-inf")] * len(self._blocks)
        self._arrivals_s: deque[float] = deque()
        self._latest: tuple[int, float] | None = None  # unwrapped timestamp in ms, and its arrival
        self.clock = VehicleClock()
        self.lag_s = math.inf  # how much longer the newest packet took than the quickest

    def take(self, packet: Packet) -> tuple[Sample, Sequence] | None:
        """A packet's sample and its raw variables, unless it is not ours or is out of date."""
        data = packet.data
        if not data or data[0] >= len(self._blocks) or len(data) != 4 + self._layouts[data[0]].size:
            return None
        index, block = data[0], self._blocks[data[0]]
        time_s = self._our_time_s(int.from_bytes(data[1:4], "little"), packet.arrival_s)
        self._alive_s[index] = packet.arrival_s
        self._arrivals_s.append(packet.arrival_s)
        if time_s <= self._newest_s[index]:
            return None
        self._newest_s[index], self.lag_s = time_s, packet.arrival_s - time_s
        self._counts[block.name].add(time_s)
        raw = self._layouts[index].unpack_from(data, 4)
        values = block.to_values(raw)
        return None if values is None else (Sample(block.stream, time_s, packet.arrival_s, values), raw)

    def restart_silent(self, now_s: float) -> None:
        """The firmware deletes every block when the radio has been away for a second."""
        for index, alive_s in enumerate(self._alive_s):
            if now_s - alive_s > RESTART_AFTER_S:
                self._alive_s[index] = now_s
                self._transport.send(LOG_CONTROL, self._creates[index])
                self._transport.send(LOG_CONTROL, self._starts[index])

    def quality(self, now_s: float) -> float:
        while self._arrivals_s and self._arrivals_s[0] <= now_s - QUALITY_WINDOW_S:
            self._arrivals_s.popleft()
        expected = min(now_s - self._started_s, QUALITY_WINDOW_S) * sum(each.rate_hz for each in self._blocks)
        return min(len(self._arrivals_s) / max(expected, 1.0), 1.0)

    def report(self) -> dict[str, StreamReport]:
        return {stream: count.report() for stream, count in self._counts.items()}

    def _our_time_s(self, stamp_ms: int, arrival_s: float) -> float:
        if self._latest:
            last_ms, last_arrival_s = self._latest
            half = TIMESTAMP_WRAP_MS // 2
            step_ms = (stamp_ms - last_ms + half) % TIMESTAMP_WRAP_MS - half
            stamp_ms = last_ms + step_ms
            if abs(step_ms / 1000 - (arrival_s - last_arrival_s)) > REBOOT_JUMP_S:
                self.clock = VehicleClock()
        self._latest = (stamp_ms, arrival_s)
        return self.clock.to_ours(stamp_ms / 1000, arrival_s)
