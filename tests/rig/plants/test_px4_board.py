"""The interlock, judged by what reaches the board."""

import contextlib
import math
import socket

import pytest

import hil_protocols as protocol
from mirrorrig.models.core.errors import InputError
from plant_bench import PlantBench
from stand_in_autopilots import GOAL_NED, Px4Board

ARM = protocol.frame("command", 1, 0, 0, 0, 0, 0, 0, 400, 1, 1, 0, sender=(240, 190))
QUESTIONS_ONLY = {"heartbeat", "param_read", "command"}


@pytest.fixture
def bench():
    with PlantBench() as bench:
        yield bench


def plug_in(bench, board, confirm=lambda name: True):
    bench.plant = bench.px4_board(lambda: board, "ttyACM0", confirm)
    return board


def ask_to_arm(bench):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.sendto(ARM, ("127.0.0.1", int(bench.addresses["link"].rpartition(":")[2])))
    bench.sleep(0.02)


def was_only_questioned(board):
    commands = {each["command"] for each in board.heard if each["kind"] == "command"}
    return {each["kind"] for each in board.heard} <= QUESTIONS_ONLY and commands <= {512}


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"hitl": 0}, "SYS_HITL reads 0"),
        ({"hitl": 2}, "SYS_HITL reads 2"),
        ({"hitl": -1}, "SYS_HITL reads -1"),
        ({"hitl": None}, "does not report its SYS_HITL"),
        ({"in_hil_mode": False}, "real outputs are still live"),
        ({"armed": True}, "is armed"),
        ({"autopilot": 3}, "does not run PX4"),
    ],
)
def test_a_board_that_is_not_safe_is_refused_before_anyone_is_asked(bench, setup, cause):
    board = Px4Board(bench, **setup)
    with pytest.raises(InputError, match=cause):
        plug_in(bench, board, pytest.fail)
    bench.close()
    assert was_only_questioned(board)


def test_without_the_operators_word_it_gets_nothing(bench):
    board = Px4Board(bench)
    with pytest.raises(InputError, match="propellers"):
        plug_in(bench, board, lambda name: False)
    assert was_only_questioned(board)


@pytest.mark.parametrize(("change", "cause"), [({"uid": 8}, "another board"), ({"hitl": 0}, "reads 0")])
def test_a_change_while_the_question_stands_is_noticed(bench, change, cause):
    board = Px4Board(bench)
    plug_in(bench, board, lambda name: not vars(board).update(change))
    with pytest.raises(InputError, match=cause):
        bench.sleep(2)
    assert was_only_questioned(board)


def test_a_stand_in_hovers_in_real_time_and_is_disarmed_at_the_end(bench):
    board = plug_in(bench, Px4Board(bench))
    bench.sleep(1.5)
    ask_to_arm(bench)
    assert board.armed
    board.flies, before = True, board.count("sensor")
    bench.sleep(3.5)
    assert board.count("sensor") - before == pytest.approx(3.5 * 250, abs=2)
    assert math.dist(bench.body.position * (1, -1, -1), GOAL_NED) < 0.2
    assert bench.slips == {}
    bench.close()
    assert not board.armed


@pytest.mark.parametrize("change", [{}, {"hitl": 0}, {"in_hil_mode": False}, {"uid": 8}])
def test_after_a_restart_nothing_passes_until_it_has_been_checked_again(bench, change):
    board = plug_in(bench, Px4Board(bench))
    bench.sleep(2)
    board.plugged_in = False
    bench.sleep(3)
    board.restart()
    vars(board).update(change, plugged_in=True, heard=[])
    with pytest.raises(InputError) if change else contextlib.nullcontext():
        ask_to_arm(bench)
        assert was_only_questioned(board)
        bench.sleep(2)
    assert was_only_questioned(board) == bool(change)
    assert change or bench.slips == {"lost_contact": 1, "restart": 1}


def test_a_change_of_the_parameter_ends_it_and_disarms(bench):
    board = plug_in(bench, Px4Board(bench))
    bench.sleep(1.5)
    ask_to_arm(bench)
    board.hitl = 0
    with pytest.raises(InputError, match="reads 0"):
        bench.sleep(0.3)
    bench.plant = None
    bench.close()
    assert not board.armed


def test_a_long_absence_needs_a_new_confirmation(bench):
    board = plug_in(bench, Px4Board(bench))
    bench.sleep(1.5)
    board.plugged_in = False
    with pytest.raises(InputError, match="gone for 30 s"):
        bench.sleep(32)


def test_a_gap_in_its_controls_is_counted(bench):
    board = plug_in(bench, Px4Board(bench))
    bench.sleep(1.5)
    for flies in (True, False, True):
        board.flies = flies
        bench.sleep(0.1)
    assert bench.slips == {"skipped_frames": 20}
