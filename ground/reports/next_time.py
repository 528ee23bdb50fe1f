"""What a log lacked, and how its autopilot can be set to log that next time."""

from collections.abc import Mapping
from typing import Any

from ...logs.store import Run
from ...models.core.signals import OTHER_AIRFRAME
from ...models.ensemble.decoding import SLOWEST_TRAINED_HZ

SLOWEST_STATE_HZ = 9  # 10 Hz, with some slack

# signal → (its name, what it would allow)
WANTED = {
    "imu": ("the gyro and the accelerometer at 50 Hz or more", "to tell the inertia and the motor lag"),
    "command": ("motor commands at 50 Hz or more", "to tell the motor lag and the thrust in reserve"),
    "state": ("position, velocity and attitude at 10 Hz or more", "to mirror more than body rates"),
}
_ONBOARD = "A telemetry log holds only what the radio carried: analyze the autopilot's own log"
_PX4_HIGH_RATE = "Add 16 (high rate) to SDLOG_PROFILE, and reboot"
_CRAZYFLIE_BLOCK = "In the SD card's config.txt, under on:fixedFrequency at 100 Hz or more, list"
HOW = {
    "px4": {
        "imu": f"{_PX4_HIGH_RATE}; it logs sensor_combined at full rate.",
        "command": f"{_PX4_HIGH_RATE}; it logs actuator_motors, or actuator_outputs, at full rate.",
        "state": "Keep 1 (the default set) in SDLOG_PROFILE, and give it GPS or motion capture.",
    },
    "ardupilot": {
        "imu": "Set bit 18 (fast IMU) of LOG_BITMASK, and LOG_FILE_RATEMAX to 0.",
        "command": "Set bit 10 (RC output) of LOG_BITMASK. Current firmware writes RCOU at only 10 Hz, so "
        "for more, record the flight with `mirrorrig fly` over a wired link, or log ESC telemetry and use "
        "--motors speed.",
        "state": "Set bits 1 (attitude) and 2 (GPS) of LOG_BITMASK, and give it GPS or motion capture.",
    },
    "mavlink": {
        "imu": f"{_ONBOARD}, or raise the RAW_SENS stream's rate to 50 (SR1_RAW_SENS, on ArduPilot).",
        "command": f"{_ONBOARD}, or raise the RC_CHAN stream's rate to 50 (SR1_RC_CHAN, on ArduPilot).",
        "state": f"{_ONBOARD}, or raise the POSITION and EXTRA1 streams' rates to 10.",
    },
    "crazyflie": {
        "imu": f"{_CRAZYFLIE_BLOCK} gyro.x, .y and .z, and acc.x, .y and .z.",
        "command": f"{_CRAZYFLIE_BLOCK} motor.m1 to motor.m4.",
        "state": f"{_CRAZYFLIE_BLOCK} stateEstimate.x, .y, .z, .vx, .vy, .vz, .qx, .qy, .qz and .qw.",
    },
    "csv": dict.fromkeys(WANTED, "Add those columns, and name them in the column map."),
    "live": dict.fromkeys(
        WANTED, "Use a faster link, or add the onboard log with `mirrorrig import --into`."
    ),
}


def log_next_time(run: Run) -> list[dict[str, Any]]:
    """For each signal that is missing or slow: its `signal`, its `rate_hz` if logged, and a `message`."""
    recording, how = run.recording, HOW[_autopilot(run.attributes)]
    if any(OTHER_AIRFRAME in stream.attributes for stream in recording.streams.values()):
        return []  # no signal would help
    needs = {
        "imu": ("imu", ("gyro", "accel"), SLOWEST_TRAINED_HZ),
        "command": ("motors", ("command",), SLOWEST_TRAINED_HZ),
        "state": ("state", ("position", "velocity", "attitude"), SLOWEST_STATE_HZ),
    }
    advice = []
    for signal, (stream, signals, slowest_hz) in needs.items():
        step_s = recording.streams[stream].step_s if recording.has(stream, *signals) else 0.0
        rate_hz = 1 / step_s if step_s else None
        if rate_hz is None or rate_hz < slowest_hz:
            name, purpose = WANTED[signal]
            now = f" (this log has {rate_hz:.0f} Hz)" if rate_hz else ""
            message = f"Log {name}{now}, {purpose}. {how[signal]}"
            advice.append({"signal": signal, "rate_hz": rate_hz, "message": message})
    return advice


def _autopilot(attributes: Mapping[str, Any]) -> str:
    """An importer's format starts with its autopilot's name."""
    named = attributes.get("source", {}).get("format", "").partition("-")[0]
    return named if named in HOW else "live" if attributes["kind"] == "live" else "csv"
