"""Simulated flights, stored as runs."""

from importlib.metadata import version

import numpy as np

from ...logs.store import Store, run_id
from ...models.core import references
from ...models.core.errors import InputError
from ...models.core.signals import MOTOR_ORDER
from ...models.ensemble.closed_loop import Controller
from ...models.networks.network import SHIPPED, load_policy
from ...models.quadrotor import simulator
from ...models.quadrotor.disturbances import with_weak_rotor
from ...models.quadrotor.fleet import RATE_HZ
from ...models.quadrotor.population import INDOOR_SENSORS, indoor_air
from ...models.quadrotor.settings import OuterGains
from ...models.quadrotor.vehicle_file import Vehicle
from ...models.vehicles import load_any_vehicle
from .arguments import Json, PathLike, checked_seed, one_of
from .importing import vehicle_attributes

DURATION_LIMITS_S = (1.0, 3600.0)
WEAK_ROTOR_LOSS = 0.15
LOST_ERROR_M = 10.0


def simulate(
    reference: str = "lemniscate",
    *,
    vehicle: PathLike = "crazyflie21-brushless",
    inner_loop: str = "policy",
    duration_s: float = 20.0,
    weak_rotor: str | None = None,
    models: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
) -> Json:
    """Fly one simulated vehicle, with sensor noise and light gusts, and store the flight at 500 Hz.

    `inner_loop` is "policy", or "k-theta" for the parametric loop given the vehicle file. `weak_rotor` names
    a rotor that makes 15% less thrust than the file says.
    """
    reference = one_of("the reference", reference, references.SHAPES)
    inner_loop = one_of("--inner-loop", inner_loop, ("policy", "k-theta"))
    if not DURATION_LIMITS_S[0] <= duration_s <= DURATION_LIMITS_S[1]:
        raise InputError(
            f"--duration is {duration_s}. Give {DURATION_LIMITS_S[0]:g} to {DURATION_LIMITS_S[1]:g} s."
        )
    if not isinstance(described := load_any_vehicle(vehicle), Vehicle):
        raise InputError(
            f"{vehicle}: a rover. To simulate it, use `mirrorrig fly lemniscate --link emulated:rover`."
        )
    nominal = actual = described.parameters()
    if weak_rotor is not None:
        rotor = MOTOR_ORDER.index(one_of("--weak-rotor", weak_rotor.replace("-", " "), MOTOR_ORDER))
        actual = with_weak_rotor(nominal, rotor, WEAK_ROTOR_LOSS)
    policy = load_policy(models or SHIPPED) if inner_loop == "policy" else None
    controller = Controller(OuterGains(), INDOOR_SENSORS, nominal.dynamics(), policy)
    air = indoor_air(actual.dynamics())
    path = references.by_name(reference, duration_s)
    source = policy.latent_source if policy else None
    channels = [*simulator.LOG_CHANNELS, *(source.card.latent if source else ())]
    flights = simulator.simulate(
        controller.setup(actual.dynamics(), air),
        path,
        policy=policy,
        channels=channels,
        log_rate_hz=RATE_HZ,
        seed=checked_seed(seed),
    )

    error_m = np.linalg.norm(
        flights["position"][0, :: RATE_HZ // references.REFERENCE_RATE_HZ] - path.position, axis=1
    )
    if not (error_m < LOST_ERROR_M).all():
        raise InputError(
            f"{vehicle}: the {inner_loop} loop lost control of this vehicle. "
            "Check its file, or try the other --inner-loop."
        )
    attributes = {
        "kind": "simulated",
        "parent": None,
        "emulated": False,
        "trial": {"reference": reference, "duration_s": duration_s},
        "controller": controller.as_json(),
        "true_parameters": actual.first_as_json(),
        "air": air.first_as_json(),
        "seed": seed,
        "software_version": version("mirrorrig"),
    } | vehicle_attributes(described)
    run = run_id(f"simulated-{reference}", attributes)
    Store(store).write(run, attributes, flights.recording(0, path, float(actual.top_speed[0])))
    return {"run": run, "duration_s": path.duration_s, "position_rmse_m": float(np.sqrt((error_m**2).mean()))}
