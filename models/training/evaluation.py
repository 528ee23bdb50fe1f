"""Scores on vehicles that training never saw, for the cards and the benchmarks."""

from pathlib import Path

import numpy as np

from ..core.arrays import BoolArray, FloatArray, intact
from ..core.references import Reference, lemniscate
from ..core.seeds import generator, member_seeds
from ..core.signals import GRAVITY_M_S2
from ..ensemble.coordinates import Coordinates
from ..ensemble.decoding import Decoder
from ..ensemble.intervals import INTERVAL
from ..ensemble.pairing import can_watch
from ..ensemble.probing import FLIES_WITHIN_M
from ..networks.cards import Card
from ..networks.network import Network, Policy, load_network
from ..quadrotor.fleet import RATE_HZ, STEP_S, Fleet, Setup
from ..quadrotor.parameters import IDENTIFIABLE_SIZE, MIXER, Dynamics, Parameters
from ..quadrotor.pilot import Pilot
from ..quadrotor.population import STANDARD, draw_sensors, draw_vehicles
from ..quadrotor.simulator import fly, simulate
from .modules import OBSERVED

STAYS_UP_WITHIN_M = 1.0
SCORING_MEMBERS = 256


def unseen_setup(vehicles: int, seed: int) -> Setup:
    """Standard vehicles, with sensor noise and delay."""
    rng = generator(seed, "unseen vehicles")
    return Setup(draw_vehicles(STANDARD, vehicles, rng).dynamics(), sensors=draw_sensors(vehicles, rng))


def score_policy(policy: Policy, vehicles: int, seed: int) -> dict[str, float]:
    """The 2 m/s lemniscate, from an empty adapter, beside K_θ given the true θ."""
    setup, reference = unseen_setup(vehicles, seed), lemniscate()

    def track(pilot: Policy | None) -> tuple[float, float]:
        flights = simulate(setup, reference, policy=pilot, channels=["position"], seed=seed)
        with np.errstate(all="ignore"):
            error_m = np.nan_to_num(
                np.linalg.norm(flights["position"] - reference.position, axis=2), nan=np.inf
            )
            rmse_m = np.sqrt((error_m**2).mean(axis=1))
        return float((error_m.max(axis=1) < FLIES_WITHIN_M).mean()), float(np.median(rmse_m))

    (flying, rmse_m), (teacher_flying, teacher_rmse_m) = track(policy), track(None)
    return {
        "vehicles": vehicles,
        "flying_share": round(flying, 4),
        "median_rmse_m": round(rmse_m, 4),
        "true_theta_flying_share": round(teacher_flying, 4),
        "true_theta_median_rmse_m": round(teacher_rmse_m, 4),
    }


def stays_up(policy: Policy, setup: Setup, seed: int) -> tuple[FloatArray, BoolArray]:
    """The latents after a lemniscate under the policy, and which vehicles it kept in the air."""
    source = policy.latent_source
    assert source is not None
    channels = ["position_error", *source.card.latent]
    flights = simulate(setup, lemniscate(), policy=policy, channels=channels, log_rate_hz=10, seed=seed)
    latents = source.latent(flights.channels)[:, -1]
    return latents, intact(latents) & (np.abs(flights["position_error"]).max(axis=(1, 2)) < STAYS_UP_WITHIN_M)


def score_decoder(
    decoder: Decoder, policy: Policy, folder: Path, vehicles: int, seed: int
) -> dict[str, dict]:
    """After one lemniscate: flown by the policy and, if it can be, watched under an unknown controller."""
    setup = unseen_setup(vehicles, seed)
    flown, flew = stays_up(policy, setup, seed)
    truth = _comparable(setup.dynamics)
    scores: dict[str, dict] = {
        "decoder": {"policy": score_intervals(decoder, flown[flew], setup.dynamics[flew], seed)}
    }
    if can_watch(decoder.adapter.card):
        watched, up = watch_incremental_control(decoder, setup, lemniscate(), seed)
        scores["decoder"]["shadow"] = score_intervals(decoder, watched[up], setup.dynamics[up], seed)
    for name, read in {"regression-identifiable": _from_coordinates, "regression-raw": _from_theta}.items():
        rival = load_network(folder / f"{name}.json")
        with np.errstate(invalid="ignore"):
            estimate = _comparable(read(rival.step(flown[flew], rival.initial_state(int(flew.sum())))[0]))
        errors = np.nan_to_num(np.abs(estimate - truth[flew]), nan=np.inf)  # raw θ can come out negative
        scores[name] = {"policy": {"median_error": _by_combination(np.median(errors, axis=0))}}
    return scores


