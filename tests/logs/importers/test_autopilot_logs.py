import os

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from autopilot_logs import X_MOTORS, dataflash, made_up_flight, on_pins, rotor_parameters, tlog, ulog
from mirrorrig.calibration.flight.log_faults import file_findings
from mirrorrig.logs.importers import find_logs, read_log
from mirrorrig.logs.store import Store
from mirrorrig.logs.store.faster_streams import read_fastest
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.quadrotor.flight_log import choose_motors, flight_log

FLIGHT = made_up_flight(4.0)
X_PINS = (1, 4, 2, 3)
PULSES = on_pins(1100 + 800 * FLIGHT.command, X_PINS)
COPTER = {"FRAME_CLASS": 1, "FRAME_TYPE": 1, "MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1900, "MOT_THST_EXPO": 0.65}
MIXER = {"MAV_TYPE": 2, "SYS_AUTOSTART": 4001, "PWM_MIN": 1100, "PWM_MAX": 1900}


def outputs(values, instance=0):
    return "actuator_outputs", instance, "float[8] output", FLIGHT.time_us, values


def functions(bank, pins, low=1100, high=1900):
    ranges = {f"{bank}_{end}{pin}": value for pin in pins for end, value in (("MIN", low), ("MAX", high))}
    return ranges | {f"{bank}_FUNC{pin}": 100 + number for pin, number in zip(pins, X_PINS, strict=True)}


LOGS = {
    "ulog": ulog(FLIGHT, MIXER, outputs(PULSES)),
    "dataflash": dataflash(FLIGHT, COPTER, PULSES),
    "text": dataflash(FLIGHT, COPTER, PULSES, as_text=True),
    "tlog": tlog(FLIGHT, COPTER, PULSES),
    "tlog, MAVLink 1": tlog(FLIGHT, COPTER, PULSES, version=1),
    "tlog, wrapping": tlog(FLIGHT, COPTER, PULSES, boot_s=2**32 // 10**6 - 1),
    "tlog, PX4": tlog(FLIGHT, rotor_parameters() | functions("PWM_AUX", X_PINS), PULSES, px4=True, port=1),
}
FORMATS = ["ulog", "dataflash", "text", "tlog"]


def commands(log):
    return log.recording.streams["motors"]["command"]


@pytest.mark.parametrize("name", LOGS)
def test_every_format_gives_the_flight_in_our_frames_units_and_order(load, name):
    log = load(LOGS[name])
    imu, state, motors = (log.recording.streams[key] for key in ("imu", "state", "motors"))
    for stream in (imu, state, motors):
        np.testing.assert_allclose(stream.time_s, FLIGHT.time_s, atol=1e-6)
    np.testing.assert_allclose(imu["gyro"], FLIGHT.gyro, atol=1e-3)
    np.testing.assert_allclose(imu["accel"], FLIGHT.accel, atol=1e-2)
    np.testing.assert_allclose(state["position"][5:], FLIGHT.position[5:], atol=1e-3)
    np.testing.assert_allclose(state["velocity"][5:], FLIGHT.velocity[5:], atol=0.02)
    error = Rotation.from_quat(state["attitude"], scalar_first=True).inv() * FLIGHT.rotation
    assert error.magnitude().max() < 1e-3
    np.testing.assert_allclose(motors["command"], FLIGHT.command, atol=1e-3)
    assert [note for note in log.recording.notes if "system 7" not in note] == []


SERVOS = on_pins(np.full((400, 4), 1500), X_PINS)
DSHOT = on_pins(109 + 1890 * FLIGHT.command, X_PINS)
TURNED_ROTORS = [(-1, 1, -1), (1, 1, 1), (-1, -1, 1), (1, -1, -1)]  # motor 1 at the rear right
THRUST = 0.7 * FLIGHT.command + 0.3 * FLIGHT.command**2


@pytest.mark.parametrize(
    ("parameters", "topics"),
    [
        (MIXER, [outputs(SERVOS), outputs(PULSES, 1)]),
        (MIXER | {"PWM_MAX": 2000, "PWM_MAIN_MAX": 1900, "PWM_MAIN_MAX1": -1}, [outputs(PULSES)]),
        (MIXER | {"MOT_ORDERING": 1}, [outputs(on_pins(1100 + 800 * FLIGHT.command, (2, 1, 3, 4)))]),
        (MIXER | {"DSHOT_CONFIG": 600, "DSHOT_MIN": 0.055}, [outputs(DSHOT)]),
        (MIXER | {"UAVCAN_ENABLE": 3}, [outputs(on_pins(8191 * FLIGHT.command, X_PINS))]),
        (MIXER | {"UAVCAN_ENABLE": 3, "THR_MDL_FAC": 0.3}, [outputs(PULSES)]),
        (MIXER | rotor_parameters(TURNED_ROTORS) | {"SYS_CTRL_ALLOC": 0}, [outputs(PULSES)]),
        (rotor_parameters() | functions("PWM_AUX", X_PINS) | {"PWM_AUX_TIM0": -3}, [outputs(DSHOT)]),
        (
            rotor_parameters() | functions("PWM_MAIN", (8, 5, 6, 2), 1000, 1500),
            [outputs(on_pins(1000 + 500 * FLIGHT.command, (8, 5, 6, 2)))],
        ),
        (
            rotor_parameters(TURNED_ROTORS) | {"THR_MDL_FAC": 0.3},
            [("actuator_motors", 0, "float[4] control", FLIGHT.time_us, THRUST[:, [1, 0, 2, 3]])],
        ),
    ],
)
def test_px4_commands_follow_its_parameters(load, parameters, topics):
    np.testing.assert_allclose(commands(load(ulog(FLIGHT, parameters, *topics))), FLIGHT.command, atol=1e-3)


@pytest.mark.parametrize(
    ("changed", "pins", "low", "high"),
    [
        ({"FRAME_TYPE": 12}, (2, 1, 3, 4), 1100, 1900),
        ({"FRAME_TYPE": 13}, (1, 4, 3, 2), 1100, 1900),
        ({f"SERVO{pin}_FUNCTION": 33 + n for n, pin in enumerate((5, 7, 8, 2))}, (5, 2, 7, 8), 1100, 1900),
        ({"MOT_PWM_TYPE": 6}, X_PINS, 1000, 2000),
        ({"MOT_PWM_MIN": 0, "MOT_PWM_MAX": 0, "RC3_MIN": 980, "RC3_MAX": 2020}, X_PINS, 980, 2020),
    ],
)
def test_ardupilot_commands_follow_its_parameters(load, changed, pins, low, high):
    log = load(dataflash(FLIGHT, COPTER | changed, on_pins(low + (high - low) * FLIGHT.command, pins)))
    np.testing.assert_allclose(commands(log), FLIGHT.command, atol=1e-3)


def test_an_unknown_range_is_said_to_be_assumed_and_dshot_is_not_read_as_pulses(load):
    assert any(
        "1000 to 2000 µs is assumed" in note for note in load(tlog(FLIGHT, {}, PULSES)).recording.notes
    )
    recording = load(tlog(FLIGHT, {}, DSHOT / 2, px4=True)).recording
    assert not recording.has("motors")
    assert any("motors/command is left out" in note for note in recording.notes)


def test_a_range_that_changes_during_the_log_is_noted(load):
    change = b"\x14\0P\x0fint32_t PWM_MAX" + (1950).to_bytes(4, "little")
    assert "PWM_MAX changed during the log" in load(LOGS["ulog"] + change).recording.notes[0]


def test_an_imu_that_is_switched_off_is_passed_over(load):
    imu = load(dataflash(FLIGHT, COPTER | {"INS_USE": 0}, PULSES)).recording.streams["imu"]
    np.testing.assert_allclose(imu["gyro"][:, 0], FLIGHT.gyro[:, 0] + 0.5, atol=1e-5)


def test_px4_rotor_speeds_go_by_function_and_not_by_slot(load):
    slots = [3, 0, 1, 2]
    rows = np.stack([FLIGHT.rpm[:, slots], np.tile(100 + np.take(X_PINS, slots), (400, 1))], axis=2)
    escs = ("esc_status", 0, "esc_report[4] esc", FLIGHT.time_us, rows)
    motors = load(ulog(FLIGHT, MIXER, outputs(PULSES), escs)).recording.streams["motors"]
    np.testing.assert_allclose(motors["speed"], FLIGHT.rpm * 2 * np.pi / 60, rtol=1e-6)


def test_rotor_speeds_that_are_faster_than_the_commands_keep_their_rate(load, stored, tmp_path):
    escs = [
        ("ESC", "Bf", "Instance,RPM", FLIGHT.time_us, [(pin, rpm) for rpm in FLIGHT.rpm[:, column]])
        for pin, column in enumerate(X_MOTORS)
    ]
    recording = load(dataflash(FLIGHT, COPTER, PULSES[::10], *escs)).recording
    streams, store = recording.streams, Store(tmp_path / "runs.zarr")
    stored(store.path, "run", recording)
    for wanted, step_s in ((None, 0.1), ("command", 0.1), ("speed", 0.01)):
        read = read_fastest(store, "run", ["motors"], wanted).recording.streams["motors"]
        assert read.step_s == pytest.approx(step_s)
    np.testing.assert_allclose(streams["esc"]["speed"], FLIGHT.rpm * 2 * np.pi / 60, rtol=1e-6)
    np.testing.assert_array_equal(streams["motors"]["speed"], streams["esc"]["speed"][::10])


def test_what_the_autopilot_calls_landed_is_not_airborne(load):
    events = ("EV", "B", "Id", FLIGHT.time_us[[10, 100, 300]], [[10], [28], [18]])
    log = load(dataflash(FLIGHT, COPTER, PULSES, events))
    np.testing.assert_allclose(log.source["airborne_s"], [[1.0, 3.0]], atol=0.02)
    ticks = flight_log(log.recording, "command")
    np.testing.assert_allclose(ticks.time_s[ticks.airborne][[0, -1]], [1.0, 3.0], atol=0.02)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda: ulog(FLIGHT, MIXER | {"MAV_TYPE": 1}, outputs(PULSES)), "fixed-wing"),
        (lambda: ulog(FLIGHT, MIXER | {"SYS_AUTOSTART": 6001}, outputs(PULSES)), "hexacopter"),
        (lambda: ulog(FLIGHT, rotor_parameters([(1, 1, 1)] * 6), outputs(PULSES)), "hexacopter"),
        (
            lambda: ulog(FLIGHT, rotor_parameters([(1, 0, 1), (0, 1, 1), (-1, 0, 1), (0, -1, 1)])),
            r"\+ layout",
        ),
        (
            lambda: ulog(FLIGHT, rotor_parameters([(x, y, -k) for x, y, k in TURNED_ROTORS])),
            "turns clockwise",
        ),
        (lambda: dataflash(FLIGHT, COPTER | {"FRAME_CLASS": 2}, PULSES), "hexacopter"),
        (lambda: dataflash(FLIGHT, {"FRAME": 1}, PULSES, banner="Frame: OCTA"), "octocopter"),
        (lambda: dataflash(FLIGHT, {"FRAME": 1}, PULSES[:, [0, 1, 2, 3, 0, 1, 6, 7]]), "hexacopter"),
        (lambda: dataflash(FLIGHT, {}, PULSES, banner="ArduPlane V4.5.7"), "fixed-wing"),
        (lambda: dataflash(FLIGHT, COPTER | {"CRUISE_SPEED": 2}, PULSES), "rover"),
        (lambda: tlog(FLIGHT, {}, PULSES, mav_type=13), "hexacopter"),
    ],
)
def test_another_airframe_is_imported_and_decoding_declines_it_by_name(load, write, name):
    recording = load(write()).recording
    assert len(recording.streams["imu"].time_s) == 400
    with pytest.raises(InputError, match=f"the vehicle is an? .*{name}"):
        choose_motors(recording, None)


