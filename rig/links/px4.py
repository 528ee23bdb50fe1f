"""PX4's modes, outputs and the parameters that make it safe to fly from outside."""

from collections.abc import Sequence

from ...logs.motor_numbers import (
    PX4_DSHOT_TOP,
    PX4_FIRST_MOTOR_FUNCTION,
    PX4_GEOMETRY,
    PX4_ROTOR_SIGNS,
    px4_dshot_range,
)
from ...models.core.errors import InputError
from .link import Setpoint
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
from .mavlink_messages import EscStatus, Message, mavlink

POSITION, OFFBOARD, TERMINATION = 3 << 16, 6 << 16, 10 << 16
HOLD, RETURN, LAND = (4 << 16 | sub_mode << 24 for sub_mode in (3, 5, 6))
FIRST_MOTOR_FUNCTION, DSHOT_TOP = PX4_FIRST_MOTOR_FUNCTION, PX4_DSHOT_TOP

WAKE_COMMANDER = 0  # VEHICLE_CMD_CUSTOM_0, which nothing acts on or answers
WAKE_TIMES = 5  # with as many setpoints, since any may be lost

_BANKS = ("PWM_MAIN", "PWM_AUX")  # in the order of SERVO_OUTPUT_RAW's ports

NEEDS = (
    Need("COM_OBL_RC_ACT", one_of(4), "land when our setpoints stop, instead of waiting for a pilot"),
    Need(
        "COM_OF_LOSS_T",
        within(0.2, SETPOINT_TIMEOUT_S, SETPOINT_TIMEOUT_S),
        "our last thrust and rates stay in force for this long",
    ),
    Need("COM_DISARM_LAND", within(0.1, 5, 2), "disarm after a landing that we do not see"),
    Need("COM_DISARM_PRFLT", within(5, 30, 10), "disarm if we die before take-off, but leave time for one"),
    Need("MAV_FWDEXTSP", one_of(1), "otherwise it ignores our setpoints"),
    Need("NAV_RCL_ACT", one_of(3, 0), f"land if the transmitter is lost, {LAND_NOT_RETURN}"),
    Need("NAV_DLL_ACT", one_of(3, 0), f"land if the data link is lost, {LAND_NOT_RETURN}"),
    Need("COM_LOW_BAT_ACT", one_of(2, 0), f"land on a low battery, {LAND_NOT_RETURN}"),
    Need("GF_ACTION", one_of(5, 0, 1), "land at its own geofence, instead of hovering there or flying home"),
)
NEEDS_IF_PRESENT = (
    Need("COM_FLTT_LOW_ACT", one_of(1, 0), f"only warn when flight time runs low, {LAND_NOT_RETURN}"),
    Need("COM_FLT_TIME_MAX", within(-1, 0, -1), "at this time limit it would climb and fly home"),
    Need("COM_WIND_MAX_ACT", one_of(5, 0, 1), f"land in high wind, {LAND_NOT_RETURN}"),
    Need("COM_IMB_PROP_ACT", one_of(2, -1, 0), f"land with an unbalanced propeller, {LAND_NOT_RETURN}"),
    Need("COM_ACT_FAIL_ACT", one_of(2, 0), f"land if a motor fails, {LAND_NOT_RETURN}"),
)
MOCAP_NEEDS = (
    Need("EKF2_EV_CTRL", bits(0b1011), "take position, height and heading from motion capture"),
    Need("EKF2_HGT_REF", one_of(3), "measure height from motion capture's floor; reboot after this change"),
    Need("EKF2_GPS_CTRL", one_of(0), "with GPS on, its frame wins over motion capture's"),
)