def score_intervals(decoder: Decoder, latents: FloatArray, truth: Dynamics, seed: int) -> dict:
    """The 90% intervals' coverage and median width over the standard population's, and the median error."""
    members, _ = decoder.sample(latents, SCORING_MEMBERS, seed)
    decoded = _comparable(members.dynamics()).reshape(len(latents), SCORING_MEMBERS, -1)
    low, median, high = np.quantile(decoded, INTERVAL, axis=1)
    population = _comparable(draw_vehicles(STANDARD, 20_000, generator(seed, "population")).dynamics())
    actual = _comparable(truth)
    return {
        "vehicles": len(latents),
        "coverage_90": _by_combination(((low <= actual) & (actual <= high)).mean(axis=0)),
        "width_over_prior": _by_combination(
            np.median(high - low, axis=0) / np.ptp(np.quantile(population, INTERVAL, axis=0), axis=0)
        ),
        "median_error": _by_combination(np.median(np.abs(median - actual), axis=0)),
    }


def watch_incremental_control(
    decoder: Decoder, setup: Setup, reference: Reference, seed: int
) -> tuple[FloatArray, BoolArray]:
    """The latents after shadowing `incremental_controller`, and which vehicles it kept in the air."""
    fleet = Fleet(setup, [reference], member_seeds(seed, "incremental", len(setup.dynamics)))
    pilot = Pilot(Policy(incremental_controller(setup.dynamics), decoder.adapter), fleet)
    with np.errstate(all="ignore"):
        error_m = fly(fleet, pilot, round(reference.duration_s * RATE_HZ) + 1, ["position_error"], 50)
    return decoder.adapter.latent(pilot.signals), np.abs(error_m).max(axis=(0, 1)) < STAYS_UP_WITHIN_M


def incremental_controller(dynamics: Dynamics) -> Network:
    """Incremental nonlinear dynamic inversion, which no flight in training uses."""
    hover = dynamics.hover_commands()
    slopes = 2 * dynamics.thrust_per_mass * hover
    authority = np.column_stack([np.ones(len(dynamics)), dynamics.authority])
    motor_blend = -np.expm1(-STEP_S / (dynamics.motor_time_constant + dynamics.motor_delay))[:, None]
    gains, filter_blend = np.minimum((25.0, 25.0, 6.0), 1.2 / dynamics.motor_time_constant[:, None]), 0.08

    def step(inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        gyro, accel, thrust, rate_command = np.split(inputs, [3, 6, 7], axis=1)
        # Speeds are kept as offsets from hover, and the same filter delays them and the measurements.
        speed, slow_speed, slow_gyro, slow_lift = np.split(state, [4, 8, 11], axis=1)
        spin = filter_blend * (gyro - slow_gyro) / STEP_S
        shortfall = (
            np.hstack([thrust - GRAVITY_M_S2 - slow_lift, gains * (rate_command - gyro) - spin]) / authority
        )
        shortfall[:, 3] = shortfall[:, 3].clip(-0.5, 0.5)  # yaw must not take the thrust that tilt needs
        command = (hover + slow_speed + shortfall @ MIXER / 4 / slopes).clip(0.1, 1.0)
        next_state = [
            speed + motor_blend * (command - hover - speed),
            slow_speed + filter_blend * (speed - slow_speed),
            slow_gyro + spin * STEP_S,
            slow_lift + filter_blend * (accel[:, 2:] - GRAVITY_M_S2 - slow_lift),
        ]
        return command, np.hstack(next_state)

    card = Card(
        file="incremental",
        rate_hz=RATE_HZ,
        inputs=OBSERVED,
        outputs={"motor_command": 4},
        state_size=12,
        command_level="motors",
    )
    return Network(card, step)


def _comparable(dynamics: Dynamics) -> FloatArray:
    """The identifiable combinations: logarithms, but for the signed torques, which stay in rad/s²."""
    values = dynamics.matrix()[:, :IDENTIFIABLE_SIZE]
    return np.hstack([np.log(values[:, :-3]), values[:, -3:]])


def _from_coordinates(outputs: FloatArray) -> Dynamics:
    return Coordinates.from_matrix(outputs).dynamics()


def _from_theta(outputs: FloatArray) -> Dynamics:
    optional = sum(Parameters.widths().values()) - outputs.shape[1]
    return Parameters.from_matrix(np.pad(outputs, ((0, 0), (0, optional)))).dynamics()


def _by_combination(values: FloatArray) -> dict[str, float]:
    names = Dynamics.labels()[:IDENTIFIABLE_SIZE]
    return {name: round(min(float(value), 999.0), 3) for name, value in zip(names, values, strict=True)}
