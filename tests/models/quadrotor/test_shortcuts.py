"""The simulator's quick paths fly what its general ones do."""

import numpy as np

from mirrorrig.models.core.references import lemniscate
from mirrorrig.models.networks.network import Network, Policy, load_policy
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.population import INDOOR_SENSORS, STANDARD, draw_vehicles
from mirrorrig.models.quadrotor.settings import Sensors
from mirrorrig.models.quadrotor.simulator import simulate

PATH = lemniscate(2.0, 2.0)
VEHICLES = draw_vehicles(STANDARD, 70, np.random.default_rng(3)).dynamics()


def test_the_fused_policy_flies_as_onnx_runtime_stepped_from_python():
    fused = load_policy()
    stepped = Policy(*(Network(each.card, each.step) for each in (fused.network, fused.adapter)))
    ours, theirs = (
        simulate(Setup(VEHICLES, sensors=INDOOR_SENSORS), PATH, policy=each, channels=["position", "latent"])
        for each in (fused, stepped)
    )
    assert np.abs(ours["position"] - theirs["position"]).max() < 1e-3
    assert np.abs(ours["latent"] - theirs["latent"]).max() < 1e-2


def test_a_held_latent_stays_and_flies_its_own_vehicle_better_than_anothers_does():
    setup, flown = Setup(VEHICLES), {"policy": load_policy(), "channels": ["position_error", "latent"]}
    latent = simulate(setup, PATH, **flown)["latent"][:, -1]
    own, swapped = (simulate(setup, PATH, latent=each, **flown) for each in (latent, latent[::-1]))
    assert (own["latent"] == latent[:, None]).all()
    own_m, swapped_m = (np.median(np.abs(each["position_error"]).max(axis=(1, 2))) for each in (own, swapped))
    assert own_m < 0.5 * swapped_m


def test_skipping_noise_and_delay_that_no_vehicle_has_changes_no_flight():
    delay_s, noise = np.zeros((2, len(VEHICLES)))
    alone = simulate(Setup(VEHICLES.replace(motor_delay=delay_s)), PATH)
    for neighbours_delay_s in (0.005, 0.012):
        delay_s[0], noise[0] = neighbours_delay_s, 0.01
        beside = simulate(
            Setup(VEHICLES.replace(motor_delay=delay_s), sensors=Sensors(position_noise=noise)), PATH
        )
        assert np.abs(alone["position"] - beside["position"])[1:].max() < 1e-4
        assert np.abs(alone["position"] - beside["position"])[0].max() > 1e-3
