"""Importing a PX4 ULog."""

import re
from pathlib import Path

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.words import listed
from ..motor_numbers import PX4_FIRST_MOTOR_FUNCTION
from .airframes import Wiring
from .autopilot_log import FASTER, AutopilotLog, autopilot_draft
from .draft import Draft
from .px4_setup import allocates, px4_airframe, px4_wirings, signal_for_thrust
from .records import OFFSET, Table, columns, has
from .series import Series
from .ulog_records import UlogFile, parse_ulog

TOPICS = (
    *("sensor_combined", "vehicle_angular_velocity", "vehicle_attitude", "vehicle_local_position"),
    *("actuator_motors", "actuator_outputs", "esc_status", "battery_status"),
    *("actuator_armed", "vehicle_land_detected"),
)
VALID_FLAGS = ("xy_valid", "z_valid", "v_xy_valid", "v_z_valid")
RESET_COUNTERS = ("xy_reset_counter", "z_reset_counter", "vxy_reset_counter", "vz_reset_counter")
MOTOR_PARAMETERS = re.compile(r"THR_MDL_FAC|DSHOT_MIN|CA_ROTOR|PWM_(MAIN_|AUX_)?(MIN|MAX|FUNC)")
STOPS = ("manual_lockdown", "kill", "force_failsafe", "termination")  # each has had two names


def read_ulog(path: Path) -> Draft:
    file = parse_ulog(path.read_bytes(), TOPICS)
    log = AutopilotLog("px4-ulog", _firmware(file), px4_airframe(file.parameters))
    log.damaged_at, log.cut_short = file.damaged_at, file.cut_short
    for topic, fields in (
        ("sensor_combined", [*_array("gyro_rad", 3), *_array("accelerometer_m_s2", 3)]),
        ("vehicle_angular_velocity", _array("xyz", 3)),
    ):
        if log.imu is None and (table := _first(file, topic, *fields)):
            log.imu, log.imu_offsets = _series(table, *fields), table[OFFSET]
    if table := _first(file, "vehicle_attitude", *_array("q", 4)):
        log.attitude = _series(table, *_array("q", 4))
    if table := _first(file, "vehicle_local_position", "x", "y", "z", "vx", "vy", "vz"):
        log.motion = _motion(table)
    if table := _first(file, "battery_status", "voltage_v"):
        log.voltage = Series(_time_s(table), table["voltage_v"].astype(float))
    _read_ground_state(file, log)
    if not log.airframe.other:
        _read_motors(file, log)
    elif table := _first(file, "actuator_outputs", "output[0]"):
        log.outputs = _series(table, *(name for name in table if name.startswith("output[")))
    return autopilot_draft(log)


def _array(name: str, count: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(count)]


def _first(file: UlogFile, topic: str, *fields: str) -> Table | None:
    return next((table for table in file.topics.get(topic, ()) if has(table, *fields)), None)


def _time_s(table: Table) -> FloatArray:
    return table["timestamp"] / 1e6


def _series(table: Table, *fields: str) -> Series:
    return Series(_time_s(table), columns(table, *fields))


def _firmware(file: UlogFile) -> str:
    release = file.info.get("ver_sw_release")
    return (
        "PX4 {}.{}.{}".format(*release.to_bytes(8)[4:7])
        if isinstance(release, int) and release > 0
        else "PX4"
    )


def _motion(table: Table) -> Series:
    motion = _series(table, "x", "y", "z", "vx", "vy", "vz")
    for flag in table.keys() & VALID_FLAGS:
        motion.values[table[flag] == 0] = np.nan
    for counter in table.keys() & RESET_COUNTERS:  # the estimate jumps there, and nothing may span that
        motion.values[1:][np.diff(table[counter]) != 0] = np.nan
    return motion


def _read_ground_state(file: UlogFile, log: AutopilotLog) -> None:
    said = []
    if table := _first(file, "actuator_armed", "armed"):
        said.append(Series(_time_s(table), table["armed"] == 0))
    # The detector sleeps through a flight whose motors are commanded from outside.
    if (table := _first(file, "vehicle_land_detected", "landed")) and not table["landed"].all():
        said.append(Series(_time_s(table), table["landed"] != 0))
        log.detects_landings = True
    if said:
        time_s = np.unique(np.concatenate([each.time_s for each in said]))
        log.on_ground = Series(time_s, np.any([each.last_said(time_s) for each in said], axis=0))


def _read_motors(file: UlogFile, log: AutopilotLog) -> None:
    """Thrusts are by motor, and so need no guess at the wiring. Outputs are used if they are faster."""
    controls = [f"control[{number - 1}]" for number in log.airframe.numbers]
    thrusts = _first(file, "actuator_motors", *controls) if allocates(file.parameters) else None
    outputs, wiring = _motor_outputs(file, log) or (None, None)
    if thrusts and (outputs is None or len(outputs.time_s) < FASTER * len(thrusts[OFFSET])):
        thrust = np.nan_to_num(columns(thrusts, *controls), posinf=0).clip(0)  # NaN stops a motor
        if armed := _first(file, "actuator_armed", "armed"):
            is_off = armed["armed"] == 0
            for stop in armed.keys() & STOPS:
                is_off = is_off | (armed[stop] != 0)
            thrust[Series(_time_s(armed), is_off).last_said(_time_s(thrusts))] = 0
        log.command = Series(_time_s(thrusts), signal_for_thrust(thrust, file.parameters))
    elif outputs and wiring:
        log.set_commands(outputs.time_s, outputs.values, wiring)
    if changed := [
        name
        for name, value in file.changed_parameters.items()
        if MOTOR_PARAMETERS.match(name) and value != file.parameters.get(name, value)
    ]:
        log.notes.append(f"{listed(changed)} changed during the log. Commands are read by the first values.")
    if escs := _first(file, "esc_status", "esc[3].esc_rpm"):
        log.rpm = _rpm(escs, log, wiring)


def _motor_outputs(file: UlogFile, log: AutopilotLog) -> tuple[Series, Wiring] | None:
    """Nothing names the driver behind an instance, so take the one that moves within a motor's range."""
    found = []
    for wiring in px4_wirings(file.parameters, log.airframe).values():
        fields = [f"output[{pin - 1}]" for pin in wiring.pins]
        for table in file.topics.get("actuator_outputs", ()):
            if has(table, *fields):
                outputs = _series(table, *fields)
                moving = np.mean((np.diff(outputs.values, axis=0, prepend=outputs.values[:1]) != 0), axis=0)
                found.append(
                    ((bool(moving.min() > 0), wiring.fits(outputs.values), moving.min()), outputs, wiring)
                )
    return max(found, key=lambda each: each[0])[1:] if found else None


def _rpm(escs: Table, log: AutopilotLog, wiring: Wiring | None) -> list[Series]:
    slots = [f"esc[{slot}]." for slot in range(16) if f"esc[{slot}].esc_rpm" in escs]
    slot_of = {
        int(np.median(escs[name])) - PX4_FIRST_MOTOR_FUNCTION + 1: slot
        for slot in slots
        if (name := f"{slot}actuator_function") in escs
    }
    if all(number in slot_of for number in log.airframe.numbers):
        chosen = [slot_of[number] for number in log.airframe.numbers]
    elif wiring:  # in the order of the outputs
        chosen = [slots[sorted(wiring.pins).index(pin)] for pin in wiring.pins]
    else:
        return []
    return [_series(escs, f"{slot}esc_rpm") for slot in chosen]
