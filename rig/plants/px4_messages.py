"""PX4's HIL messages: sensors out, and actuator controls in."""

import math
from collections.abc import Sequence

from ...models.quadrotor.fleet import STEP_S
from ..links.mavlink_messages import ARMED, Codec, Message, flipped
from .body import ALL_OFF, Body
from .sensors import Cameras, Sensors

FRAME_STEPS = 2
FRAME_S = FRAME_STEPS * STEP_S  # 250 Hz, which PX4 expects
SLOW_EVERY_FRAMES, GPS_EVERY_FRAMES = 5, 25
IMU_FIELDS, MAGNETOMETER_FIELDS, BAROMETER_FIELDS = 0x3F, 0x1C0, 0x1A00
LOCKSTEP = 1  # in the controls' flags
GPS_ERROR_CM, SATELLITES, FIX_3D = 30, 16, 3


def outputs_of(controls: Message) -> Sequence[float]:
    return controls.controls if controls.mode & ARMED else ALL_OFF


class SensorFrames:
    """With `cameras`, their poses take the place of GPS."""

    def __init__(self, body: Body, seed: int, cameras: Cameras | None) -> None:
        self._body, self._sensors, self._cameras = body, Sensors(body, seed), cameras
        self._frames = 0
        self._slow: tuple[float, ...] = ()

    def start_again(self) -> None:
        self._body.put_back()
        self._frames = 0

    def send_next(self, mav: Codec) -> None:
        """Advance the body by a frame. The IMU goes last, since it is what moves PX4's clock on."""
        body, frame = self._body, self._frames
        for _ in range(FRAME_STEPS):
            body.step()
        self._frames += 1
        time_us, fields = round(self._frames * FRAME_S * 1e6), IMU_FIELDS
        if self._cameras:
            self._cameras.send_if_due(mav, time_us / 1e6)
        elif frame % GPS_EVERY_FRAMES == 0:
            self._send_fix(mav, time_us)
        if frame % SLOW_EVERY_FRAMES == 0:
            fields |= MAGNETOMETER_FIELDS | BAROMETER_FIELDS
            pressure_pa, altitude_m, kelvin = self._sensors.air()
            field = flipped(self._sensors.field_gauss())
            self._slow = (*field, pressure_pa / 100, 0.0, altitude_m, kelvin - 273.15)
        accel, gyro = flipped(body.accel.tolist()), flipped(body.gyro.tolist())
        mav.hil_sensor_send(time_us, *accel, *gyro, *self._slow, fields, 0)

    def _send_fix(self, mav: Codec, time_us: int) -> None:
        fix = self._sensors.fix()
        north, east, down = (_limited(100 * each, 2**15) for each in flipped(fix.velocity))
        mav.hil_gps_send(
            time_us,
            FIX_3D,
            _limited(fix.latitude_deg * 1e7, 2**31),
            _limited(fix.longitude_deg * 1e7, 2**31),
            _limited(fix.altitude_m * 1e3, 2**31),
            GPS_ERROR_CM,
            GPS_ERROR_CM,
            round(math.hypot(north, east)),
            north,
            east,
            down,
            round(100 * math.degrees(math.atan2(east, north))) % 36000,
            SATELLITES,
        )


def _limited(value: float, limit: int) -> int:
    return round(max(1 - limit, min(limit - 1, value)))
