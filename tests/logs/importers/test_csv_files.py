"""CSV files as people save them."""

import os
import random
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mirrorrig.logs.importers import read_log
from mirrorrig.models.core.errors import InputError


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def on_rows(change):
    def changed(text):
        header, *rows = text.splitlines()
        return "\n".join([header, *change(rows)])

    return changed


def quoted(line):
    return '"' + line.replace(",", '","') + '"'


def grouped(text):
    return re.sub(r";(\d)(\d{3})\.", r";\1,\2.", text.replace(",", ";"))


SAME_DATA = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: each_line(quoted)(text).replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned with spaces": lambda text: "# " + text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "capitals": str.upper,
    "bare carriage returns": lambda text: text.replace("\n", "\r"),
    "trailing commas": each_line(lambda line: line + ","),
    "title rows": lambda text: "Flight 12, x and y\nsep=,\n\n" + text,
    "a row of units": on_rows(lambda rows: [",".join("s" * 21), *rows]),
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "reordered columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "newest first": on_rows(lambda rows: rows[::-1]),
    "shuffled": on_rows(lambda rows: random.Random(1).sample(rows, len(rows))),
    "every row twice": on_rows(lambda rows: rows * 2),
    "repeated header": lambda text: text + text.splitlines()[0],
    "summary rows": lambda text: text + "Mean" + ",1" * 20 + "\n2.5,seconds\n# end\n",
    "a summary with a time": lambda text: each_line("7,".__add__)(text) + "Mean,3.005" + ",1" * 20,
    "a stray time": on_rows(lambda rows: [*rows, "1797" + ",1" * 20]),
    "a remark over two lines": lambda text: each_line('"a,\nb",'.__add__)(text)[6:],
    "a last line cut short": lambda text: text + "6.0,0.5,0.",
    "zeros after a power cut": lambda text: text + "\0" * 200_000,
    "true minus signs": lambda text: text.replace("-", "−"),
    "negatives in brackets": lambda text: re.sub(r",-([^,\n]+)", r",(\1)", text),
    "thousands separators": grouped,
}


@pytest.mark.parametrize("change", SAME_DATA)
def test_the_same_data_saved_another_way(load, as_text, idsia_columns, flight, change):
    streams = load(SAME_DATA[change](as_text(idsia_columns))).recording.streams
    np.testing.assert_array_equal(streams["state"].time_s, flight.time_s)
    np.testing.assert_array_equal(streams["state"]["position"], flight.position)
    np.testing.assert_array_equal(streams["motors"]["speed"], flight.speed)
    np.testing.assert_array_equal(streams["imu"]["accel"], flight.accel)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "empty"),
        (lambda text: text.encode("utf-16"), "not a supported log.*UTF-8"),
        (lambda text: "time,a,b\n1,2,3\n", "no known CSV layout.*'time', 'a', 'b'.*column map"),
        (lambda text: "t,x,y,z,gyro_x\n0,1,2,3,4\n", "no known CSV layout"),
        (lambda text: text.split("\n", 1)[1], "no known CSV layout"),
        (lambda text: text.splitlines()[0], "fewer than two rows"),
        (lambda text: text.replace("wz", "w_z"), "no column 'wz'.*nearest is 'w_z'"),
        (lambda text: text.replace("t,", "time,", 1), "no column 't'"),
        (each_line(lambda line: f"{line},{line.split(',')[1]}"), "columns 2, 22 are all named 'x'"),
        (lambda text: text.replace(".", ","), "line 2.*semicolons"),
        (
            lambda text: text.replace(",", ";").replace("\n0.5;", "\n0,5;"),
            "line 52 has '0,5' in the column 't'",
        ),
        (lambda text: text.replace("\n0.5,", '\n"0.5,'), "line 52 opens a quotation mark"),
        (on_rows(lambda rows: [f"noon{row}" for row in rows]), "no usable time.*'noon0.0'"),
        (
            on_rows(lambda rows: [row[0] + row[row.index(",") :] for row in rows]),
            "no usable time.*more digits",
        ),
        (on_rows(lambda rows: ["0" + row[row.index(",") :] for row in rows]), "no usable time"),
        (
            on_rows(lambda rows: rows + [row.replace(",", "01,", 1) for row in rows]),
            "starts again on line 602",
        ),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_message(load, as_text, idsia_columns, change, message):
    with pytest.raises(InputError, match=f"flight: .*{message}"):
        load(change(as_text(idsia_columns)))


def test_a_path_that_is_no_log(tmp_path):
    with pytest.raises(InputError, match="nothing: No such file"):
        read_log(tmp_path / "nothing")
    with pytest.raises(InputError, match="not a file"):
        read_log(tmp_path)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "huge").write_text("t,x,y,z\n" + "0,0,0,0\n" * 100)
    os.truncate(tmp_path / "huge", 4_100_000_000)  # sparse
    with pytest.raises(InputError, match=r"4\.1 GB.*limit.*4 GB"):
        read_log(tmp_path / "huge")


