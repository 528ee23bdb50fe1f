"""Step and Monte-Carlo robustness: whether the true vehicle stays inside its ensemble's envelope."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.progress import Progress
from ....models.core.references import HOVER_HEIGHT_M, hover, lemniscate
from ....models.core.seeds import generator, member_seeds
from ....models.core.signals import GRAVITY_M_S2
from ....models.ensemble.coordinates import Coordinates
from ....models.ensemble.flying_models import FlyingModels, band
from ....models.ensemble.linked_flight import RUN_UP_TICKS, resume_adapter
from ....models.ensemble.members import MEMBERS, Ensemble, prior_ensemble
from ....models.ensemble.robustness import KEPT_EVERY_TICKS, REDRAWN_S, Pushes, pushed, with_settled_trim
from ....models.quadrotor.fleet import OUTER_STEPS, RATE_HZ, Fleet, Setup
from ....models.quadrotor.parameters import THETA_SIZE, Dynamics, Parameters
from ....models.quadrotor.pilot import Pilot
from ....models.quadrotor.population import draw_sensors
from ....models.quadrotor.settings import OuterGains
from ....models.quadrotor.simulator import fly
from ..results import Result
from .cohort import Networks, Size, draw_class
from .envelope_results import AXES, PERTURBED, Envelopes, gaussian_result, step_result

BAND_MEMBERS = 19  # the fewest whose extremes hold a new draw nine times in ten
DECODED_ON = lemniscate()
STEP_WEIGHTS = 0.2
STEP_S, GAUSSIAN_S = {"lateral": 2.5, "vertical": 2.0}, 2.0
STEP_ALONG = {"lateral": (0.5**0.5, 0.5**0.5, 0.0), "vertical": (0.0, 0.0, -1.0)}
SIGMA_WEIGHTS = (0.025, 0.05, 0.1)
PERTURBED_BY = 0.2
QUICK_VEHICLES, QUICK_TIME_SHARE = 6, 0.5


@dataclass(frozen=True, eq=False)
class _Rig:
    """Vehicles after their lemniscate. Their models get their sensors and their adapters' states."""

    setup: Setup
    decoded: Ensemble  # `BAND_MEMBERS` rows for each vehicle in turn
    adapter_state: FloatArray | None
    networks: Networks
    seed: int
    time_share: float = 1.0  # of each force's full duration

    @classmethod
    def after(cls, fleet: Fleet, setup: Setup, networks: Networks, seed: int) -> "_Rig":
        pilot = Pilot(networks.policy, fleet)
        fly(fleet, pilot, round(DECODED_ON.duration_s * RATE_HZ) + 1, [], 1)
        # Independent draws for each vehicle: the decoder gives mirrored pairs, and one seed the same noise.
        members = [
            networks.decoder.sample(latent[None], 2 * BAND_MEMBERS, seed + index)[0][::2]
            for index, latent in enumerate(networks.decoder.adapter.latent(pilot.signals))
        ]
        dynamics = Dynamics.concatenate([with_settled_trim(each.dynamics()) for each in members])
        decoded = Ensemble.unfitted(dynamics, Coordinates.concatenate(members).air())
        return cls(setup, decoded, pilot.adapter and pilot.adapter.state, networks, seed)

    def __len__(self) -> int:
        return len(self.setup.dynamics)

    @property
    def ensembles(self) -> dict[str, Ensemble]:
        truth = Ensemble.unfitted(self.setup.dynamics, self.setup.air)
        return {"decoded": self.decoded, "prior": prior_ensemble(self.seed), "true": truth}

    def members(self, ensemble: Ensemble, rows: np.ndarray, pushes: Pushes) -> FloatArray:
        """(vehicle, member, time, axis), for `rows` of shape (vehicle, member).

        The prior's members stand for any vehicle, so they get drawn sensors and empty adapters.
        """
        models = FlyingModels(
            ensemble.dynamics[rows.ravel()], ensemble.air[rows.ravel()], policy=self.networks.policy
        )
        if rows.shape == (len(self), BAND_MEMBERS):
            own = np.arange(len(self)).repeat(BAND_MEMBERS)
            state = None if self.adapter_state is None else self.adapter_state[own]
            models = replace(models, sensors=self.setup.sensors[own], adapter_state=state)
        else:
            models = replace(models, sensors=draw_sensors(rows.size, generator(self.seed, "prior's sensors")))
        return pushed(models, OuterGains(), pushes, self.seed + 1).reshape(*rows.shape, -1, 3)

    def truth(self, pushes: Pushes) -> FloatArray:
        setup, policy = self.setup, self.networks.policy
        models = FlyingModels(
            setup.dynamics, setup.air, setup.sensors, policy, adapter_state=self.adapter_state
        )
        return pushed(models, OuterGains(), pushes, self.seed)


