import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.core.errors import InputError
from mirrorrig.rig.links.schemes import link_for
from mirrorrig.rig.links.serial_protocol import ArduinoBridge, load_protocol, parse_bridge_reply

INT32 = st.integers(-(2**31), 2**31 - 1)
OWN = """from mirrorrig.rig.links.serial_protocol import SerialProtocol
class Mine(SerialProtocol):
    timeout_s = 1
    def drive(self, left, right): return b"go"
    def parse(self, line): return None
"""


@given(INT32, INT32)
def test_any_two_counters_are_read(left, right):
    assert parse_bridge_reply(f"{left} {right}".encode())[:2] == (left, right)


@given(st.binary(max_size=30) | st.text("-0123456789 \n+_", max_size=24).map(str.encode))
def test_only_what_the_firmware_could_print_is_a_reading(line):
    with contextlib.suppress(ValueError):
        if reading := parse_bridge_reply(line):
            assert f"{reading.left_ticks} {reading.right_ticks}".encode() == line


@pytest.mark.parametrize(
    "line",
    [b"", b"12", b"12 ", b"1 2 3", b"12 34OK", b"012 3", b"-0 1", b"2147483648 0", b"1 2\n", b"9" * 9999],
)
def test_garbled_replies_are_refused(line):
    with pytest.raises(ValueError, match="no reply"):
        parse_bridge_reply(line)


def test_whole_ticks_a_frame_average_to_the_rate_asked():
    bridge = ArduinoBridge()
    commands = [bridge.drive(10.0, -250.0).split() for _ in range(100)]
    assert [sum(int(each[side]) for each in commands) for side in (1, 2)] == [33, -825]
    assert bridge.drive(0.0, 0.0) == b"m 0 0\r"
    assert bridge.drive(1e9, -1e9) == b"m 32767 -32767\r"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("timeout_s = 1", "pass", "timeout_s is None"),
        ("timeout_s = 1", "timeout_s = float('inf')", "timeout_s is inf"),
        ("timeout_s = 1", "timeout_s = 1; poll = 'e'", "poll gives 'e'"),
        ('b"go"', '"go"', "fails with TypeError"),
        ('b"go"', 'b""', "is empty"),
        ("def parse", "def read", "abstract"),
        ("(SerialProtocol)", "", "has no class Mine"),
        ("class", "klass", "SyntaxError"),
    ],
)
def test_a_labs_class_is_checked_before_any_port_opens(tmp_path, old, new, words):
    (tmp_path / "mine.py").write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=words):
        load_protocol(f"{tmp_path}/mine.py:Mine")


def test_a_line_too_slow_for_its_commands_is_refused(tmp_path):
    # 12 bytes, 100 times a second, are 12 000 baud: a stop would soon wait for seconds.
    chatty = OWN.replace("timeout_s = 1", "timeout_s = 1; rate_hz = 100").replace('b"go"', 'b"go 100 -100;"')
    (tmp_path / "mine.py").write_text(chatty)
    with pytest.raises(InputError, match="Use 20000 baud or more"):
        link_for("rover:/dev/null:9600", RealClock(), protocol=f"{tmp_path}/mine.py:Mine")


@pytest.mark.parametrize(
    ("named", "words"), [("mine.py", "names no class"), ("no.py:Mine", "no such Python file")]
)
def test_a_protocol_that_is_not_there_is_named(named, words):
    with pytest.raises(InputError, match=words):
        load_protocol(named)
