"""ArduCopter's modes, outputs and the parameters that make it safe to fly from outside."""

from ...logs import motor_numbers
from ...models.core.errors import InputError
from .mavlink_autopilot import (
    LAND_NOT_RETURN,
    SETPOINT_TIMEOUT_S,
    Autopilot,
    Motor,
    Need,
    bits,
    one_of,
    within,
)
from .mavlink_channel import OUR_SYSTEM, Channel
from .mavlink_messages import Message, mavlink

STABILIZE, ALT_HOLD, AUTO, GUIDED, LOITER, RTL, LAND = 0, 2, 3, 4, 5, 6, 9
BRAKE, SMART_RTL, AUTO_RTL = 17, 21, 27
FIRST_MOTOR_FUNCTION = motor_numbers.ARDUPILOT_FIRST_MOTOR_FUNCTION
EXTERNAL_NAVIGATION = 6  # as a source of the estimator
THRUST_AS_THRUST = 8  # in GUID_OPTIONS
ARMING_DELAY_S = 2.0
FULL_CELL_V = 4.2
# Greenwich, in 1e-7 degrees and mm. Indoors any place will do, but it takes a height of 0 for unset.
ORIGIN = (514_779_000, 0, 46_000)

_FAILSAFE_MODES = {AUTO, RTL, LAND, BRAKE, SMART_RTL, AUTO_RTL}
_FENCE_SWITCHES = ("FENCE_ENABLE", "FENCE_AUTOENABLE")
_GROUND_STATION_NAMES = ("SYSID_MYGCS", "MAV_GCS_SYSID")  # renamed in 4.7

NEEDS = (
    Need("FS_GCS_ENABLE", one_of(5), "land when our heartbeats stop, instead of hovering for ever"),
    Need("FS_GCS_TIMEOUT", within(0.5, 1, 1), "it drifts for this long before that landing starts"),
    Need(
        "FS_OPTIONS",
        bits(8 | 16),
        "no other failsafe breaks off that landing, and our exit leaves a pilot in control",
    ),
    Need("FS_THR_ENABLE", one_of(3, 0), "land if the transmitter is lost too, instead of climbing to return"),
    Need(
        "GUID_TIMEOUT",
        within(0.2, SETPOINT_TIMEOUT_S, SETPOINT_TIMEOUT_S),
        "our last thrust, rates or velocity stay in force for this long",
    ),
    Need(
        "GUID_OPTIONS",
        bits(THRUST_AS_THRUST, off=16 | 32),
        "read our thrust as thrust, not as a climb rate, and hold our positions",
    ),
    Need("ATC_ANGLE_BOOST", one_of(0), "otherwise it raises our thrust whenever it is tilted"),
    Need("BATT_FS_LOW_ACT", one_of(1, 0), f"land on a low battery, {LAND_NOT_RETURN}"),
    Need("BATT_FS_CRT_ACT", one_of(1, 0), f"land on a critical battery, {LAND_NOT_RETURN}"),
    Need("FS_DR_ENABLE", one_of(1, 0), f"land when it is dead reckoning, {LAND_NOT_RETURN}"),
)
NEEDS_IF_PRESENT = (
    Need("FENCE_ACTION", one_of(2, 0), f"land at its own fence, {LAND_NOT_RETURN}", _FENCE_SWITCHES),
    Need("BATT2_FS_LOW_ACT", one_of(1, 0), f"land on a low second battery, {LAND_NOT_RETURN}"),
    Need("BATT2_FS_CRT_ACT", one_of(1, 0), f"land on a critical second battery, {LAND_NOT_RETURN}"),
)
MOCAP_NEEDS = (
    Need("VISO_TYPE", one_of(1), "accept poses over MAVLink; reboot after this change"),
    Need("AHRS_EKF_TYPE", one_of(3), "only EKF3 has the sources below"),
    Need("EK3_SRC1_POSXY", one_of(EXTERNAL_NAVIGATION), "take position from motion capture"),
    Need("EK3_SRC1_POSZ", one_of(EXTERNAL_NAVIGATION), "take height from motion capture"),
    Need("EK3_SRC1_YAW", one_of(EXTERNAL_NAVIGATION), "take heading from motion capture"),
    Need("EK3_SRC1_VELXY", one_of(0, EXTERNAL_NAVIGATION), "do not wait for a velocity from GPS"),
    Need("EK3_SRC1_VELZ", one_of(0, EXTERNAL_NAVIGATION), "do not wait for a climb rate from GPS"),
)


def give_origin(channel: Channel) -> None:
    """With no GPS it has no origin, so no home, and will not arm. One that is set already stays.

    An origin that comes while its estimator starts is lost, and it then takes no other until it reboots.
    """
    if "GPS_GLOBAL_ORIGIN" in channel.latest or not channel.due("origin", 0.3):
        return
    report = channel.latest.get("EKF_STATUS_REPORT")
    if report is None or not report.flags & mavlink.EKF_ATTITUDE:
        channel.request(mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT)
    else:
        channel.mav.set_gps_global_origin_send(channel.target[0], *ORIGIN)
        channel.request(mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN)


