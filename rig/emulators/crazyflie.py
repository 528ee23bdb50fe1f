"""An emulated Crazyflie firmware. A datagram is one packet: a byte for port and channel, then the data."""

import math
import struct
from collections import deque
from collections.abc import Callable, Collection

from ...models.core.frames import euler_from_attitude
from ...models.core.signals import GRAVITY_M_S2
from .airframe import TICK_S
from .crazyflie_commander import FULL_SCALE, OUT_OF_TREE, PID, Commander, unpack_finite
from .crazyflie_on_board import on_board
from .crazyflie_supervisor import PERIOD_S, Supervisor
from .crazyflie_tables import LogService, ParameterService, Source
from .crazyflie_variables import airframe_sources, factory_parameters, names
from .emulator import Board
from .wire import LOOPBACK

RELEASES = {9: "2025.02", 10: "2025.09", 11: "2025.12.1", 12: "2026.08"}
# Full-scale thrust is 0.12 N or 0.2 N for each motor. These are its shares of a bundled vehicle's most.
BRUSHED_THRUST_SHARE, BRUSHLESS_THRUST_SHARE = 0.98, 0.64
LARGEST_DATAGRAM = 31
LOG_HEADER = b"\x52"
QUEUED_PACKETS = 200
RADIO_TIMEOUT_S = 1.0
LOW_POWER_AFTER_S = 5.0

KALMAN = 2
UNKNOWN_VARIANCE, BEST_VARIANCE = 100.0, 1e-4
POSE_LASTS_S = 0.15


