"""How a run's vehicle would stand up to forces, by its ensemble."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...models.core.arrays import FloatArray
from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ...models.core.seeds import generator
from ...models.core.signals import GRAVITY_M_S2
from ...models.ensemble.flying_models import Handover
from ...models.ensemble.members import MEMBERS
from ...models.ensemble.robustness import KEPT_S, REDRAWN_S, Pushes, largest_inside, pushed
from ...models.ensemble.sharing import Share
from ...rig.trials.trial import load_trial
from ..jobs.job import Job
from ..jobs.kept import networks_fingerprint
from ..reports.robustness_page import render_robustness
from .arguments import Json, PathLike
from .common.publishing import Outputs
from .rehearsal_results import interval
from .stored.ensembles import Source, source_of, with_adapter_of
from .stored.flight import Settings

STEPS = {"sideways": (1.0, 0.0, 0.0), "downwards": (0.0, 0.0, -1.0), "upwards": (0.0, 0.0, 1.0)}
RUNGS = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8])  # of the weight
LADDER_MEMBERS = 32
MOST_SIGMAS = 8
LIMITS = {
    "--force": (0.001, 2.0),
    "--sigma": (0.001, 1.0),
    "--tolerance": (0.001, 10.0),
    "--duration": (0.5, 30.0),
}
UNITS = {"--force": "times the weight", "--sigma": "times the weight", "--tolerance": "m", "--duration": "s"}


def robustness(
    run: str,
    *,
    force: float = 0.1,
    sigmas: Sequence[float] = (0.025, 0.05, 0.1),
    tolerance_m: float = 0.25,
    duration_s: float = 3.0,
    ensemble: str = "decoded",
    inner_loop: str | None = None,
    gains_of: PathLike | None = None,
    out: PathLike | None = None,
    motors: str | None = None,
    vehicle: PathLike | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    cluster: str | None = None,
    store: PathLike | None = None,
    progress: Progress = quietly,
) -> Json:
    """Push a run's ensemble about in hover, and write one self-contained HTML file.

    `force`, the step, and `sigmas`, of the Gaussian forces, are fractions of the weight. Each of `steps` and
    `gaussian` has its envelopes, its final errors, and the chance of ever straying beyond `tolerance_m`.
    Each step also has the `largest_force` that stays inside. The gains are the run's, or those of the trial
    `gains_of`.
    """
    given = [("--force", force), ("--tolerance", tolerance_m), ("--duration", duration_s)]
    for option, value in [*given, *(("--sigma", each) for each in sigmas)]:
        if not LIMITS[option][0] <= value <= LIMITS[option][1]:
            raise InputError(
                f"{option} is {value:g}. Give {LIMITS[option][0]:g} to {LIMITS[option][1]:g} {UNITS[option]}."
            )
    if len(sigmas) > MOST_SIGMAS:
        raise InputError(f"--sigma is given {len(sigmas)} times. Give it at most {MOST_SIGMAS} times.")
    settings = Settings(store, vehicle, motors, models, seed)
    outputs, flight = Outputs.checked(out, None, settings.store), settings.flight(run)
    gains = load_trial(gains_of).outer_gains() if gains_of else None
    progress("Decoding", None)
    source = with_adapter_of(flight, source_of(flight, ensemble, inner_loop))
    # It has hovered for long, so no error of take-off remains.
    settled = replace(source.models, handover=Handover(source.models.handover.latency))
    source = replace(source, models=settled, gains=gains or source.gains)
    duration_s = round(duration_s / REDRAWN_S) * REDRAWN_S

    progress("Applying the forces", None)
    rng, along = generator(seed, "gaussian forces"), GRAVITY_M_S2 * np.array(list(STEPS.values()))
    stepped = [Pushes.steady(np.tile(force * each, (MEMBERS, 1)), duration_s) for each in along]
    shaken = [Pushes.gaussian(np.full(MEMBERS, each * GRAVITY_M_S2), duration_s, rng) for each in sigmas]
    flown = [source.as_json(), source.gains.first_as_json(), source.models.dynamics.matrix().tolist()]
    asked = [flight.run.id, flight.identity(), networks_fingerprint(settings.models), given, list(sigmas)]
    with Job(["robustness", asked, flown, seed], cluster) as job:
        fly = functools.partial(_flown, source, seed, job.share)
        cases = [_case(each, tolerance_m) for each in fly(stepped + shaken)]
        progress("Finding the largest forces", None)
        ladders = _ladders(fly, along, duration_s, tolerance_m, seed)
    weight_n = flight.vehicle and flight.vehicle.mass_kg * GRAVITY_M_S2
    steps = {
        name: case | _largest(found, weight_n)
        for name, case, found in zip(STEPS, cases, ladders, strict=False)
    }
    told = source.as_json() | {
        "run": flight.run.id,
        "gains": source.gains.first_as_json(),
        "force": force,
        "tolerance_m": tolerance_m,
        "weight_n": weight_n,
        "seed": seed,
        "time_s": (np.arange(round(duration_s / KEPT_S) + 1) * KEPT_S).round(2).tolist(),
        "steps": steps,
        "gaussian": [{"sigma": each} | case for each, case in zip(sigmas, cases[len(STEPS) :], strict=True)],
    }
    return told | outputs.write(f"{flight.run.id}-robustness", render_robustness(told), (), ())


def _flown(source: Source, seed: int, share: Share, cases: Sequence[Pushes]) -> FloatArray:
    """(case, member, time, axis), in one batch."""
    members = np.tile(np.arange(cases[0].values.shape[1]), len(cases))
    errors = pushed(
        source.models[members], source.gains, Pushes(np.hstack([each.values for each in cases])), seed, share
    )
    return errors.reshape(len(cases), -1, *errors.shape[1:])


def _case(errors: FloatArray, tolerance_m: float) -> Json:
    lateral, peak = np.hypot(errors[..., 0], errors[..., 1]), np.linalg.norm(errors, axis=2).max(axis=1)
    return {
        "leaving_chance": float((peak > tolerance_m).mean()),
        "peak_error_m": interval(peak),
        "lateral_m": interval(lateral),
        "vertical_m": interval(errors[..., 2]),
        "final_lateral_m": np.sort(lateral[:, -1]).round(5).tolist(),
        "final_vertical_m": np.sort(errors[:, -1, 2]).round(5).tolist(),
    }


def _ladders(
    fly: Callable[[Sequence[Pushes]], FloatArray],
    along: FloatArray,
    duration_s: float,
    tolerance_m: float,
    seed: int,
) -> list[FloatArray]:
    """For each direction, each member's largest force. Sideways, each is pushed from its own side."""
    around = 2 * np.pi * generator(seed, "sides").permutation(LADDER_MEMBERS) / LADDER_MEMBERS
    sides = np.column_stack([np.cos(around), np.sin(around), np.zeros(LADDER_MEMBERS)])
    pushes = [each[0] * sides + each * (0, 0, 1) for each in along]
    cases = [Pushes.steady(rung * each, duration_s) for each in pushes for rung in RUNGS]
    calm, *peaks = np.linalg.norm(fly([Pushes.steady(0 * sides, duration_s), *cases]), axis=3).max(axis=2)
    return [
        largest_inside(np.append(0, RUNGS), np.vstack([calm, each]), tolerance_m)
        for each in np.split(np.array(peaks), len(along))
    ]


def _largest(fractions: FloatArray, weight_n: float | None) -> Json:
    return {
        "largest_force": interval(fractions),
        "largest_force_n": interval(fractions * weight_n) if weight_n else None,
        "largest_tried": float(RUNGS[-1]),
    }
