"""The refined ensemble: decoded members, fitted to recorded flights."""

from collections.abc import Sequence

from ...models.core.errors import InputError
from ...models.ensemble.coordinates import Coordinates
from ...models.ensemble.members import MEMBERS, Ensemble, decoded_ensemble
from ...models.quadrotor.flight_log import FlightLog
from .allowance_fit import fit_allowances
from .blend_fit import fit_rate_blend
from .noise_fit import fit_noise
from .physical_fit import refine_members, stretches_of
from .windows import Windows

MOST_WINDOWS = 1000
FEWEST_WINDOWS = 12
LONGEST_FITTED_HORIZON_S = 2.0


def refine_vehicle(decoded: Coordinates, logs: Sequence[FlightLog]) -> Coordinates:
    """Physical parameters only, from the motors and the IMU; the logged velocity serves for drag alone."""
    stretches = stretches_of(logs)
    if not stretches:
        raise InputError("no unbroken second of flight to refine on. Fit on a longer flight.")
    return refine_members(decoded, stretches)


def refined_ensemble(decoded: Coordinates, logs: Sequence[FlightLog], horizon_s: float) -> Ensemble:
    """Refined vehicles, with the allowances and the noise under which they best predict these logs."""
    windows = Windows(logs, min(horizon_s, LONGEST_FITTED_HORIZON_S), MOST_WINDOWS)
    if windows.count < FEWEST_WINDOWS:
        raise InputError(
            "too little unbroken flight to refine on. Fit on a longer flight, or shorten --horizon."
        )
    refined = refine_vehicle(decoded, logs)
    centre = decoded_ensemble(refined.centre())
    members = decoded_ensemble(refined[:MEMBERS])
    allowances, unseen_errors = fit_allowances(windows, centre.dynamics, members.dynamics, centre.allowances)
    blend = fit_rate_blend(windows, unseen_errors)
    fitted = Ensemble(members.dynamics, members.air, allowances, members.remaining_air, rate_blend=blend)
    return fit_noise(windows, fitted, unseen_errors)