class Px4(Autopilot):
    kind, name, oldest_version = "px4", "PX4", (1, 14)
    bytewise_integers = True
    imu_message = mavlink.MAVLINK_MSG_ID_HIGHRES_IMU
    esc_message = EscStatus.id
    estimator_message = mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS
    our_mode, our_mode_arguments = OFFBOARD, (6, 0)
    land_mode, land_mode_arguments = LAND, (4, 6)  # Descend shows as Land too
    needs_take_off_command = False
    checks_hold_for_any_mode = False
    motor_test_command = mavlink.MAV_CMD_ACTUATOR_TEST
    motor_test_fix = "Disarm it, press its safety switch, and set COM_MOT_TEST_EN to 1."
    missing_motors_fix = (
        " For motors on AUX outputs, add 'mavlink stream -d DEVICE -s SERVO_OUTPUT_RAW_1 -r 100' to "
        "etc/extras.txt on the SD card."
    )

    _setpoint_kind, _wakes_left = "", 0

    def inspect(self, with_mocap: bool) -> None:
        self.needs = [*NEEDS, *(MOCAP_NEEDS if with_mocap else ())]
        self.optional_names = ["BAT1_N_CELLS", *(need.name for need in NEEDS_IF_PRESENT)]
        self.parameters.read(
            [
                *("CA_ROTOR_COUNT", "THR_MDL_FAC", "COM_SPOOLUP_TIME"),
                *(name for names in PX4_GEOMETRY for name in names),
                *(need.name for need in self.needs),
            ]
        )
        self.needs += NEEDS_IF_PRESENT
        signs = [
            tuple((self.values[name] > 0) - (self.values[name] < 0) for name in row) for row in PX4_GEOMETRY
        ]
        if self.values["CA_ROTOR_COUNT"] != 4 or set(signs) != set(PX4_ROTOR_SIGNS):
            raise InputError(
                "its geometry (CA_ROTOR*) is not a quad X whose front right rotor turns anticlockwise. "
                "Only that frame is supported."
            )
        self.motor_numbers = [1 + signs.index(rotor) for rotor in PX4_ROTOR_SIGNS]
        self._find_motors([FIRST_MOTOR_FUNCTION + number - 1 for number in self.motor_numbers])

    def _find_motors(self, functions: list[int]) -> None:
        outputs = {f"{bank}_FUNC{pin}": pin for pin in range(1, 9) for bank in _BANKS}
        names = self.find_pins(outputs, functions)
        bank, *others = {name.partition("_FUNC")[0] for name in names}
        if others:
            raise InputError(
                "its motors are split between MAIN and AUX outputs. Wire all four to one of them."
            )
        self.motor_port = _BANKS.index(bank)
        pins = [outputs[name] for name in names]
        limits = [(f"{bank}_MIN{pin}", f"{bank}_MAX{pin}") for pin in pins]
        self.parameters.read([f"{bank}_TIM0", *(name for pair in limits for name in pair)])
        if self.values[f"{bank}_TIM0"] < -1:  # DShot, which has its own range
            self.parameters.read(["DSHOT_MIN"])
            ranges = [px4_dshot_range(self.values["DSHOT_MIN"])] * 4
        else:
            ranges = [(self.values[low], self.values[high]) for low, high in limits]
        self.motors = [
            Motor(pin, low, high, sorted(pins).index(pin))
            for pin, (low, high) in zip(pins, ranges, strict=True)
        ]

    @property
    def thrust_is_linear(self) -> bool:
        return self.values["THR_MDL_FAC"] > 0  # its owner has given it the thrust curve

    @property
    def spool_up_s(self) -> float:
        return self.values["COM_SPOOLUP_TIME"]

    @property
    def battery_cells(self) -> int | None:
        cells = int(self.values.get("BAT1_N_CELLS", 0))
        return cells if cells > 0 else None

    def is_failsafe(self, heartbeat: Message) -> bool:
        return heartbeat.system_status == mavlink.MAV_STATE_CRITICAL or heartbeat.custom_mode == TERMINATION

    def after_setpoint(self, setpoint: Setpoint) -> None:
        """Its commander looks which controllers should run only twice a second, or after a command.

        Until then it would follow the last setpoint of the old kind.
        """
        kind = "learned" if getattr(setpoint, "learned", False) else type(setpoint).__name__
        if kind != self._setpoint_kind:
            self._setpoint_kind, self._wakes_left = kind, WAKE_TIMES
        if self._wakes_left:
            self._wakes_left -= 1
            self.channel.command(WAKE_COMMANDER)

    def thrust_under_rate_control(self, commands: Sequence[float]) -> float:
        """Its ATTITUDE_TARGET repeats the thrust of the last attitude setpoint."""
        return sum(map(self._thrust_for, commands)) / 4

    def _thrust_for(self, command: float) -> float:
        curve = self.values["THR_MDL_FAC"]
        return command * (1 - curve + curve * command)

    def test_motor(self, rotor: int, command: float, timeout_s: float) -> None:
        """It reads the value as thrust, and idles at 0. Only a time-out of 0 lets a motor stand still."""
        value, timeout_s = self._thrust_for(command), timeout_s if command else 0.0
        self.channel.command(self.motor_test_command, value, timeout_s, 0, 0, self.motor_numbers[rotor])

    def end_motor_test(self) -> None:
        for rotor in range(4):
            self.test_motor(rotor, 0.0, 0.0)
