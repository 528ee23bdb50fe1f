from dataclasses import replace

import numpy as np
import pytest

from mirrorrig.models.core.events import Event
from mirrorrig.models.core.references import hover, lemniscate, steps
from mirrorrig.models.ensemble.flying_models import FlyingModels, Handover, band
from mirrorrig.models.ensemble.linked_flight import fly_linked
from mirrorrig.models.ensemble.rehearsal import rehearse_on
from mirrorrig.models.ensemble.robustness import Pushes, largest_inside, pushed
from mirrorrig.models.ensemble.stock_loop import Tracked, fitted_to, with_stock_loops
from mirrorrig.models.quadrotor.disturbances import Disturbances
from mirrorrig.models.quadrotor.settings import OuterGains, Sensors

GAINS = OuterGains(lateral_frequency=2.0)


def exact(vehicle, count=1, **more):
    return FlyingModels(vehicle.dynamics().repeated(count), sensors=Sensors(), **more)


def logged(models, reference, *channels):
    parts = [flown for _, flown in fly_linked(models, GAINS, [reference], channels)]
    return [np.concatenate([part[name] for part in parts]) for name in channels]


def test_a_band_of_19_holds_nine_new_draws_in_ten():
    draws = np.random.default_rng(0).lognormal(size=(20, 20_000))
    low, _, high = band(draws[1:])
    assert ((low < draws[0]) & (draws[0] < high)).mean() == pytest.approx(0.9, abs=0.01)


def test_a_late_link_holds_each_command_back_by_its_latency(quad):
    models = exact(quad, 2, handover=Handover(latency=[0.0, 0.05]))
    (rates,) = logged(models, steps(0.3, 0.2), "rate_command")
    assert (np.abs(rates[:, 1]) > 0.1).argmax(axis=0).tolist() == [20, 25]


def test_a_push_event_moves_the_vehicle_by_force_over_stiffness_while_it_lasts(quad):
    push = Event(kind="push", at_s=0.5, duration_s=5, force_n=(0, 0.8, 0))
    flown = rehearse_on(exact(quad), quad, GAINS, hover(10), [push])
    sideways = np.interp([0.4, 5.4, 10], flown.ticks / 100, flown.error[0, :, 1])
    assert sideways == pytest.approx([0, 0.8 / 1.0 / 2.0**2, 0], abs=0.003)
    assert 0.2 < flown.highest[0, 1] < 0.23
    assert flown.saturated_share[0] == 0


def test_a_load_beyond_the_thrust_saturates_the_motors_and_falls(quad):
    spare_kg = quad.dynamics().thrust_to_weight[0] - 1
    for factor, falls in ((0.2, False), (1.3, True)):
        flown = rehearse_on(
            exact(quad), quad, GAINS, hover(3), [Event(kind="payload", mass_kg=factor * spare_kg)]
        )
        assert (flown.lowest[0, 2] < 0) == falls


def test_the_largest_sideways_force_is_tolerance_times_stiffness(quad):
    ladder = np.array([0.0, 0.5, 1.0, 2.0])
    damped = GAINS.replace(lateral_damping=1.0)  # so that it does not overshoot
    errors = pushed(exact(quad, 4), damped, Pushes.steady(ladder[:, None] * (1, 0, 0), 6.0), seed=0)
    peaks = np.linalg.norm(errors, axis=2).max(axis=1, keepdims=True)
    assert largest_inside(ladder, peaks, 0.2) == pytest.approx(0.2 * 2.0**2, rel=0.02)
    assert largest_inside(ladder, peaks, 9.0) == 2.0


def test_fitting_finds_a_flights_latency_and_its_draught(quad):
    candidates = with_stock_loops(quad.dynamics().repeated(256), Disturbances(), seed=0)
    candidates = replace(candidates, rate_gains=candidates.rate_gains[[0]], sensors=Sensors())
    path = lemniscate(2.0, 5.0)
    truth = replace(candidates[[0, 0]], handover=Handover(latency=[0.008, 0.033]))
    position, gyro = (each.swapaxes(1, 2) for each in logged(truth, path, "position", "gyro"))
    position[:, 1, 0] += 0.05
    position[100:130] = np.nan
    members, _ = fitted_to(candidates, Tracked(path, GAINS, position, gyro), 32, seed=0)
    assert np.median(members.handover.latency.reshape(2, 32), axis=1) == pytest.approx(
        [0.008, 0.033], abs=0.004
    )
    assert members.air.push[:, 0].reshape(2, 32).mean(axis=1) == pytest.approx([0, 0.05 * 2.0**2], abs=0.05)
