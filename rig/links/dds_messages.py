"""The uORB messages that cross PX4's uXRCE-DDS bridge. Their fields are the same from 1.15 to 1.17."""

import functools
from typing import Any, NamedTuple

from cyclonedds.idl import make_idl_struct, types

RELEASES = "1.15 to 1.17"
FORMAT_PROTOCOL = 1
NAME_BYTES, MOTOR_SLOTS = 50, 12

DdsMessage = Any  # a dataclass with the fields below

_CONTROL_FLAGS = "manual auto offboard position velocity altitude climb_rate acceleration attitude rates"
_OFFBOARD_FLAGS = "position velocity acceleration attitude body_rate thrust_and_torque direct_actuator"
# Each starts with `uint64 timestamp`, in µs.
_FIELDS = {
    "SensorCombined": "float32[3] gyro_rad, uint32 gyro_integral_dt, int32 accelerometer_timestamp_relative, "
    "float32[3] accelerometer_m_s2, uint32 accelerometer_integral_dt, uint8 accelerometer_clipping, "
    "uint8 gyro_clipping, uint8 accel_calibration_count, uint8 gyro_calibration_count",
    "ActuatorMotors": "uint64 timestamp_sample, uint16 reversible_flags, float32[12] control",
    "OffboardControlMode": ", ".join(f"bool {flag}" for flag in _OFFBOARD_FLAGS.split()),
    "VehicleControlMode": "bool flag_armed, bool flag_multicopter_position_control_enabled, "
    + "".join(f"bool flag_control_{flag}_enabled, " for flag in _CONTROL_FLAGS.split())
    + "bool flag_control_allocation_enabled, bool flag_control_termination_enabled, uint8 source_id",
    "VehicleCommand": "float32 param1, float32 param2, float32 param3, float32 param4, float64 param5, "
    "float64 param6, float32 param7, uint32 command, uint8 target_system, uint8 target_component, "
    "uint8 source_system, uint16 source_component, uint8 confirmation, bool from_external",
    "MessageFormatRequest": "uint16 protocol_version, char[50] topic_name",
    "MessageFormatResponse": "uint16 protocol_version, char[50] topic_name, bool success, "
    "uint32 message_hash",
}


class Px4Topic(NamedTuple):
    path: str  # as in dds_topics.yaml
    kind: str

    @property
    def is_from_px4(self) -> bool:
        return self.path.startswith("/fmu/out/")

    @property
    def fields(self) -> list[list[str]]:
        """Each as its type and its name."""
        return [field.split() for field in f"uint64 timestamp, {_FIELDS[self.kind]}".split(",")]

    @property
    def format_hash(self) -> int:
        """As PX4 works it out when it is built: 32-bit FNV-1a, over a line for each field."""
        value = 0x811C9DC5
        for byte in "".join(f"{kind} {name}\n" for kind, name in self.fields).encode():
            value = (value ^ byte) * 0x1000193 % 2**32
        return value

    @property
    def message_type(self) -> Any:
        return _message_type(self)[0]

    def message(self, **values: Any) -> DdsMessage:
        """The fields that are not given are zero. For such a timestamp, PX4 puts in its time of arrival."""
        make, zeros = _message_type(self)
        return make(**zeros | values)


IMU = Px4Topic("/fmu/out/sensor_combined", "SensorCombined")
CONTROL_MODE = Px4Topic("/fmu/out/vehicle_control_mode", "VehicleControlMode")
MOTORS_IN_FORCE = Px4Topic("/fmu/out/actuator_motors", "ActuatorMotors")  # not in a stock build
FORMAT_RESPONSE = Px4Topic("/fmu/out/message_format_response", "MessageFormatResponse")
MOTORS = Px4Topic("/fmu/in/actuator_motors", "ActuatorMotors")
OFFBOARD_MODE = Px4Topic("/fmu/in/offboard_control_mode", "OffboardControlMode")
COMMAND = Px4Topic("/fmu/in/vehicle_command", "VehicleCommand")
FORMAT_REQUEST = Px4Topic("/fmu/in/message_format_request", "MessageFormatRequest")
TOPICS = (IMU, CONTROL_MODE, MOTORS_IN_FORCE, FORMAT_RESPONSE, MOTORS, OFFBOARD_MODE, COMMAND, FORMAT_REQUEST)


@functools.cache
def _message_type(topic: Px4Topic) -> tuple[Any, dict[str, Any]]:
    annotations, zeros = {}, {}
    for kind, name in topic.fields:
        base, _, size = kind.rstrip("]").partition("[")
        element = bool if base == "bool" else getattr(types, base.replace("char", "uint8"))
        annotations[name] = types.array[element, int(size)] if size else element  # pyright: ignore
        zeros[name] = [0] * int(size) if size else 0
    return make_idl_struct(topic.kind, f"px4_msgs::msg::dds_::{topic.kind}_", annotations), zeros
