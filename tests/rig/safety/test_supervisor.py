import dataclasses
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirrorrig.rig.links.link import LevelSetpoint, PositionSetpoint, RateSetpoint, Status
from mirrorrig.rig.safety.faults import Fault, flight_faults, output_faults
from mirrorrig.rig.safety.fence import Fence
from mirrorrig.rig.safety.flight_supervisor import FlightSupervisor
from mirrorrig.rig.safety.supervisor import Order, State
from mirrorrig.rig.safety.view import View

NAN3 = (math.nan,) * 3
EXPERIMENT = RateSetpoint(0.4, (0.1, 0.0, 0.0))


def healthy(**changes):
    status = Status(armed=True, motors_stopped=False, position_valid=True, thrust=0.5)
    status = dataclasses.replace(
        status,
        **{
            key: changes.pop(key)
            for key in list(changes)
            if key in vars(status) and key != "battery_fraction"
        },
    )
    position = changes.pop("position", (0.0, 0.0, 1.0))
    level = (1.0, 0.0, 0.0, 0.0)
    view = View(
        status,
        0.0,
        position,
        (0.0, 0.0, 0.0),
        level,
        0.0,
        (0.0, 0.0, 9.8),
        0.0,
        0.9,
        0.0,
        position,
        level,
        0.0,
    )
    return dataclasses.replace(view, **changes)


def rolled(degrees):
    return math.cos(math.radians(degrees) / 2), math.sin(math.radians(degrees) / 2), 0.0, 0.0


@pytest.mark.parametrize(
    ("field", "fine", "bad", "fault"),
    [
        ("state_age_s", 0.19, 0.21, Fault.STALE_STATE),
        ("state_age_s", 0.0, math.nan, Fault.STALE_STATE),
        ("mocap_age_s", 0.14, 0.16, Fault.MOCAP_GAP),
        ("mocap_age_s", 0.69, 0.71, Fault.MOCAP_LOST),
        ("mocap_position", (0.59, 0, 1), (0.61, 0, 1), Fault.BAD_ESTIMATE),
        ("velocity", (0, 0, 0), NAN3, Fault.BAD_ESTIMATE),
        ("position_valid", True, False, Fault.BAD_ESTIMATE),
        ("battery_fraction", 0.16, 0.14, Fault.LOW_BATTERY),
        ("battery_fraction", 0.16, math.nan, Fault.LOW_BATTERY),
        ("ground_age_s", 1.4, 1.6, Fault.SILENT_GROUND),
        ("position", (0, -1.99, 1), (0, -2.01, 1), Fault.NEAR_FENCE),
        ("velocity", (0, 0, 4.2), (0, 0, 4.4), Fault.NEAR_FENCE),
        ("position", (2.99, 0, 1), (3.01, 0, 1), Fault.FAR_OUTSIDE),
        ("attitude", rolled(64), rolled(66), Fault.STEEP_TILT),
        ("attitude", rolled(89), rolled(91), Fault.TUMBLED),
        ("armed", True, False, Fault.DISARMED),
    ],
)
def test_both_sides_of_each_limit(field, fine, bad, fault):
    assert fault not in flight_faults(healthy(**{field: fine}), Fence())
    assert fault in flight_faults(healthy(**{field: bad}), Fence())


def test_a_broken_estimate_is_no_reason_to_cut_the_motors():
    for view in (
        healthy(attitude=(math.nan,) * 4),
        healthy(position=NAN3, mocap_age_s=None),
        healthy(position=(50, 0, 1), mocap_position=(0, 0, 1)),
    ):
        assert flight_faults(view, Fence()) == {Fault.BAD_ESTIMATE, Fault.SHAKY_ESTIMATE}


@pytest.mark.parametrize(
    "proposal",
    [
        None,
        RateSetpoint(1.01, (0, 0, 0)),
        RateSetpoint(0.5, (0, math.inf, 0)),
        PositionSetpoint((0, 0, 2.6), 0),
        PositionSetpoint((0, 0, 1), math.nan),
        LevelSetpoint(0.5),
    ],
)
def test_impossible_commands(proposal):
    assert output_faults(proposal, 0.01, Fence()) == {Fault.BAD_OUTPUT}


VIEWS = {
    "resting": healthy(position=(0, 0, 0), armed=False, motors_stopped=True, thrust=0.0),
    "armed on the ground": healthy(position=(0, 0, 0), thrust=0.1),
    "hovering": healthy(),
    "pilot": healthy(in_control="pilot"),
    "failsafe": healthy(in_control="failsafe"),
    "stale": healthy(state_age_s=1.0, link_age_s=10.0),
    "blind": healthy(mocap_age_s=2.0),
    "nonsense": healthy(position=NAN3, velocity=NAN3, accel=NAN3, thrust=math.nan),
    "tumbled": healthy(attitude=rolled(170)),
}
TO_THE_TRIAL = [("resting", 0.5), ("confirm", 0), ("armed on the ground", 0.1), ("hovering", 4.0)]
moves = st.lists(
    st.tuples(
        st.sampled_from([*VIEWS, "confirm", "confirm, failing", "land", "stop"]),
        st.sampled_from([0.05, 0.5, 3.0, 10.0]),
    ),
    max_size=12,
)


@settings(max_examples=400)
@given(st.integers(0, len(TO_THE_TRIAL)), moves)
def test_whatever_happens(head, tail):
    supervisor, now_s = FlightSupervisor(1.0), 0.0
    confirmed = stopped = ended = pilot = faulted = False
    for move, seconds in TO_THE_TRIAL[:head] + tail:
        if move.startswith("confirm"):
            confirmed |= supervisor.confirm(move == "confirm", Fence()) and move == "confirm"
        elif move == "land":
            supervisor.land("asked")
        elif move == "stop":
            supervisor.stop("asked")
            stopped = True
        for _ in range(round(seconds / 0.05) if move in VIEWS else 0):
            now_s += 0.05
            action = supervisor.step(now_s, VIEWS[move], EXPERIMENT)
            powered = action not in (None, Order.DISARM, Order.STOP)
            assert not powered or (confirmed and not stopped and not ended)
            assert not (pilot and not stopped and action is not None)
            if action == EXPERIMENT:
                assert supervisor.hover_thrust is not None and not faulted and move == "hovering"
            if isinstance(action, PositionSetpoint | LevelSetpoint):
                assert math.isfinite(
                    action.thrust if isinstance(action, LevelSetpoint) else sum(action.position)
                )
            ended |= supervisor.state in (State.DISARMING, State.STOPPING, State.DONE)
            pilot |= supervisor.state is State.PILOT
            faulted |= bool(supervisor.reasons)


def test_that_head_does_reach_the_experimental_controller():
    supervisor, now_s, action = FlightSupervisor(1.0), 0.0, None
    for move, seconds in TO_THE_TRIAL:
        if move == "confirm":
            supervisor.confirm(True, Fence())
        for _ in range(round(seconds / 0.05)):
            now_s += 0.05
            action = supervisor.step(now_s, VIEWS[move], EXPERIMENT)
    assert (action, supervisor.hover_thrust) == (EXPERIMENT, 0.5)
