import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirrorrig.models.core import references
from mirrorrig.models.ensemble.coordinates import Coordinates
from mirrorrig.models.ensemble.decoding import DecodedFlight
from mirrorrig.models.ensemble.estimates import Completion
from mirrorrig.models.ensemble.members import draw_prior
from mirrorrig.models.networks.network import load_policy
from mirrorrig.models.quadrotor.disturbances import with_payload
from mirrorrig.models.quadrotor.fleet import Setup
from mirrorrig.models.quadrotor.flight_log import flight_log
from mirrorrig.models.quadrotor.settings import Sensors
from mirrorrig.models.quadrotor.simulator import LOG_CHANNELS, Change, simulate
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle
from mirrorrig.models.training.evaluation import score_intervals, unseen_setup, watch_incremental_control

NOISY = Sensors(gyro_noise=0.01, accel_noise=0.2)
VEHICLE = load_vehicle("quad-1kg")


def decoded(decoder, recording, motors="command", top_speed=None):
    return DecodedFlight(decoder, *decoder.watch(flight_log(recording, motors, top_speed)), seed=0)


@given(st.integers(0, 2**32 - 1))
def test_coordinates_keep_the_identifiable_combinations(seed):
    vehicles, air = draw_prior(6, seed)
    dynamics = vehicles.dynamics()
    assert np.allclose(Coordinates.of(dynamics, air).dynamics().matrix()[:, :17], dynamics.matrix()[:, :17])


def test_shadow_mode_is_calibrated_under_a_controller_that_training_never_used(decoder):
    setup = unseen_setup(128, seed=12)
    latents, stayed_up = watch_incremental_control(decoder, setup, references.lemniscate(), seed=12)
    scores = score_intervals(decoder, latents[stayed_up], setup.dynamics[stayed_up], seed=12)
    assert min(scores["coverage_90"].values()) > 0.8  # 0.85, less the sampling error of so few
    for name in ("thrust_per_mass_1", "authority_x", "authority_y", "motor_time_constant"):
        assert scores["width_over_prior"][name] < 0.5


def test_a_log_gives_the_latent_that_the_policy_had_in_flight(decoder):
    path = references.excitation(4.0)
    setup = Setup(VEHICLE.parameters().dynamics(), sensors=NOISY)
    flights = simulate(setup, path, policy=load_policy(), channels=[*LOG_CHANNELS, "latent"], log_rate_hz=500)
    replayed = decoded(decoder, flights.recording(0, path))
    assert np.allclose(replayed.latents[:, :8], flights["latent"][0, ::5], atol=0.02)


def test_a_flight_with_no_excitation_decodes_to_about_the_prior(decoder, record):
    members = decoded(decoder, record(VEHICLE.parameters(), references.hover(8.0))).at_end[0]
    told = Completion(None, None, 0).combinations(members.dynamics())
    assert {
        told[name].source
        for name in ("authority_x", "authority_y", "authority_z", "motor_time_constant", "drag_per_mass_x")
    } == {"prior"}
    assert told["motor_time_constant"].high / told["motor_time_constant"].low > 8


def test_a_flight_outside_the_training_range_is_flagged(decoder, record, altered):
    recording = record(VEHICLE.parameters(), references.excitation(), sensors=NOISY)
    assert not decoded(decoder, recording).at_end[1]
    reversed_motors = altered(recording, ["motors/command"], lambda _, commands: commands[:, [2, 3, 0, 1]])
    assert decoded(decoder, reversed_motors).at_end[1]
    featherweight = VEHICLE.parameters().replace(top_speed=3000.0)
    assert decoded(decoder, record(featherweight, references.excitation(), sensors=NOISY)).at_end[1]


def test_a_payload_mostly_shows_within_two_seconds(decoder):
    nominal, path = VEHICLE.parameters(), references.excitation(14.0)
    flights = simulate(
        Setup(nominal.dynamics(), sensors=NOISY),
        path,
        changes=[Change(9.0, with_payload(nominal, 0.15).dynamics())],
    )
    flight = decoded(decoder, flights.recording(0, path))
    hover = np.median(
        flight.over_time[0].dynamics().hover_commands().reshape(len(flight.updates[0]), -1), axis=1
    )
    before, after = (hover[flight.updates[0] == tick][0] for tick in (850, 1100))
    assert 1.075 < (after / before) ** 2 < 1.16


def test_each_of_the_19_names_its_source(decoder, record):
    recording = record(VEHICLE.parameters(), references.excitation(), sensors=NOISY)
    members = decoded(decoder, recording).at_end[0].dynamics()
    with_file, without = (Completion(vehicle, None, 0).theta(members) for vehicle in (VEHICLE, None))
    assert len(with_file) == len(without) == 19
    for name in ("mass", "arm_length", "thrust_coefficient", "top_speed"):
        assert (with_file[name].source, without[name].source) == ("measured", "prior")
        assert with_file[name].low == with_file[name].high == with_file[name].nominal
        assert without[name].low < with_file[name].nominal < without[name].high
    for name in ("inertia_x", "motor_time_constant", "effectiveness_1"):
        assert with_file[name].source == "decoded"
        assert with_file[name].low < with_file[name].nominal < with_file[name].high
    assert (without["inertia_x"].source, without["motor_time_constant"].source) == ("prior", "decoded")


def test_measured_speeds_give_the_thrust_coefficient_and_no_lag(decoder, record):
    recording = record(VEHICLE.parameters(), references.excitation(), sensors=NOISY)
    weighed = VEHICLE.model_copy(
        update={"thrust_coefficient": None, "top_speed_rad_s": None, "motor_time_constant_s": None}
    )
    members = decoded(decoder, recording, "speed", 1400.0).at_end[0].dynamics()
    theta = Completion(weighed, 1400.0, 0).theta(members)
    assert theta["thrust_coefficient"].median == pytest.approx(5.2e-6, rel=0.03)
    assert [theta[name].source for name in ("thrust_coefficient", "top_speed", "motor_time_constant")] == [
        "decoded",
        "prior",
        "prior",
    ]