def assert_only_true_samples(recording):
    rows = np.rint(recording.streams["imu"].time_s * 100).astype(int)
    np.testing.assert_allclose(recording.streams["imu"]["gyro"], FLIGHT.gyro[rows], atol=1e-3)
    return rows


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("damage", ["zeros", "ones", "noise", "removed"])
def test_a_damaged_log_imports_both_sides_and_states_the_times_lost(load, name, damage):
    content = LOGS[name]
    start, size = len(content) // 2 + 3, len(content) // 20 + 1
    fillings = {"zeros": bytes(size), "ones": b"\xff" * size, "noise": np.random.default_rng(1).bytes(size)}
    recording = load(content[:start] + fillings.get(damage, b"") + content[start + size :]).recording
    rows = assert_only_true_samples(recording)
    assert rows[0] == 0 and rows[-1] == 399 and len(rows) >= 376
    [(lost_from_s, lost_to_s)] = recording.streams["imu"].gaps()
    assert any(f"{lost_from_s:.2f} to {lost_to_s:.2f} s" in note for note in recording.notes)
    assert any("is damaged" in note for note in recording.notes)
    ticks = flight_log(recording, "command")
    assert not ticks.usable[(ticks.time_s > lost_from_s + 0.03) & (ticks.time_s < lost_to_s - 1e-6)].any()


