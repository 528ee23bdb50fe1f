import numpy as np
import pytest

from mirrorrig.ground.studies.flight.cohort import Size, draw_class, load_networks
from mirrorrig.ground.studies.flight.envelope_results import Envelopes
from mirrorrig.ground.studies.flight.rehearsals import rehearsal_gate
from mirrorrig.models.core.progress import quietly
from mirrorrig.models.core.references import waypoints
from mirrorrig.models.core.seeds import member_seeds
from mirrorrig.models.quadrotor.fleet import Fleet, Setup


def test_coverage_counts_each_axis_and_moment_after_the_start():
    truth = np.array([[[9, 9], [0, 0], [0, 2]]], float)
    bands = np.array([-1.0, 0.0, 1.0]).reshape(3, 1, 1, 1)
    envelopes = Envelopes({"lateral": truth}, {"some": {"lateral": bands}})
    assert envelopes.coverage("some", "lateral").tolist() == [0.75]


def test_rehearsal_tells_trials_apart_where_the_prior_cannot():
    numbers = rehearsal_gate(Size(4, quick=True), 0, load_networks(), quietly).numbers
    assert numbers["decoded"]["stopped_of_leaving"].value >= 0.9
    assert (
        numbers["decoded"]["stopped_of_staying"].value < 0.25 < numbers["prior"]["stopped_of_staying"].value
    )


def test_rotorpy_turns_as_our_physics_does_before_the_air_matters():
    pytest.importorskip("rotorpy", reason="RotorPy is not installed")
    from mirrorrig.ground.studies.flight.rotorpy_fleet import RotorPyFleet

    vehicles = draw_class("unstressed", 4, 0)[0]
    vehicles = vehicles.replace(external_torque=vehicles.external_torque * (1, 1, 0))
    setup, path = Setup(vehicles.dynamics()), waypoints(np.array([[0, 0, 0, 0], [0.4, 0.3, 0.2, 0.5]]), 0.01)
    fleets = Fleet(setup, [path], member_seeds(0, "test", 4)), RotorPyFleet(vehicles, setup, [path], 0)
    for fleet in fleets:
        for _ in range(60):
            fleet.advance(1)
    ours, theirs = (fleet.read("gyro") for fleet in fleets)
    assert np.abs(ours).min() > 0.05
    assert theirs == pytest.approx(ours, rel=0.25, abs=0.1)
