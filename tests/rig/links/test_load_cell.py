import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirrorrig.models.core.errors import InputError
from mirrorrig.rig.links.load_cell import Lines, LoadCellSettings
from mirrorrig.rig.trials.lab import load_lab

USUAL = {"port": "x", "columns": ["time", "thrust", "torque"], "units": {"thrust": "kgf", "torque": "N·mm"}}


def lines(**changes):
    return Lines(LoadCellSettings(**USUAL | changes))


@pytest.mark.parametrize(
    ("delimiter", "line"),
    [
        (",", b"7,2.5,-30\n"),
        (",", b" 7 , 2.5 , -3e1 ,\r\n"),
        (",", b"t:7,Thrust:2.5,Torque: -30\r"),
        (";", b"7;2,5;-30,0\r\n"),
        (" ", b"12:00:07   2.5  -30 \n"),
        ("\t", b"7\t2.5\t-30\n"),
    ],
)
def test_lines_as_sketches_send_them_read_the_same(delimiter, line):
    (reading,) = lines(delimiter=delimiter).take(b"\n" + line)
    assert reading == pytest.approx([24.516625, -0.03, math.nan, math.nan], nan_ok=True)


STREAM = b"1,9,9\r\n1,1,1\r\n2,2\r\n3,\xfe3,3\r\n4,4,45,5,5\r\n6,nan,6\r\n\r\n7,7,7\r\n8,8"


@given(st.lists(st.integers(0, len(STREAM)), max_size=8))
def test_bad_lines_are_counted_wherever_the_reads_fall(cuts):
    reader, edges = lines(units={"thrust": "N", "torque": "Nm"}), [0, *sorted(cuts), len(STREAM)]
    readings = [each for at, to in pairwise(edges) for each in reader.take(STREAM[at:to])]
    assert [each[0] for each in readings] == [1, 7]  # the first line may have lost its start
    assert reader.counts == {"good": 2, "half": 2, "garbled": 3}


def test_noise_without_line_ends_is_not_hoarded():
    reader, rng = lines(), np.random.default_rng(0)
    for _ in range(50):
        assert reader.take(bytes(rng.integers(14, 256, 400).tolist())) == []
    assert reader.counts["garbled"] >= 20
    assert len(reader.take(b"\n1,1,1\n")) == 1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('columns = ["thrust"]\nunits = {}', "units needs 'thrust', as one of N,"),
        ('columns = ["thrust"]\nunits = {thrust = "counts"}', "units needs 'thrust'"),
        ('columns = ["force"]\nunits = {force = "N"}', "no 'thrust'"),
        ('columns = ["thrust", "torqe"]\nunits = {thrust = "N", torque = "N m"}', "check its spelling"),
        ('columns = ["thrust", "thrust"]\nunits = {thrust = "N"}', "twice"),
        ('columns = ["thrust"]\nunits = {thrust = "N"}\ndelimiter = "."', "part of a number"),
        ('columns = ["thrust"]\nunits = {thrust = "N"}\nbaudrate = 9600', "nearest known one is 'baud'"),
    ],
)
def test_a_stand_that_leaves_something_open_is_refused(tmp_path, table, cause):
    (tmp_path / "lab.toml").write_text(f'[stand]\nport = "/dev/null"\n{table}')
    with pytest.raises(InputError, match=cause):
        load_lab(tmp_path / "lab.toml")