@pytest.mark.parametrize("name", FORMATS)
def test_a_log_that_ends_inside_a_record_imports_up_to_the_cut_and_says_so(load, name):
    recording = load(LOGS[name][: len(LOGS[name]) // 2 + 1]).recording
    assert 190 <= len(assert_only_true_samples(recording)) <= 201
    (finding,) = file_findings(recording)
    assert f"cut short at {recording.duration_s:.2f} s" in finding.message


def test_a_dataflash_record_that_runs_into_erased_flash_is_a_cut(load):
    content = LOGS["dataflash"]
    start = content.index(b"\xa3\x95", len(content) // 2)
    recording = load(content[: start + 6] + b"\xff" * 2000).recording
    assert 190 <= len(assert_only_true_samples(recording)) <= 201
    assert any("cut short" in note for note in recording.notes)
    assert not any("cut short" in note for note in load(content + b"\xff" * 2000).recording.notes)


@pytest.mark.parametrize("name", FORMATS)
def test_no_damage_anywhere_gives_anything_but_a_flight_or_a_message(load, name):
    rng, imported = np.random.default_rng(2), 0
    for _ in range(25):
        content = bytearray(LOGS[name])
        for start in (rng.random(rng.integers(1, 30)) ** 4 * len(content)).astype(int):
            content[start : start + 3] = rng.bytes(rng.integers(0, 6))
        try:
            assert load(bytes(content)).recording.duration_s < 70
            imported += 1
        except InputError:
            pass
    assert imported >= 3


def test_a_restart_in_a_tlog_is_a_gap_of_its_true_length(load):
    recording = load(LOGS["tlog"] + tlog(FLIGHT, {}, PULSES, boot_s=5.0, start_s=1.7e9 + 60)).recording
    np.testing.assert_allclose(recording.streams["imu"].gaps(), [[3.99, 60.0]], atol=1e-3)


@pytest.mark.parametrize("name", FORMATS)
def test_a_log_over_the_limit_is_refused_unread(tmp_path, name):
    (tmp_path / "huge").write_bytes(LOGS[name])
    os.truncate(tmp_path / "huge", 2_100_000_000)  # sparse
    with pytest.raises(InputError, match=r"2\.1 GB.*limit"):
        read_log(tmp_path / "huge")


def test_a_folder_is_searched_by_content(tmp_path):
    logs = {
        "a/b/00000001.BIN": LOGS["dataflash"],
        "a/flight.log": LOGS["text"],
        "broken.ulg": b"",
        "x": LOGS["tlog"],
    }
    others = {"README.md": b"Flights", "firmware.bin": bytes(range(256)) * 9, "a/._flight.ulg": b"\0\5"}
    others |= {"runs.zarr/zarr.json": b"{}", "runs.zarr/run/x": LOGS["ulog"]}
    for name, content in (logs | others).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert find_logs(tmp_path) == [tmp_path / name for name in logs]