class CrazyflieFirmware:
    """`packets_per_s` limits what it sends, as a slow radio does. `without` leaves out log variables."""

    def __init__(
        self,
        board: Board,
        *,
        protocol: int = 12,
        release: str | None = None,
        positioning_deck: bool = True,
        packets_per_s: float = math.inf,
        uptime_s: float = 10.0,
        without: Collection[str] = (),
    ) -> None:
        self._board, self._airframe, self._protocol = board, board.airframe, protocol
        brushless = "brushless" in board.vehicle.name
        self._release = release or RELEASES.get(protocol, "unreleased")
        self._board_name = "Crazyflie 2.1 Brushless" if brushless else "Crazyflie 2.1"
        self._has_deck = positioning_deck
        self._packets_per_tick = self._allowance = packets_per_s * TICK_S
        self._queue: deque[bytes] = deque()
        self._uptime_ms, self._ticks = round(1000 * uptime_s), 0
        self._in_range_s = self._charged_s = 0.0
        self._variance = BEST_VARIANCE if positioning_deck else UNKNOWN_VARIANCE
        self._divergence_m = 0.0

        share = BRUSHLESS_THRUST_SHARE if brushless else BRUSHED_THRUST_SHARE
        self.on_board = on_board(board.airframe, share)
        added = self.on_board.parameters if self.on_board else {}
        service = ParameterService(factory_parameters(board, brushless, positioning_deck) | added)
        self.parameters = service.values
        self._controller = self.parameters["stabilizer.controller"]
        self.supervisor = Supervisor(not brushless, self.parameters)
        compensated = self._release >= ("2025.12" if brushless else "2025.09")
        self._commander = Commander(board.airframe, self.parameters, protocol, share if compensated else None)
        sources = [
            *airframe_sources(board.airframe, brushless and protocol >= 12),
            *(self.on_board.sources if self.on_board else ()),
            Source(["stabilizer.thrust"], "f", self._thrust),
            Source(["supervisor.info"], "H", lambda: [self.supervisor.info]),
            Source(
                names("kalman", "varX varY varZ varPX varPY varPZ"), "ffffff", lambda: [self._variance] * 6
            ),
            Source(names("pm", "vbat state"), "fb", self._power),
        ]
        self._log = LogService(sources, without)
        self._services: dict[tuple[int, int], Callable[[bytes], bytes | None]] = {
            (2, 0): service.table.answer,
            (2, 1): service.read,
            (2, 2): service.write,
            (3, 0): self._commander.take_legacy,
            (4, 0): lambda request: b"\x01\x00" if request[0] == 1 else None,  # no memories
            (5, 0): self._log.table.answer,
            (5, 1): self._log.control,
            (6, 0): lambda request: self._take_position(unpack_finite("<fff", request)),
            (6, 1): self._localize,
            (7, 0): self._commander.take_generic,
            (7, 1): self._commander.take_meta,
            (13, 0): self._platform_command,
            (13, 1): self._version,
            (15, 0): lambda request: request,
            (15, 1): lambda request: b"Bitcraze Crazyflie".ljust(30, b"\0"),
        }
        if protocol >= 12:
            self._services |= {(9, 0): self._supervisor_state, (9, 1): self._supervisor_command}

    @property
    def uri(self) -> str:
        return f"udp://{LOOPBACK}:{self._board.wire.port}"

    def receive(self, datagram: bytes) -> None:
        if not 0 < len(datagram) <= LARGEST_DATAGRAM:
            return
        service = self._services.get((datagram[0] >> 4, datagram[0] & 3))
        try:
            reply = service(datagram[1:]) if service else None
        except (struct.error, IndexError):
            return
        if reply is not None:
            self._send(datagram[:1] + reply)

    def tick(self) -> None:
        airframe, parameters = self._airframe, self.parameters
        self._ticks += 1
        if parameters["stabilizer.controller"] not in range(PID, OUT_OF_TREE + self._board.has_policy):
            parameters["stabilizer.controller"] = self._controller  # though the write was echoed
        self._controller = parameters["stabilizer.controller"]
        self._update_variance()
        if self._ticks % round(PERIOD_S / TICK_S) == 0:
            highest_pwm = round(FULL_SCALE * max(airframe.motor_command.tolist()))
            has_thrust = highest_pwm > parameters["powerDist.idleThrust"]
            accel_g = (airframe.accel / GRAVITY_M_S2).tolist()
            self.supervisor.update(airframe.time_s, self._commander.setpoint_age_s, has_thrust, accel_g)
        setpoint = self._commander.drive(self.supervisor.state)
        if self.on_board:
            given = setpoint if self._controller == OUT_OF_TREE else None
            self.on_board.tick(given, self.supervisor.is_flying(airframe.time_s), parameters)

        if self._board.wire.loss < 1:  # a real radio polls all the time, so only a cut link is silent
            self._in_range_s = airframe.time_s
        elif airframe.time_s - self._in_range_s > RADIO_TIMEOUT_S:
            self._log.blocks.clear()
        self._allowance = min(self._allowance, 1.0) + self._packets_per_tick
        self._flush()
        for packet in self._log.packets_due(self._uptime_ms + round(1000 * airframe.time_s)):
            self._send(LOG_HEADER + packet)

    def _send(self, datagram: bytes) -> None:
        if len(self._queue) < QUEUED_PACKETS:
            self._queue.append(datagram)
        self._flush()

    def _flush(self) -> None:
        while self._queue and self._allowance >= 1:
            self._allowance -= 1
            self._board.wire.send(self._queue.popleft())

    def _version(self, request: bytes) -> bytes | None:
        answers = (struct.pack("<i", self._protocol), self._release.encode(), self._board_name.encode())
        return request[:1] + answers[request[0]]

    def _thrust(self) -> list[float]:
        """A force, from 0 to 1, shares its place with the PID's thrust."""
        return [0.5 if self.on_board and self.on_board.has_motors else self._commander.thrust()]

    def _power(self) -> list[float]:
        voltage, now_s = self._airframe.battery_v, self._airframe.time_s
        if voltage > self.parameters["pm.lowVoltage"]:
            self._charged_s = now_s
        return [voltage, 3 if now_s - self._charged_s > LOW_POWER_AFTER_S else 0]

    def _arm_or_recover(self, request: bytes) -> bytes | None:
        supervisor = self.supervisor
        if request[0] == 1:
            return bytes([1, supervisor.request_arming(bool(request[1])), supervisor.armed])
        if request[0] == 2:
            return bytes([2, supervisor.request_recovery(), not supervisor.crashed])
        return None

    def _platform_command(self, request: bytes) -> bytes | None:
        reply = self._arm_or_recover(request)
        return reply and reply[: 3 if self._protocol >= 12 else 2]  # older firmware cuts off the last byte

    def _emergency(self, command: int) -> None:
        if command == 3:
            self.supervisor.stop_requested = True
        elif command == 4:
            self.supervisor.watchdog_s = self._airframe.time_s

    def _supervisor_command(self, request: bytes) -> bytes | None:
        self._emergency(request[0])
        reply = self._arm_or_recover(request)
        return reply and bytes([0x80 | reply[0]]) + reply[1:]

    def _supervisor_state(self, request: bytes) -> bytes | None:
        return struct.pack("<BH", 0x8C, self.supervisor.info) if request[0] == 0x0C else None

    def _localize(self, request: bytes) -> None:
        self._emergency(request[0])
        if request[0] != 8:
            return
        x, y, z, *_ = unpack_finite("<7f", request[1:])
        # Old firmware composes the attitude error in the wrong order. This stands for its diverging filter.
        if self._release < "2025.09.1" and abs(euler_from_attitude(self._airframe.attitude)[2]) > math.pi / 2:
            self._divergence_m = min(1.05 * self._divergence_m + 1e-3, 100.0)
        self._take_position((x + self._divergence_m, y, z))

    def _take_position(self, position: tuple[float, ...]) -> None:
        if self.parameters["stabilizer.estimator"] == KALMAN:
            self._airframe.estimator.give_pose(position)

    def _update_variance(self) -> None:
        pose_age_s = self._airframe.estimator.pose_age_s
        measured = self._has_deck if pose_age_s is None else pose_age_s < POSE_LASTS_S
        if self.parameters["kalman.resetEstimation"] or self.parameters["stabilizer.estimator"] != KALMAN:
            self.parameters["kalman.resetEstimation"] = 0
            self._variance, self._divergence_m = UNKNOWN_VARIANCE, 0.0
        else:  # unaided, it takes two seconds to reach 0.05 m²
            factor = 0.5 if measured else 1.032
            self._variance = min(max(factor * self._variance, BEST_VARIANCE), UNKNOWN_VARIANCE)