@pytest.mark.parametrize(
    ("removed", "signals"),
    [
        (".*_rads", {"gyro", "accel", "position", "velocity", "attitude"}),
        ("[vq]?[xyzw]", {"gyro", "accel", "speed"}),
        ("w.|.*_.*", {"position", "velocity", "attitude"}),
    ],
)
def test_a_layout_without_whole_groups_imports_the_rest(load, idsia_columns, removed, signals):
    log = load({name: values for name, values in idsia_columns.items() if not re.fullmatch(removed, name)})
    assert {signal for stream in log.recording.streams.values() for signal in stream.signals} == signals
    assert "has no columns for" in log.recording.notes[0]


def test_empty_columns(load, idsia_columns):
    empty = {name: [""] * 600 for name in ("wx", "wy", "wz")}
    assert list(load(idsia_columns | empty).recording.streams["imu"].signals) == ["accel"]
    zeros = {f"a{axis}_body": [0] * 600 for axis in "xyz"}
    assert list(load(idsia_columns | zeros).recording.streams["imu"].signals) == ["gyro"]
    with pytest.raises(InputError, match="'wz' holds no numbers"):
        load(idsia_columns | {"wz": empty["wz"]})
    with pytest.raises(InputError, match="no usable IMU, state or motor samples"):
        load({"t": idsia_columns["t"], **empty})


@pytest.mark.parametrize(
    ("column", "cell", "target", "cause"),
    [
        ("wx", "", "imu/gyro", "not a number"),
        ("vx", "#DIV/0!", "state/velocity", "not a number"),
        ("x", "inf", "state/position", "not a number"),
        ("qw", 3.0, "state/attitude", "not a unit quaternion"),
        ("az_body", 1e300, "imu/accel", "possible range"),
        ("wy", 50.0, "imu/gyro", "spikes"),
        ("z", 0.0, "state/position", "spikes"),
        ("m2_rads", 9000.0, "motors/speed", "spikes"),
    ],
)
def test_bad_samples_become_nan_and_are_listed(load, idsia_columns, column, cell, target, cause):
    cells = [cell if row in (0, 200, 201, 204) else value for row, value in enumerate(idsia_columns[column])]
    recording = load(idsia_columns | {column: cells}).recording
    stream, signal = target.split("/")
    bad_rows = np.flatnonzero(np.isnan(recording.streams[stream][signal]).any(axis=1))
    assert bad_rows.tolist() == [0, 200, 201, 204]
    (note,) = recording.notes
    assert note.startswith(f"{target}: 4 samples (0.00 s, 2.00 to 2.01 s, 2.04 s) left out")
    assert cause in note


def test_a_flipped_pose_is_a_spike_but_a_changed_sign_or_a_lasting_step_is_not(load, idsia_columns):
    for name, flipped in zip(("qx", "qy", "qz", "qw"), (1, 0, 0, 0), strict=True):
        idsia_columns[name][100] = flipped
        idsia_columns[name][200] *= -1
    idsia_columns["x"][300:] += 1
    (note,) = load(idsia_columns).recording.notes
    assert note == "state/attitude: 1 sample (1.00 s) left out as impossible spikes."


def test_a_row_whose_cells_have_shifted_is_not_believed(load, as_text, idsia_columns):
    recording = load(as_text(idsia_columns).replace("\n0.5,", "\n0.5,0.1,")).recording
    assert np.isnan(recording.streams["imu"]["gyro"][50]).all()
    assert recording.notes[0] == "1 line had too few or too many cells to be read: 52."


def test_missing_rows_stay_a_gap(load, idsia_columns):
    log = load({name: np.delete(values, range(101, 150)) for name, values in idsia_columns.items()})
    assert log.recording.streams["imu"].gaps() == [(1.0, 1.5)]
    assert log.recording.notes == ("state, imu, motors: no samples from 1.00 to 1.50 s.",)


def test_a_slower_source_keeps_its_own_rate(load, idsia_columns, flight):
    for motor in "1234":
        idsia_columns[f"m{motor}_rads"][np.arange(600) % 4 != 1] = np.nan
    motors = load(idsia_columns).recording.streams["motors"]
    np.testing.assert_array_equal(motors.time_s, flight.time_s[1::4])
    np.testing.assert_array_equal(motors["speed"], flight.speed[1::4])


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.integers(0, 700), st.integers(0, 400), st.text('019.,;-e"\n\0 x', max_size=9)),
        max_size=3,
    )
)
def test_any_damage_gives_a_sound_recording_or_a_message(load, as_text, idsia_columns, edits):
    text = as_text({name: values[:40].round(2) for name, values in idsia_columns.items()})
    for start, length, replacement in edits:
        text = text[: 6 * start] + replacement + text[6 * start + length :]
    with suppress(InputError):
        for stream in load(text).recording.streams.values():
            assert (np.diff(stream.time_s) > 0).all()
            assert not any(np.isinf(stream[name]).any() for name in stream.signals)
