"""No sequence of events gives thrust before confirmation, after landing or after reconnecting."""

import tempfile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bench import Bench

MOVES = [
    "prepare",
    "confirm",
    "stale confirm",
    "land",
    "stop",
    "reconnect",
    "wait",
    "wait long",
    "lose packets",
    "acknowledge",
]


@pytest.mark.parametrize("kind", ["crazyflie", "px4", "ardupilot"])  # this Crazyflie arms itself
@settings(max_examples=12)
@given(moves=st.lists(st.sampled_from(MOVES), min_size=4, max_size=12))
@example(moves=["confirm", "prepare", "wait long", "wait"])
@example(
    moves=[
        "prepare",
        "wait long",
        "confirm",
        "wait long",
        "land",
        "wait long",
        "wait long",
        "confirm",
        "reconnect",
        "confirm",
        "wait",
    ]
)
def test_motors_run_only_between_a_confirmation_and_the_end_of_that_flight(kind, moves):
    with tempfile.TemporaryDirectory() as folder:
        rig = Bench(kind, folder, mocap=False)
        rig.run_id, confirmed = "none", False

        def wait(seconds):
            nonlocal confirmed
            for _ in range(round(seconds * 100)):
                rig.tick()
                confirmed &= rig.state not in ("idle", "done")
                assert confirmed or not rig.airframe.motor_command.any()

        try:
            for move in moves:
                if move == "prepare" and rig.state in ("idle", "done"):
                    rig.ground.heard.clear()
                    rig.prepare()
                elif move == "confirm":
                    confirmed |= rig.state == "idle" and not rig.problems()
                    rig.request("confirm", run=rig.run_id)
                elif move == "reconnect":
                    if confirmed:  # as if killed
                        rig.run(0.1, alive=False)
                        assert rig.run(30.0, lambda: not rig.airframe.motor_command.any(), alive=False)
                        rig.session.sortie.finish()
                    rig.session.close()
                    confirmed, rig.clock.highest_command = False, 0.0
                    rig.connect()
                    assert rig.clock.highest_command == 0.0
                elif move == "lose packets":
                    rig.happen("packet_loss", fraction=0.3, duration_s=0.5)
                elif move in ("land", "stop", "acknowledge", "stale confirm"):
                    rig.request(move.removeprefix("stale "), run="another")
                wait({"wait": 0.7, "wait long": 3.0}.get(move, 0.05))
        finally:
            rig.close()
