"""Asking ArduRover for its wheels and gyro, and turning them into odometry."""

import math

from ...models.core.errors import InputError
from ...models.rover.vehicle_file import Rover
from .ardurover import ENCODERS, ArduRover
from .link import Sample, Status
from .mavlink_messages import Message, mavlink
from .mavlink_streams import SLOW_HZ, SLOW_LINK_FIX, Subscription
from .wheel_odometry import STILL_FOR_S, WheelOdometry

RATES_HZ = (25.0, 10.0)  # its 50 Hz loop sends no stream faster than 40
FAST_BYTES = 400  # the IMU, and the group that the wheels come in
FACTORY_GROUP_HZ = 1
LEAST_SHARE = 0.4

_WHEELS, _IMU = mavlink.MAVLINK_MSG_ID_WHEEL_DISTANCE, mavlink.MAVLINK_MSG_ID_RAW_IMU
_HEALTH, _POSITION = mavlink.MAVLINK_MSG_ID_SYS_STATUS, mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED


class RoverStreams(Subscription):
    def __init__(self, autopilot: ArduRover, rover: Rover, status: Status) -> None:
        super().__init__(autopilot.channel, RATES_HZ, FAST_BYTES)
        self._autopilot, self._rover, self._bad_input = autopilot, rover, status.bad_input
        slow = dict.fromkeys((_HEALTH, _POSITION, autopilot.estimator_message), SLOW_HZ)
        self._asked_hz = {_WHEELS: self.rate_hz, _IMU: self.rate_hz} | slow
        self._optional = {_POSITION}
        self._stream_hz = {"odometry": self.rate_hz, "battery": SLOW_HZ}
        self._odometry: WheelOdometry | None = None
        self._count_m: list[float] = []
        self._gyro = (-math.inf, math.nan)  # arrival, rad/s
        self.restart_counts()

    def restart_counts(self) -> None:
        super().restart_counts()
        self._bad_input.clear()
        self._channel.damaged = 0

    def are_wheels_still(self) -> bool:
        newest_s = self._last_s.get("odometry", 0.0)
        return self._odometry is None or newest_s - self._odometry.moved_s >= STILL_FOR_S

    def _request(self, key: int, rate_hz: float) -> None:
        """WHEEL_DISTANCE has no interval of its own. It comes only with its whole group."""
        if key == _WHEELS:
            group = mavlink.MAV_DATA_STREAM_EXTRA3
            self._channel.mav.request_data_stream_send(*self._channel.target, group, round(rate_hz), 1)
        else:
            super()._request(key, rate_hz)

    def leave(self) -> None:
        """It saves a group's rate, which would crowd a radio from then on."""
        self._request(_WHEELS, FACTORY_GROUP_HZ)

    def check(self, window_s: float) -> None:
        for key in (_WHEELS, _IMU):
            name, achieved_hz = mavlink.mavlink_map[key].msgname, self._seen[key] / window_s
            if not achieved_hz:
                raise InputError(
                    f"the autopilot does not send {name}. Reboot it if its encoders were just set up, and "
                    "close any ground station that sets stream rates on this port."
                )
            if achieved_hz < LEAST_SHARE * self.rate_hz:
                raise InputError(
                    f"the link is too slow: {name} comes at {achieved_hz:.0f} Hz. {SLOW_LINK_FIX}"
                )

    def take(self, message: Message, now_s: float) -> Sample | None:
        key = message.get_msgId()
        self._seen[key] += 1
        if self._channel.damaged:
            self._bad_input["garbled"] += self._channel.damaged
            self._channel.damaged = 0
        if key == _HEALTH:
            return self._battery(message, now_s)
        if not self._autopilot.encoders:
            return None
        odometry = self._odometry = self._odometry or self._start_odometry()
        if key == _IMU and message.id == 0:
            self._gyro = (now_s, -message.zgyro / 1e3)
            odometry.add_gyro(self._gyro[1])
        return self._wheels(odometry, message, now_s) if key == _WHEELS else None

    def _start_odometry(self) -> WheelOdometry:
        """Its own radii only take its metres back to counts. The vehicle file's then apply."""
        values, names = self._autopilot.values, [ENCODERS[place] for place in self._autopilot.encoders]
        left_rad, right_rad = (math.tau / values[f"{name}_CPR"] for name in names)
        self._count_m = [math.tau / values[f"{name}_CPR"] * values[f"{name}_RADIUS"] for name in names]
        return WheelOdometry(self._rover, (left_rad, right_rad), 1 / self.rate_hz, 2**32, self._bad_input)

    def _wheels(self, odometry: WheelOdometry, message: Message, now_s: float) -> Sample | None:
        places = zip(self._autopilot.encoders, self._count_m, strict=True)
        left, right = (message.distance[place] / count_m for place, count_m in places)
        if message.count < 2 or not abs(left) + abs(right) < 2**33:
            self._bad_input["garbled"] += 1
            return None
        sample = odometry.take(self._clock.to_ours(message.time_usec / 1e6, now_s), now_s, (left, right))
        if sample is None:
            return None
        if now_s - self._gyro[0] < 2 / self.rate_hz:  # the next mean starts where this one ends
            odometry.add_gyro(self._gyro[1])
        return self._sample("odometry", sample.time_s, now_s, list(sample.values))
