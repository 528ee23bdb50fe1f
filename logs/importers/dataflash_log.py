"""Importing an ArduPilot dataflash log, from Copter 3.2 on."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.frames import attitude_from_euler
from .airframes import Airframe, Parameters, Wiring, whole, with_rotors
from .ardupilot_setup import ardupilot_airframe, ardupilot_firmware, ardupilot_wiring
from .autopilot_log import AutopilotLog, autopilot_draft
from .dataflash_records import DataflashFile, parse_binary, parse_text
from .draft import Draft
from .records import OFFSET, Table, columns, has, where
from .series import Series

Messages = Mapping[str, Table]

IMUS = ("IMU", "IMU2", "IMU3")  # until 4.1, which numbers them in a field
ESTIMATORS = {3: "XKF", 2: "NKF", 1: "EKF"}  # by AHRS_EKF_TYPE
OLD_ESCS = [f"ESC{number}" for number in range(1, 9)]
MESSAGES = (
    *("PARM", "MSG", "EV", "ATT", "ANG", "RCOU", "RCO2", "RCO3", "ESC", "BAT", "CURR", *IMUS, *OLD_ESCS),
    *(f"{estimator}{part}" for estimator in ESTIMATORS.values() for part in (1, 4)),
)
IMU_FIELDS = ("GyrX", "GyrY", "GyrZ", "AccX", "AccY", "AccZ")
MOTION_FIELDS = ("PN", "PE", "PD", "VN", "VE", "VD")
HAS_POSITION = 0b11000  # relative or absolute, in the estimator's status
ARMED, DISARMED, LANDED, NOT_LANDED = 10, 11, 18, 28  # events
LIKE_A_MOTOR = 0.8  # an output's correlation with the mean of the first four


def read_dataflash(path: Path) -> Draft:
    return _draft(parse_binary(path.read_bytes(), MESSAGES), "ardupilot-dataflash")


def read_dataflash_text(path: Path) -> Draft:
    return _draft(parse_text(path.read_bytes(), MESSAGES), "ardupilot-text")


def _draft(file: DataflashFile, name: str) -> Draft:
    parameters = {}
    if has(table := file.messages.get("PARM", {}), "Name", "Value"):
        parameters = dict(zip(_texts(table["Name"]), table["Value"].tolist(), strict=True))
    said = _texts(file.messages.get("MSG", {}).get("Message", np.empty(0)))
    timed = {key: table for key, table in file.messages.items() if table.keys() & {"TimeUS", "TimeMS"}}
    if not timed and file.messages.keys() & {"IMU", "ATT"}:
        raise InputError(
            "its messages have no times, as before ArduPilot 3.1. Import the flight's tlog instead."
        )
    log = AutopilotLog(name, ardupilot_firmware(said), ardupilot_airframe(parameters, said))
    log.damaged_at, log.cut_short = file.damaged_at, file.cut_short

    if imu := _imu(timed, parameters):
        log.imu, log.imu_offsets = _series(imu, *IMU_FIELDS), imu[OFFSET]
    if angles := [timed[key] for key in ("ATT", "ANG") if has(timed.get(key), "Roll", "Pitch", "Yaw")]:
        degrees = _series(max(angles, key=lambda table: len(table[OFFSET])), "Roll", "Pitch", "Yaw")
        log.attitude = Series(degrees.time_s, attitude_from_euler(np.radians(degrees.values)))
    log.motion, log.voltage = _motion(timed, parameters), _voltage(timed)
    if log.imu and log.imu_offsets is not None and has(events := file.messages.get("EV", {}), "Id"):
        log.on_ground = _on_ground(events, Series(log.imu_offsets, log.imu.time_s))
        log.detects_landings = NOT_LANDED in events["Id"]
    _read_motors(timed, parameters, log)
    return autopilot_draft(log)


def _texts(cells: np.ndarray) -> list[str]:
    return [cell.partition(b"\0")[0].decode(errors="replace") for cell in cells.tolist()]


def _time_s(table: Table) -> FloatArray:
    return table["TimeUS"] / 1e6 if "TimeUS" in table else table["TimeMS"] / 1e3


def _series(table: Table, *fields: str) -> Series:
    return Series(_time_s(table), columns(table, *fields))


def _instance(table: Table, number: int) -> Table:
    field = next((name for name in ("I", "C", "Inst", "Instance") if name in table), None)
    return table if field is None else where(table, table[field] == number)


def _imu(messages: Messages, parameters: Parameters) -> Table | None:
    """The first that the autopilot is set to use."""
    found = {}
    for number, name in enumerate(IMUS):
        table = _instance(messages["IMU"], number) if "I" in messages.get("IMU", {}) else messages.get(name)
        if has(table, *IMU_FIELDS):
            found[name.replace("IMU", "INS_USE")] = table
    return max(found.items(), key=lambda each: whole(parameters, each[0], 1))[1] if found else None


def _motion(messages: Messages, parameters: Parameters) -> Series | None:
    """From the first core of the estimator in use."""
    for name in (ESTIMATORS.get(whole(parameters, "AHRS_EKF_TYPE")), *ESTIMATORS.values()):
        if has(table := _instance(messages.get(f"{name}1", {}), 0), *MOTION_FIELDS):
            motion = _series(table, *MOTION_FIELDS)
            motion.values[~motion.values.any(axis=1)] = np.nan  # not yet started
            if has(status := _instance(messages.get(f"{name}4", {}), 0), "SS"):
                flags = Series(_time_s(status), status["SS"].astype(np.int64)).last_said(motion.time_s)
                motion.values[flags & HAS_POSITION == 0] = np.nan
            return motion
    return None


def _voltage(messages: Messages) -> Series | None:
    for name in ("BAT", "CURR"):
        if has(table := _instance(messages.get(name, {}), 0), "Volt"):
            volts = table["Volt"].astype(float)
            is_in_centivolts = name == "CURR" and np.median(volts) > 100  # until 3.4
            return Series(_time_s(table), volts / 100 if is_in_centivolts else volts)
    return None


def _on_ground(events: Table, time_by_offset: Series) -> Series | None:
    """Old events have no time, so all take that of the IMU sample before them."""
    take_off = NOT_LANDED if NOT_LANDED in events["Id"] else ARMED
    stops = (ARMED, DISARMED, LANDED) if take_off == NOT_LANDED else (DISARMED,)
    events = where(events, np.isin(events["Id"], (take_off, *stops)))
    if not has(events):
        return None
    # It was on the ground before its first event, unless that is a landing.
    before = events["Id"][0] in (ARMED, NOT_LANDED)
    time_s = time_by_offset.last_said(np.append(0, events[OFFSET]))
    return Series(time_s, np.append(before, events["Id"] != take_off))


def _read_motors(messages: Messages, parameters: Parameters, log: AutopilotLog) -> None:
    outputs = {
        int(match[1]): _series(messages[name], field)
        for name in ("RCOU", "RCO2", "RCO3")
        for field in messages.get(name, ())
        if (match := re.fullmatch(r"(?:C|Ch|Chan)(\d+)", field))
    }
    wiring = ardupilot_wiring(parameters, log.airframe)
    if all(pin in outputs for pin in wiring.pins):
        time_s = outputs[min(wiring.pins)].time_s

        def on_pins(pins: list[int]) -> FloatArray:
            series = [outputs[pin] for pin in pins]
            return np.hstack([s.values if len(s.time_s) == len(time_s) else s.held(time_s) for s in series])

        if log.airframe.assumed and (count := _motor_count(on_pins(sorted(outputs)[:8]))) > 4:
            log.airframe = Airframe(with_rotors(count))
        if log.airframe.other:
            log.outputs = Series(time_s, on_pins(sorted(outputs)))
        else:
            log.set_commands(time_s, on_pins(list(wiring.pins)), wiring)
    if not log.airframe.other:
        log.rpm = _rpm(messages, parameters, wiring)


def _motor_count(outputs: FloatArray) -> int:
    """The oldest logs do not name their frame, but further motors rise and fall with the first four."""
    alike = (
        np.corrcoef(outputs[:, :4].mean(axis=1), outputs[:, 4:], rowvar=False) if outputs[2:, 4:].size else 0
    )
    return 4 + int(np.sum(np.atleast_2d(alike)[0, 1:] > LIKE_A_MOTOR))


def _rpm(messages: Messages, parameters: Parameters, wiring: Wiring) -> list[Series]:
    if has(messages.get("ESC"), "Instance", "RPM"):
        tables = [_instance(messages["ESC"], pin - 1) for pin in wiring.pins]
    elif "SERVO_BLH_POLES" in parameters:  # before it, the speeds were electrical
        tables = [messages.get(OLD_ESCS[sorted(wiring.pins).index(pin)], {}) for pin in wiring.pins]
    else:
        return []
    return [_series(table, "RPM") for table in tables] if all(has(each, "RPM") for each in tables) else []
