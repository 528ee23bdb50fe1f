"""A real PX4 board on a serial line, in real time, behind the interlock that keeps its motors still."""

import contextlib
import math
from collections.abc import Callable

from ...models.core.clock import Clock, wait_for
from ...models.core.errors import InputError
from ..links.link import OPEN_TIMEOUT_S
from ..links.mavlink_channel import Channel
from ..links.mavlink_messages import ARMED, FORCE, Message, mavlink
from ..links.mavlink_ports import DEFAULT_BAUD, Port
from .body import ALL_OFF, Body
from .contact import ASK_EVERY_S, ask_for, reading_of
from .pace import Pace, Slips
from .px4_messages import FRAME_S, SensorFrames, outputs_of

LEASE_S = 1.0  # how long one reading of SYS_HITL is good for; no board restarts as fast
REOPEN_EVERY_S = 1.5  # its USB port vanishes as it restarts
LONGEST_ABSENCE_S = 30.0  # any longer, and someone may have fitted the propellers
CONTROLS_EVERY_S = 0.005
SKIPPED_AFTER_S, MOTORS_OFF_AFTER_S = 0.025, 0.5
DISARM_TIMEOUT_S = 1.0


class Px4Board:
    """It gets sensor data, and a link gets through to it, only while `trusted`.

    That takes the board whose propellers were confirmed off, running in HIL mode, with a fresh reading of 1
    from SYS_HITL. The parameter alone is not enough: it takes effect only at a restart.
    """

    def __init__(
        self, body: Body, frames: SensorFrames, open_port: Callable[[], Port], name: str, clock: Clock
    ) -> None:
        self.slips = Slips()
        self.pace = Pace(clock, 1.0, self.slips)
        self.sockets = []
        self.trusted = False
        self._body, self._frames, self._clock = body, frames, clock
        self._open_port, self._name = open_port, name
        self._confirmed_board: str | None = None
        self._heard: list[Message] = []
        self._its_time_s = self._controls_s = self._controls_time_s = -math.inf
        self._trusted_s, self._its_time_heard_s = math.inf, 0.0
        self._meet(open_port())

    def admit(self, propellers_are_off: Callable[[str], bool]) -> None:
        """Check the board, and then ask. Raises `InputError` unless both say yes."""
        if self.channel.port.bytes_per_s < DEFAULT_BAUD / 10:
            raise self._refusal(f"this baud rate cannot carry the sensors. Use USB, or {DEFAULT_BAUD} baud.")
        if not wait_for(self._clock, lambda: self._listen() or self._is_vetted(), OPEN_TIMEOUT_S):
            raise self._refusal(
                "the board does not report its SYS_HITL and its serial number. Install PX4 with pwm_out_sim."
                if self.channel.latest
                else "no heartbeat from an autopilot. Check its power, the device's name and the baud rate."
            )
        if self.channel.latest["HEARTBEAT"].base_mode & ARMED:
            raise self._refusal("the board is armed. Disarm it first.")
        board = self._board()
        if not propellers_are_off(f"the PX4 board on {self._name}"):
            raise self._refusal("nobody confirmed that the propellers are off. Answer at a terminal.")
        self._confirmed_board, self._trusted_s = board, self._clock.now_s()
        self._reopen()  # what it said before the question may no longer hold

    def exchange(self) -> float:
        self._listen()
        now_s, was_trusted = self._clock.now_s(), self.trusted
        self.trusted = self._confirmed_board is not None and self._is_vetted()
        if now_s - self._trusted_s > LONGEST_ABSENCE_S:
            self.trusted = False
            raise self._refusal(
                f"the board was gone for {LONGEST_ABSENCE_S:.0f} s. Check it, and start again."
            )
        if not self.trusted:
            self._heard.clear()
            if was_trusted:
                self.slips.note("lost_contact")
                self._reopen()
            elif now_s - max(self._opened_s, self._heard_s) > REOPEN_EVERY_S:
                self._reopen()
            return math.inf
        self._trusted_s = now_s
        if not was_trusted:
            self.pace.restart(self._body.time_s)
        if now_s - self._controls_s > MOTORS_OFF_AFTER_S:
            self._body.drive(ALL_OFF)
        if self.pace.early_s(self._body.time_s + FRAME_S) <= 0:
            self._frames.send_next(self.channel.mav)
        return self.pace.early_s(self._body.time_s + FRAME_S)

    def receive(self) -> list[Message]:
        heard, self._heard = self._heard, []
        return heard

    def _meet(self, port: Port) -> None:
        self.channel = Channel(port, self._clock)
        self._opened_s, self._heard_s, self._read_s = self._clock.now_s(), -math.inf, -math.inf

    def _reopen(self) -> None:
        port = self.channel.port
        port.close()
        with contextlib.suppress(InputError):
            port = self._open_port()
        self._meet(port)

    def _listen(self) -> None:
        channel, now_s = self.channel, self._clock.now_s()
        for message in channel.receive():
            self._heard_s = now_s
            self._take(message, now_s)
        if not channel.due("interlock", ASK_EVERY_S):
            return
        if channel.latest:
            ask_for(channel, "SYS_HITL")
        if not self.trusted:
            channel.send_heartbeat()  # on USB it starts MAVLink only once it has heard some
            if channel.latest:
                channel.request(mavlink.MAVLINK_MSG_ID_SYSTEM_TIME)
                channel.request(mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION)

    def _take(self, message: Message, now_s: float) -> None:
        kind = message.get_type()
        if kind == "HIL_ACTUATOR_CONTROLS":
            self._follow_clock(message.time_usec / 1e6, now_s)
            self._take_controls(message, now_s)
            return
        if kind == "SYSTEM_TIME":
            self._follow_clock(message.time_boot_ms / 1e3, now_s)
        elif kind == "HEARTBEAT" and message.autopilot != mavlink.MAV_AUTOPILOT_PX4:
            raise self._refusal("this board does not run PX4. Connect one that does.")
        elif (value := reading_of(message, "SYS_HITL")) is not None:
            if value != 1:
                raise self._refusal(
                    f"SYS_HITL reads {value:g}, not 1, so it gets no sensor data. Take the propellers off, "
                    "choose the airframe 'HIL Quadcopter X' in a ground station, and restart the board."
                )
            self._read_s = now_s
        self._heard.append(message)

    def _follow_clock(self, its_time_s: float, now_s: float) -> None:
        """While it is away, its clock should run on. In contact, what we read may have waited for us."""
        away_s = 0.0 if self.trusted else now_s - self._its_time_heard_s
        if its_time_s < self._its_time_s + away_s - LEASE_S:
            self.slips.note("restart")
            self._frames.start_again()
            self._read_s, self._controls_time_s = -math.inf, -math.inf
        self._its_time_s, self._its_time_heard_s = its_time_s, now_s

    def _take_controls(self, controls: Message, now_s: float) -> None:
        gap_s = controls.time_usec / 1e6 - self._controls_time_s
        if self.trusted and SKIPPED_AFTER_S < gap_s < math.inf:
            self.slips.note("skipped_frames", round(gap_s / CONTROLS_EVERY_S) - 1)
        self._controls_s, self._controls_time_s = now_s, controls.time_usec / 1e6
        self._body.drive(outputs_of(controls))

    def _is_vetted(self) -> bool:
        latest = self.channel.latest
        if self._clock.now_s() - self._read_s > LEASE_S or "AUTOPILOT_VERSION" not in latest:
            return False
        if not latest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED:
            raise self._refusal("SYS_HITL is 1, but its real outputs are still live. Restart the board.")
        if self._confirmed_board not in (None, self._board()):
            raise self._refusal("this is another board than the one that was confirmed. Start again.")
        return True

    def _board(self) -> str:
        version = self.channel.latest["AUTOPILOT_VERSION"]
        return f"{version.uid}/{bytes(version.uid2).hex()}"

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._name}: {cause}")

    def close(self) -> None:
        """A board that we were flying is not left armed."""
        channel = self.channel

        def disarmed() -> bool:
            if channel.due("disarm", 0.05):
                channel.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, FORCE)
                channel.request(mavlink.MAVLINK_MSG_ID_HEARTBEAT)
            heartbeats = (each for each in channel.receive() if each.get_type() == "HEARTBEAT")
            return any(not each.base_mode & ARMED for each in heartbeats)

        if self.trusted:
            self.trusted = False
            wait_for(self._clock, disarmed, DISARM_TIMEOUT_S)
        channel.port.close()