def _step(direction: str, scale: FloatArray, share: float = 1.0) -> Pushes:
    return Pushes.steady(
        STEP_WEIGHTS * GRAVITY_M_S2 * scale[:, None] * STEP_ALONG[direction], share * STEP_S[direction]
    )


def _stepped(rig: _Rig, fly_step: Callable[[Pushes], FloatArray], scale: FloatArray) -> dict[str, FloatArray]:
    return {
        direction: fly_step(_step(direction, scale, rig.time_share))[..., axes]
        for direction, axes in AXES.items()
    }


def _rows(count: int) -> dict[str, np.ndarray]:
    """Of each ensemble's batch. The prior is the same for every vehicle, so it is flown once, whole."""
    vehicle, member = np.indices((count, BAND_MEMBERS))
    return {"decoded": vehicle * BAND_MEMBERS + member, "prior": np.arange(MEMBERS)[None], "true": vehicle}


def _banded(members: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    return {direction: band(each, axis=1) for direction, each in members.items()}


def step_envelopes(
    rig: _Rig, vehicles: Parameters, progress: Progress
) -> tuple[Envelopes, dict[str, FloatArray]]:
    """Also the bands of the truth ±20%, scaled to what they would be if its mass were known."""
    count, flown = len(rig), {}
    rows = _rows(count)
    for name, ensemble in rig.ensembles.items():
        progress(f"Step forces: {name}", None)
        flown[name] = _stepped(rig, partial(rig.members, ensemble, rows[name]), np.ones(rows[name].size))
    progress(f"Step forces: {PERTURBED}", None)
    truth, air = vehicles[rows["true"].ravel()], rig.setup.air[rows["true"].ravel()]
    matrix, rng = truth.matrix(), generator(rig.seed, PERTURBED)
    matrix[:, :THETA_SIZE] *= 1 + rng.uniform(-PERTURBED_BY, PERTURBED_BY, (len(truth), THETA_SIZE))
    perturbed, each_row = Parameters.from_matrix(matrix), np.arange(len(truth)).reshape(count, -1)
    lighter = truth.mass / perturbed.mass
    flown[PERTURBED] = _stepped(
        rig, partial(rig.members, Ensemble.unfitted(perturbed.dynamics(), air), each_row), lighter
    )
    weighed = {name: each / lighter.reshape(count, -1, 1, 1) for name, each in flown[PERTURBED].items()}
    real = _stepped(rig, rig.truth, np.ones(count))
    return Envelopes(real, {name: _banded(each) for name, each in flown.items()}), _banded(weighed)


def gaussian_envelopes(rig: _Rig) -> tuple[Envelopes, FloatArray, dict[str, FloatArray]]:
    """Vehicles take turns at each σ. Also each one's σ in weights, and every member's final error."""
    rng, count = generator(rig.seed, "gaussian forces"), len(rig)
    level = np.arange(count) % len(SIGMA_WEIGHTS)
    sigma, rows, flown = np.array(SIGMA_WEIGHTS), _rows(count), {}
    rows["prior"] = rows["prior"].repeat(len(sigma), axis=0)
    for name, ensemble in rig.ensembles.items():
        sigmas = np.repeat(sigma if name == "prior" else sigma[level], rows[name].shape[1])
        members = rig.members(
            ensemble, rows[name], Pushes.gaussian(sigmas * GRAVITY_M_S2, rig.time_share * GAUSSIAN_S, rng)
        )
        flown[name] = members[level] if name == "prior" else members
    real = rig.truth(Pushes.gaussian(sigma[level] * GRAVITY_M_S2, rig.time_share * GAUSSIAN_S, rng))

    def split(errors: FloatArray) -> dict[str, FloatArray]:
        return {direction: errors[..., axes] for direction, axes in AXES.items()}

    envelopes = Envelopes(split(real), {name: _banded(split(each)) for name, each in flown.items()})
    return (
        envelopes,
        sigma[level],
        {name: each[:, :, -1] for name, each in flown.items()} | {"real": real[:, -1]},
    )


def rotorpy_envelopes(vehicles: Parameters, ours: _Rig, known: Envelopes, progress: Progress) -> Envelopes:
    """RotorPy flies the lemniscate that is decoded, and then the steps. Our models predict them."""
    from .rotorpy_fleet import RotorPyFleet

    progress("RotorPy flies the lemniscate", None)
    count, setup, networks, seed = len(ours), ours.setup, ours.networks, ours.seed
    rig = _Rig.after(RotorPyFleet(vehicles, setup, [DECODED_ON], seed), setup, networks, seed)

    progress("RotorPy meets the step forces", None)
    twice = np.tile(np.arange(count), len(AXES))  # both steps in one batch, as a step's cost is mostly fixed
    fleet = RotorPyFleet(vehicles[twice], setup[twice], [hover(1.0)], seed + 1)
    pilot = Pilot(networks.policy, fleet)
    resume_adapter(pilot, fleet, None if rig.adapter_state is None else rig.adapter_state[twice])
    fly(fleet, pilot, RUN_UP_TICKS * OUTER_STEPS + 1, [], 1)
    fleet.put_at_rest((0.0, 0.0, HOVER_HEIGHT_M))
    fleet.push(np.vstack([_step(direction, np.ones(count)).values[0] for direction in AXES]))
    log = fly(
        fleet, pilot, round(max(STEP_S.values()) * RATE_HZ), ["position"], KEPT_EVERY_TICKS * OUTER_STEPS
    )
    errors = np.pad(log.transpose(2, 0, 1) - (0, 0, HOVER_HEIGHT_M), ((0, 0), (1, 0), (0, 0)))
    real = {
        direction: each[:, : known.truth[direction].shape[1], axes]
        for (direction, axes), each in zip(AXES.items(), np.split(errors, len(AXES)), strict=True)
    }
    rows = _rows(count)["decoded"]
    flown = _stepped(rig, partial(rig.members, rig.decoded, rows), np.ones(rows.size))
    return Envelopes(real, {**known.bands, "decoded": _banded(flown)})


def why_no_rotorpy(size: Size) -> str | None:
    if size.quick:
        return "The quick study leaves RotorPy out."
    if all(map(find_spec, ("rotorpy", "torch", "torchdiffeq", "roma"))):
        return None
    return 'RotorPy is left out, as it is not installed: `pip install "mirrorrig[rotorpy]"`.'


def robustness_envelopes(size: Size, seed: int, networks: Networks, progress: Progress) -> list[Result]:
    vehicles, setup = draw_class("standard", QUICK_VEHICLES if size.quick else size.vehicles, seed)
    rig = _Rig.after(
        Fleet(setup, [DECODED_ON], member_seeds(seed, "envelopes", len(vehicles))), setup, networks, seed
    )
    rig = replace(rig, time_share=QUICK_TIME_SHARE) if size.quick else rig
    steps, weighed = step_envelopes(rig, vehicles, progress)
    left_out = why_no_rotorpy(size)
    rotorpy = left_out or rotorpy_envelopes(vehicles, rig, steps, progress)
    progress("Gaussian forces", None)
    flown = (
        f"{len(rig)} unseen standard vehicles are decoded after one lemniscate. Each, and each of its "
        f"models, then hovers in indoor air for {RUN_UP_TICKS / 100:g} s, with its sensors and its adapter "
        f"as that flight left it, and all start at rest at one point. A band spans {BAND_MEMBERS} members, "
        "which holds a new draw nine times in ten. Coverage is the share of moments inside it, counted for "
        "each axis. Those sensors are the true ones, which a real flight does not give. The decoded "
        "members' spread of trim is halved to suit this start, whereas the adapter must learn the trim of "
        f"each member of the {PERTURBED}, which widens its band. "
    )
    stepped = (
        f"A force of {STEP_WEIGHTS:.0%} of the weight acts sideways for "
        f"{rig.time_share * STEP_S['lateral']:g} s, for the lateral figures, and in another flight "
        f"downwards for {rig.time_share * STEP_S['vertical']:g} s. The decoded and prior ensembles are "
        f"given the weighed mass. In the {PERTURBED}, each of the 19 parameters is drawn evenly within that "
        "range, mass too."
    )
    shaken = f"A Gaussian force is drawn anew every {REDRAWN_S:g} s, apart for the vehicle and each member."
    return [
        step_result(steps, weighed, rotorpy, flown + stepped),
        gaussian_result(*gaussian_envelopes(rig), flown + shaken),
    ]
