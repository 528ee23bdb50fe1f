"""Importing a ground station's MAVLink tlog, of either autopilot."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...models.core.errors import InputError
from ...models.core.frames import attitude_from_euler
from ...models.core.words import counted, listed
from ..units import ACCELERATION, RATE
from .airframes import Parameters, Wiring
from .ardupilot_setup import ardupilot_airframe, ardupilot_firmware, ardupilot_wiring
from .autopilot_log import AutopilotLog, autopilot_draft
from .draft import Draft
from .px4_setup import px4_airframe, px4_wirings
from .records import OFFSET, Table, columns, has, where
from .series import Series
from .tlog_clock import TlogClock
from .tlog_records import COMPONENT, SYSTEM, parse_tlog

Messages = Mapping[str, Table]

ARDUPILOT, PX4 = 3, 12  # in a heartbeat
ARMED = 128
STANDBY = 3
ON_GROUND = 1
INT32 = 6
PX4_PORTS = {"PWM_AUX": 1}
IMU_FIELDS = ("xgyro", "ygyro", "zgyro", "xacc", "yacc", "zacc")
MILLI_UNITS = np.repeat([RATE["mrad/s"], ACCELERATION["mg"]], 3)
IMU_SCALES = {"HIGHRES_IMU": 1.0, "RAW_IMU": MILLI_UNITS, "SCALED_IMU": MILLI_UNITS}
ATTITUDES = ("ATTITUDE_QUATERNION", "ATTITUDE")
ARDUPILOT_ESCS = ("ESC_TELEMETRY_1_TO_4", "ESC_TELEMETRY_5_TO_8", "ESC_TELEMETRY_9_TO_12")
MESSAGES = (
    *("HEARTBEAT", "PARAM_VALUE", "STATUSTEXT", "EXTENDED_SYS_STATE", "SYS_STATUS", "LOCAL_POSITION_NED"),
    *("SERVO_OUTPUT_RAW", "ESC_STATUS", *ARDUPILOT_ESCS, *IMU_SCALES, *ATTITUDES),
)
UNKNOWN_MILLIVOLTS = 65535


def read_tlog(path: Path) -> Draft:
    file = parse_tlog(path.read_bytes(), MESSAGES)
    messages, notes = _of_one_vehicle(file.messages)
    heartbeat = messages["HEARTBEAT"]
    is_px4, mav_type = heartbeat["autopilot"][-1] == PX4, int(heartbeat["type"][-1])
    parameters = _parameters(messages.get("PARAM_VALUE"), is_px4)
    said = [text.decode(errors="replace") for text in messages.get("STATUSTEXT", {}).get("text", ())]
    airframe = (
        px4_airframe(parameters, mav_type) if is_px4 else ardupilot_airframe(parameters, said, mav_type)
    )
    log = AutopilotLog("mavlink-tlog", "PX4" if is_px4 else ardupilot_firmware(said), airframe, notes=notes)
    log.damaged_at, log.cut_short = file.damaged_at, file.cut_short

    def most_frequent(*names: str) -> str | None:
        counts = {name: len(messages[name][OFFSET]) for name in names if name in messages}
        return max(counts, key=counts.__getitem__, default=None)

    # PX4's RAW_IMU has no units.
    imu = most_frequent(*(name for name in IMU_SCALES if not (is_px4 and name == "RAW_IMU")))
    attitude = most_frequent(*ATTITUDES)
    clock = TlogClock(messages[attitude or imu or "HEARTBEAT"])
    if clock.restarts:
        log.notes.append(
            f"The vehicle's clock starts again {counted(clock.restarts, 'time')}. The parts are placed by "
            "the ground station's clock."
        )

    def series(table: Table, *fields: str) -> Series:
        return Series(clock.time_s(table), columns(table, *fields))

    if imu:
        table = messages[imu]
        table = where(table, table["id"] == table["id"].min()) if "id" in table else table
        log.imu = Series(clock.time_s(table), columns(table, *IMU_FIELDS) * IMU_SCALES[imu])
        log.imu_offsets = table[OFFSET]
    elif attitude:
        log.imu = series(messages[attitude], "rollspeed", "pitchspeed", "yawspeed")
        log.imu_offsets = messages[attitude][OFFSET]
    if attitude == "ATTITUDE":
        angles = series(messages[attitude], "roll", "pitch", "yaw")
        log.attitude = Series(angles.time_s, attitude_from_euler(angles.values))
    elif attitude:
        log.attitude = series(messages[attitude], "q1", "q2", "q3", "q4")
    if table := messages.get("LOCAL_POSITION_NED"):
        log.motion = series(table, "x", "y", "z", "vx", "vy", "vz")
    if table := messages.get("SYS_STATUS"):
        log.voltage = Series(clock.time_s(table), table["voltage_battery"] % UNKNOWN_MILLIVOLTS / 1e3)
    log.on_ground, log.detects_landings = _on_ground(messages, clock, is_px4)
    _read_motors(messages, parameters, clock, log, is_px4)
    return autopilot_draft(log)


def _of_one_vehicle(messages: Messages) -> tuple[Messages, list[str]]:
    """Ground stations, radios and gimbals are in the file too."""
    beats: Counter[tuple[int, int]] = Counter()
    if table := messages.get("HEARTBEAT"):
        table = where(table, np.isin(table["autopilot"], (ARDUPILOT, PX4)))
        beats.update(zip(table[SYSTEM].tolist(), table[COMPONENT].tolist(), strict=True))
    if not beats:
        raise InputError(
            "this tlog has no heartbeat from PX4 or ArduPilot. Record it while the vehicle is connected."
        )

    def sent_by(sender: tuple[int, int]) -> Messages:
        sent = {
            name: where(table, (table[SYSTEM] == sender[0]) & (table[COMPONENT] == sender[1]))
            for name, table in messages.items()
        }
        return {name: table for name, table in sent.items() if has(table)}

    sent = {sender: sent_by(sender) for sender in beats}
    chosen = max(sent, key=lambda sender: sum(len(table[OFFSET]) for table in sent[sender].values()))
    others = sorted({system for system, _ in beats} - {chosen[0]})
    note = f"Only system {chosen[0]}, which sent the most, is imported. The log also has {listed(others)}."
    return sent[chosen], [note] if others else []


def _parameters(table: Table | None, is_px4: bool) -> Parameters:
    if table is None:
        return {}
    values = table["param_value"].copy()
    # PX4 puts an integer's bytes into the float.
    numbers = np.where(is_px4 & (table["param_type"] == INT32), values.view("<i4"), values.astype(float))
    names = [name.partition(b"\0")[0].decode(errors="replace") for name in table["param_id"].tolist()]
    return dict(zip(names, numbers.tolist(), strict=True))


def _on_ground(messages: Messages, clock: TlogClock, is_px4: bool) -> tuple[Series, bool]:
    if (table := messages.get("EXTENDED_SYS_STATE")) and (table["landed_state"] > ON_GROUND).any():
        return Series(clock.time_s(table), table["landed_state"] == ON_GROUND), True
    table = messages["HEARTBEAT"]
    detects = not is_px4 and bool((table["system_status"] > STANDBY).any())  # a landed copter stands by
    has_landed = (table["system_status"] == STANDBY) & detects
    return Series(clock.time_s(table), (table["base_mode"] & ARMED == 0) | has_landed), detects


def _read_motors(
    messages: Messages, parameters: Parameters, clock: TlogClock, log: AutopilotLog, is_px4: bool
) -> None:
    wirings = (
        px4_wirings(parameters, log.airframe) if is_px4 else {"": ardupilot_wiring(parameters, log.airframe)}
    )
    bank, wiring = next(iter(wirings.items()), ("", None))
    if table := messages.get("SERVO_OUTPUT_RAW"):
        table = where(table, table["port"] == PX4_PORTS.get(bank, 0))
        fields = [f"servo{pin}_raw" for pin in (wiring.pins if wiring else ())]
        if log.airframe.other:
            log.outputs = Series(
                clock.time_s(table), columns(table, *(f"servo{n}_raw" for n in range(1, 17)))
            )
        elif wiring and has(table, *fields):
            log.set_commands(clock.time_s(table), columns(table, *fields), wiring)
        else:
            log.notes.append("motors/command is left out: the outputs that were sent are not the motors'.")
    if wiring and not log.airframe.other:
        log.rpm = _rpm(messages, clock, wiring, is_px4)


def _rpm(messages: Messages, clock: TlogClock, wiring: Wiring, is_px4: bool) -> list[Series]:
    rpm = []
    for pin in wiring.pins:
        group, slot = divmod(sorted(wiring.pins).index(pin) if is_px4 else pin - 1, 4)
        table = messages.get("ESC_STATUS" if is_px4 else ARDUPILOT_ESCS[min(group, 2)])
        if table is None or group > 2:
            return []
        table = where(table, table["index"] == 0) if is_px4 else table
        rpm.append(Series(clock.time_s(table), table["rpm"][:, [slot]].astype(float)))
    return rpm
