"""The emulated PX4 with its uXRCE-DDS bridge and agent, built and set up as the companion's page says."""

import math
from collections import deque

from ...models.core.seeds import generator
from ...models.quadrotor.fleet import STEP_S
from ..links.dds_bus import Bus  # first, since it says what to install
from ..links.dds_messages import (
    COMMAND,
    CONTROL_MODE,
    FORMAT_PROTOCOL,
    FORMAT_REQUEST,
    FORMAT_RESPONSE,
    IMU,
    MOTOR_SLOTS,
    MOTORS,
    MOTORS_IN_FORCE,
    OFFBOARD_MODE,
    TOPICS,
    DdsMessage,
    Px4Topic,
)
from ..links.mavlink_messages import flipped, mavlink
from ..links.px4 import OFFBOARD
from .emulator import Board
from .mavlink_firmware import MOTOR_ROTORS
from .mavlink_flight import signal_for_thrust, thrust_for_signal
from .px4 import Px4Firmware
from .wire import loopback_socket

ROUND_TRIP_S = STEP_S  # through the client, the cable and the agent: a guess
AGENT_CLOCK_AHEAD_US = 1_700_000_000 * 10**6
RADIO_CHANNELS = 8
# Those that take a reboot, and the switch that only its owner can choose.
SET_BY_ITS_OWNER = {
    "IMU_INTEG_RATE": 500,
    "IMU_GYRO_RATEMAX": 1000,
    "UXRCE_DDS_SYNCT": 0,
    "UXRCE_DDS_PTCFG": 1,
    "RC_MAP_KILL_SW": 5,
}


class Px4DdsFirmware(Px4Firmware):
    """A motor command is obeyed in any mode, and stands until another comes or its own mixer starts again.

    `formats` holds each message's hash, and `topics` those in dds_topics.yaml. A stock build has a
    `poll_interval_s` of 0.01, and does not publish the motors.
    """

    def __init__(self, board: Board) -> None:
        with loopback_socket() as free:
            self.domain: int = free.getsockname()[1]
        self._bus, self._wire, self._rng = Bus(self.domain, as_px4=True), board.wire, generator(0, "dds")
        super().__init__(board)
        self.parameters |= SET_BY_ITS_OWNER
        self.kill_switch = False
        self.topics, self.poll_interval_s = set(TOPICS), 0.001
        self.formats = {each.path: each.format_hash for each in TOPICS}
        self.motor_commands_taken = 0
        self._on_their_way: deque[tuple[float, Px4Topic, DdsMessage]] = deque()
        self._imu_due_s, self._answered_us = self.now_s, 0
        self._handlers = {
            OFFBOARD_MODE: self._take_offboard_mode,
            COMMAND: lambda _: self.wake_commander(),
            MOTORS: self._take_motors,
            FORMAT_REQUEST: self._tell_format,
        }
        self.endpoint.senders[mavlink.MAVLINK_MSG_ID_RC_CHANNELS] = self._send_radio

    @property
    def uri(self) -> str:
        return f"dds:{self.domain}+{super().uri}"

    def close(self) -> None:
        self._bus.close()

    def step(self) -> None:
        arrival_s = self.now_s + ROUND_TRIP_S + self._wire.delay_s
        for topic in self._handlers:
            taken = [each for each in self._bus.take(topic) if self._passes(topic)]
            self._on_their_way.extend((arrival_s, topic, each) for each in taken)
        while self._on_their_way and self._on_their_way[0][0] <= self.now_s + STEP_S / 2:
            _, topic, message = self._on_their_way.popleft()
            self._handlers[topic](message)
        if self.kill_switch:
            self.airframe.drive_motors(0.0)

    def sense(self) -> None:
        if self.now_s + STEP_S / 2 < self._imu_due_s:
            return
        self._imu_due_s += max(1 / max(self.parameters["IMU_INTEG_RATE"], 50), self.poll_interval_s, STEP_S)
        airframe, curve = self.airframe, self.parameters["THR_MDL_FAC"]
        thrusts = [thrust_for_signal(airframe.motor_command.item(rotor), curve) for rotor in MOTOR_ROTORS]
        self._publish(
            MOTORS_IN_FORCE,
            timestamp_sample=self._answered_us if self.level == "motors" else self._stamp_us,
            control=thrusts + [math.nan] * (MOTOR_SLOTS - 4),
        )
        self._publish(IMU, gyro_rad=flipped(airframe.gyro), accelerometer_m_s2=flipped(airframe.accel))

    @property
    def _stamp_us(self) -> int:
        return self.now_us + (AGENT_CLOCK_AHEAD_US if self.parameters["UXRCE_DDS_SYNCT"] else 0)

    def _passes(self, topic: Px4Topic) -> bool:
        return topic in self.topics and not (self._wire.loss and self._rng.random() < self._wire.loss)

    def _publish(self, topic: Px4Topic, **values: object) -> None:
        if self._passes(topic):
            self._bus.write(topic, timestamp=self._stamp_us, **values)

    def _take_offboard_mode(self, mode: DdsMessage) -> None:
        if mode.position or mode.direct_actuator:
            self.offer("position" if mode.position else "motors")

    def _take_motors(self, motors: DdsMessage) -> None:
        self.motor_commands_taken += 1
        self._answered_us = motors.timestamp_sample
        if self.armed:
            thrusts = [motors.control[MOTOR_ROTORS.index(rotor)] for rotor in range(4)]
            curve = self.parameters["THR_MDL_FAC"]
            self.airframe.drive_motors(  # a NaN stops its motor
                [signal_for_thrust(min(each, 1.0), curve) if each > 0 else 0.0 for each in thrusts]
            )

    def _tell_format(self, request: DdsMessage) -> None:
        known = self.formats.get(bytes(request.topic_name).rstrip(b"\0").decode(errors="replace"))
        self._publish(
            FORMAT_RESPONSE,
            protocol_version=FORMAT_PROTOCOL,
            topic_name=request.topic_name,
            success=known is not None and request.protocol_version == FORMAT_PROTOCOL,
            message_hash=known or 0,
        )

    def update_control_mode(self) -> None:
        had_mixer = self.level != "motors"
        super().update_control_mode()
        if had_mixer and self.level == "motors":
            self.airframe.drive_motors(self.airframe.motor_command)
            self._answered_us = self._stamp_us
        self._publish(
            CONTROL_MODE,
            flag_armed=self.armed,
            flag_control_offboard_enabled=self.mode == OFFBOARD,
            flag_control_allocation_enabled=self.level != "motors",
        )

    def fly(self) -> bool:
        return False if self.level == "motors" else super().fly()

    def system_status(self) -> int:
        return mavlink.MAV_STATE_FLIGHT_TERMINATION if self.kill_switch else super().system_status()

    def sensors_present(self) -> int:
        return super().sensors_present() | mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER * self.transmitter

    def _send_radio(self) -> None:
        """A receiver may repeat its last frame when the transmitter is off."""
        self.mav.rc_channels_send(self.now_us // 1000, RADIO_CHANNELS, *[1500] * 18, 255)