class ArduCopter(Autopilot):
    kind, name, oldest_version = "ardupilot", "ArduCopter", (4, 5)
    bytewise_integers = False
    imu_message = mavlink.MAVLINK_MSG_ID_RAW_IMU
    esc_message = mavlink.MAVLINK_MSG_ID_ESC_TELEMETRY_1_TO_4
    estimator_message = mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT
    our_mode, our_mode_arguments = GUIDED, (GUIDED,)
    land_mode, land_mode_arguments = LAND, (LAND,)
    needs_take_off_command = True
    checks_hold_for_any_mode = True
    motor_test_command = mavlink.MAV_CMD_DO_MOTOR_TEST
    motor_test_fix = "Let it finish starting, press its safety switch, and release its emergency stop."

    def inspect(self, with_mocap: bool) -> None:
        self.optional_names = [*_FENCE_SWITCHES, *(need.name for need in NEEDS_IF_PRESENT)]
        self.parameters.read(["FRAME_CLASS", "FRAME_TYPE"])
        numbers = motor_numbers.ARDUPILOT_NUMBERS.get(int(self.values["FRAME_TYPE"]))
        if self.values["FRAME_CLASS"] != 1 or numbers is None:
            raise InputError(
                f"FRAME_CLASS {self.values['FRAME_CLASS']:g} with FRAME_TYPE {self.values['FRAME_TYPE']:g} "
                "is not a quad X whose front right rotor turns anticlockwise. Only that frame is supported."
            )
        self.parameters.search(_GROUND_STATION_NAMES, lambda: self.values.keys() & set(_GROUND_STATION_NAMES))
        watched = max(_GROUND_STATION_NAMES, key=self.values.__contains__)
        self.needs = [
            Need(watched, one_of(OUR_SYSTEM), "watch our heartbeats, and not another ground station's"),
            *NEEDS,
            *(MOCAP_NEEDS if with_mocap else ()),
        ]
        self.parameters.read(
            [
                *("MOT_PWM_MIN", "MOT_PWM_MAX", "MOT_THST_EXPO", "MOT_BAT_VOLT_MAX", "FS_EKF_THRESH"),
                *(each.name for each in self.needs),
            ]
        )
        self.needs += NEEDS_IF_PRESENT
        outputs = {f"SERVO{pin}_FUNCTION": pin for pin in range(1, 17)}
        names = self.find_pins(outputs, [FIRST_MOTOR_FUNCTION + number - 1 for number in numbers])
        low, high = self.values["MOT_PWM_MIN"], self.values["MOT_PWM_MAX"]
        self.motors = [Motor(outputs[name], low, high, outputs[name] - 1) for name in names]

    @property
    def thrust_is_linear(self) -> bool:
        return self.values["MOT_THST_EXPO"] > 0

    @property
    def spool_up_s(self) -> float:
        return ARMING_DELAY_S

    @property
    def battery_cells(self) -> int | None:
        cells = round(self.values["MOT_BAT_VOLT_MAX"] / FULL_CELL_V)
        return cells if cells > 0 else None

    def is_failsafe(self, heartbeat: Message) -> bool:
        # A low battery makes it critical in any mode, so the mode must be one that a failsafe chooses.
        mode = heartbeat.custom_mode
        its_choice = mode in _FAILSAFE_MODES or (mode == ALT_HOLD and self._estimator_has_failed())
        return heartbeat.system_status == mavlink.MAV_STATE_CRITICAL and its_choice

    def _estimator_has_failed(self) -> bool:
        report, limit = self.channel.latest.get("EKF_STATUS_REPORT"), self.values["FS_EKF_THRESH"]
        if report is None or limit <= 0:  # with no limit, that failsafe is off
            return False
        has_place = report.flags & (mavlink.EKF_POS_HORIZ_REL | mavlink.EKF_POS_HORIZ_ABS)
        return not has_place or max(report.velocity_variance, report.compass_variance) >= limit

    def test_motor(self, rotor: int, command: float, timeout_s: float) -> None:
        """Its test order is ours in every X frame. A pulse width needs no calibrated transmitter."""
        motor = self.motors[rotor]
        pulse_us = round(motor.low + command * (motor.high - motor.low))
        self.channel.command(
            self.motor_test_command, rotor + 1, mavlink.MOTOR_TEST_THROTTLE_PWM, pulse_us, timeout_s, 1
        )

    def end_motor_test(self) -> None:
        self.test_motor(0, 0.0, 0.0)

    def prepare_for_poses(self) -> None:
        if self.values.get("EK3_SRC1_POSXY") == EXTERNAL_NAVIGATION:
            give_origin(self.channel)
