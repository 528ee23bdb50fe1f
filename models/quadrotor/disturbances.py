"""What acts on a vehicle beside its rotors, and what can change about it in flight."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.batch import Batch, Column, column
from ..core.signals import GRAVITY_M_S2
from .parameters import Parameters


@dataclass(frozen=True, eq=False)
class Disturbances(Batch):
    """Steady wind and push in the world frame, and gusts in the body frame. Calm by default.

    A gust is first-order coloured noise with the given standard deviation and correlation time.
    """

    wind: Column = column("m/s", 3, 0.0)
    push: Column = column("m/s^2", 3, 0.0)  # force per mass
    force_gust: Column = column("m/s^2", 3, 0.0)
    force_gust_time: Column = column("s", 1, 0.3)
    torque_gust: Column = column("rad/s^2", 3, 0.0)
    torque_gust_time: Column = column("s", 1, 0.1)


def with_payload(vehicle: Parameters, mass_kg: ArrayLike, offset_m: ArrayLike = (0, 0, 0)) -> Parameters:
    """Add a point mass at a body-frame offset. Its moment in level flight joins the external torque."""
    added = np.reshape(mass_kg, (-1, 1)).astype(float)
    offset = np.atleast_2d(offset_m).astype(float)
    total = vehicle.mass[:, None] + added
    reduced = added * vehicle.mass[:, None] / total  # inertia is about the new centre of mass
    return vehicle.replace(
        mass=total[:, 0],
        inertia=vehicle.inertia + reduced * ((offset**2).sum(axis=1, keepdims=True) - offset**2),
        external_torque=vehicle.external_torque + added * np.cross(offset, (0.0, 0.0, -GRAVITY_M_S2)),
    )


def with_weak_rotor(vehicle: Parameters, rotor: ArrayLike, lost_fraction: ArrayLike) -> Parameters:
    """Take a fraction of one rotor's thrust away. `rotor` indexes `MOTOR_ORDER`."""
    lost = np.reshape(lost_fraction, (-1, 1)) * (np.arange(4) == np.reshape(rotor, (-1, 1)))
    return vehicle.replace(effectiveness=vehicle.effectiveness * (1 - lost))


def with_battery_sag(vehicle: Parameters, lost_fraction: ArrayLike) -> Parameters:
    """Take a fraction of the voltage, and so of the top speed, away."""
    return vehicle.replace(top_speed=vehicle.top_speed * (1 - np.asarray(lost_fraction)))
