"""What a mirror allows for beside the vehicle: unseen torque, and the faults of a real log.

These numbers serve prediction only. They are never shown as a vehicle's parameters.
"""

from dataclasses import dataclass

import numpy as np

from ..core.batch import Batch, Column, column
from .disturbances import Disturbances
from .parameters import Dynamics

# How hard, and for how long at a time, a vehicle under control usually turns.
MANOEUVRE_RAD_S2 = np.array([4.0, 4.0, 1.5])
MANOEUVRE_S = 0.25
# Over a window, slow torque that a model lacks adds to the gusts. On real Crazyflies it is about this much.
UNSEEN_OVER_GUST = 3.0


@dataclass(frozen=True, eq=False)
class Allowances(Batch):
    """The defaults allow for nothing, and leave the physics as it is."""

    torque_trust: Column = column("1", 3, 1.0)  # the share of modelled torque that turns the vehicle
    rate_pull: Column = column("1/s", 3, 0.0)  # towards zero, where a controller tends to keep it
    torque_offset: Column = column("m/s^2", 3, 0.0)  # as differential thrust per mass
    airspeed_tilt_offset: Column = column("1/s", 1, 0.0)  # the same, per unit of airspeed
    spin_up_gain: Column = column("1", 1, 1.0)
    thrust_gain: Column = column("1", 1, 1.0)
    drag_offset: Column = column("1/s", 3, 0.0)
    lift_offset: Column = column("1/m", 1, 0.0)
    motor_shift: Column = column("s", 1, 0.0)  # how much later the motors act than their log says

    state_delay: Column = column("s", 1, 0.0)  # of position, velocity and attitude, behind the gyro
    attitude_offset: Column = column("rad", 3, 0.0)  # from the logged body frame to the rotors'
    position_gain: Column = column("1", 3, 1.0)  # logged distance over the integral of logged velocity
    position_noise: Column = column("m", 3, 0.0)  # of the state that a window starts from
    velocity_noise: Column = column("m/s", 3, 0.0)
    attitude_noise: Column = column("rad", 3, 0.0)
    rate_noise: Column = column("rad/s", 3, 0.0)
    position_drift: Column = column("1", 3, 0.0)  # a random error of logged position, per distance flown

    def applied_to(self, dynamics: Dynamics) -> Dynamics:
        trust, authority = self.torque_trust, dynamics.authority
        return dynamics.replace(
            thrust_per_mass=dynamics.thrust_per_mass * self.thrust_gain[:, None],
            authority=trust * authority / self.thrust_gain[:, None],
            torque_per_inertia=trust * (dynamics.torque_per_inertia + authority * self.torque_offset),
            airspeed_tilt=trust[:, :2]
            * (dynamics.airspeed_tilt + authority[:, :2] * self.airspeed_tilt_offset[:, None]),
            rate_damping=trust * dynamics.rate_damping + self.rate_pull,
            spin_up_yaw=trust[:, 2] * dynamics.spin_up_yaw * self.spin_up_gain,
            drag_per_mass=dynamics.drag_per_mass + self.drag_offset,
            translational_lift=dynamics.translational_lift + self.lift_offset,
            motor_delay=dynamics.motor_delay + self.motor_shift,
        )


def given_the_motors(air: Disturbances) -> tuple[Allowances, Disturbances]:
    """What is left of the gusts once the logged motors are known, with no fitting.

    A controller answers a gust, so the motors' torque is manoeuvre minus gust. With variances S and D, the
    manoeuvre's expected share of it is S / (S + D), and the gust that remains has variance D S / (S + D).
    """
    unseen = UNSEEN_OVER_GUST * air.torque_gust
    trust = 1 / (1 + (unseen / MANOEUVRE_RAD_S2) ** 2)
    allowances = Allowances(
        torque_trust=trust,
        rate_pull=(1 - trust) / MANOEUVRE_S,
        position_noise=0.002,  # typical of an estimate aided by motion capture
        velocity_noise=0.03,
        attitude_noise=0.01,
        rate_noise=0.03,
    )
    return allowances, air.replace(torque_gust=unseen * np.sqrt(trust))
