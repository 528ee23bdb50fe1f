"""The coordinates in which vehicles are decoded and refined.

They are the 15 identifiable combinations and the optional terms, turned so that what a flight pins down
tightly lies along an axis. The hover commands, for one, are known to a fraction of a percent long before
anything tells a weak rotor from an off-centre load.
"""

from dataclasses import dataclass

import numpy as np

from ..core.batch import Batch, Column, column
from ..quadrotor.disturbances import Disturbances
from ..quadrotor.parameters import MIXER, Dynamics

QUIETEST_GUST_M_S2 = 0.003

# Terms that can be zero use asinh: linear below these sizes, and logarithmic above.
_AIRSPEED_TILT_KNEE = 0.1
_DAMPING_KNEE = 0.1
_SPIN_UP_KNEE = 0.3
_LIFT_KNEE = 0.02


@dataclass(frozen=True, eq=False)
class Coordinates(Batch):
    """Natural logarithms, unless the name says otherwise."""

    hover_command: Column = column("1", 4)  # mean, then roll, pitch and yaw differences
    rotor_imbalance: Column = column("1", 3)
    tilt_authority: Column = column("1")
    pitch_over_roll: Column = column("1")
    yaw_over_tilt: Column = column("1")
    inertia_ratio: Column = column("1")
    forward_drag: Column = column("1")
    drag_over_forward: Column = column("1", 2)
    motor_time_constant: Column = column("1")
    plain_linearity: Column = column("1")
    plain_delay: Column = column("s")
    asinh_airspeed_tilt: Column = column("1")
    asinh_rate_damping: Column = column("1")
    asinh_spin_up_yaw: Column = column("1")
    asinh_lift: Column = column("1")
    force_gust: Column = column("1", 2)  # size, then correlation time
    torque_gust: Column = column("1", 2)

    @classmethod
    def size(cls) -> int:
        return sum(cls.widths().values())

    @classmethod
    def of(cls, dynamics: Dynamics, air: Disturbances) -> "Coordinates":
        authority, drag = np.log(dynamics.authority), np.log(np.maximum(dynamics.drag_per_mass, 1e-3))
        tilt_gust = (air.torque_gust / dynamics.authority)[:, :2].mean(axis=1)
        force_gust = np.broadcast_arrays(
            np.maximum(air.force_gust[:, 2], QUIETEST_GUST_M_S2), air.force_gust_time
        )
        torque_gust = np.broadcast_arrays(np.maximum(tilt_gust, QUIETEST_GUST_M_S2), air.torque_gust_time)
        airspeed_tilt = (dynamics.airspeed_tilt / dynamics.authority[:, :2]).mean(axis=1)
        return cls(
            hover_command=np.log(dynamics.hover_commands()) @ MIXER.T / 4,
            rotor_imbalance=np.log(dynamics.thrust_per_mass) @ MIXER[1:].T / 4,
            tilt_authority=authority[:, :2].mean(axis=1),
            pitch_over_roll=authority[:, 1] - authority[:, 0],
            yaw_over_tilt=authority[:, 2] - authority[:, :2].mean(axis=1),
            inertia_ratio=np.log(dynamics.inertia_ratio),
            forward_drag=drag[:, 0],
            drag_over_forward=drag[:, 1:] - drag[:, :1],
            motor_time_constant=np.log(dynamics.motor_time_constant),
            plain_linearity=dynamics.thrust_linearity,
            plain_delay=dynamics.motor_delay,
            asinh_airspeed_tilt=np.arcsinh(airspeed_tilt / _AIRSPEED_TILT_KNEE),
            asinh_rate_damping=np.arcsinh(dynamics.rate_damping[:, :2].mean(axis=1) / _DAMPING_KNEE),
            asinh_spin_up_yaw=np.arcsinh(dynamics.spin_up_yaw / dynamics.authority[:, 2] / _SPIN_UP_KNEE),
            asinh_lift=np.arcsinh(dynamics.translational_lift / _LIFT_KNEE),
            force_gust=np.log(np.column_stack(force_gust)),
            torque_gust=np.log(np.column_stack(torque_gust)),
        )

    def centre(self) -> "Coordinates":
        """One vehicle, at the members' medians."""
        return self.from_matrix(np.median(self.matrix(), axis=0, keepdims=True))

    def dynamics(self) -> Dynamics:
        offsets = np.column_stack([-self.pitch_over_roll / 2, self.pitch_over_roll / 2, self.yaw_over_tilt])
        authority = np.exp(self.tilt_authority[:, None] + offsets)
        inertia_ratio = np.exp(np.minimum(self.inertia_ratio, np.log(2.0)))  # Jz ≤ Jx + Jy in any rigid body
        damping = np.maximum(np.sinh(self.asinh_rate_damping), 0.0) * _DAMPING_KNEE
        untrimmed = Dynamics(
            thrust_per_mass=np.exp(self.rotor_imbalance @ MIXER[1:]),
            authority=authority,
            inertia_ratio=inertia_ratio,
            drag_per_mass=np.exp(
                self.forward_drag[:, None] + np.pad(self.drag_over_forward, ((0, 0), (1, 0)))
            ),
            motor_time_constant=np.exp(self.motor_time_constant),
            thrust_linearity=self.plain_linearity.clip(0.0, 1.05),
            motor_delay=np.maximum(self.plain_delay, 0.0),
            airspeed_tilt=np.sinh(self.asinh_airspeed_tilt)[:, None] * _AIRSPEED_TILT_KNEE * authority[:, :2],
            rate_damping=np.column_stack([damping, damping, damping / (2 * inertia_ratio)]),
            spin_up_yaw=np.maximum(np.sinh(self.asinh_spin_up_yaw), 0.0) * _SPIN_UP_KNEE * authority[:, 2],
            translational_lift=np.sinh(self.asinh_lift) * _LIFT_KNEE,
        )
        return untrimmed.trimmed(np.exp(self.hover_command @ MIXER))

    def air(self) -> Disturbances:
        force, torque = np.exp(self.force_gust), np.exp(self.torque_gust)
        return Disturbances(
            force_gust=force[:, :1] * (0.5, 0.5, 1.0),
            force_gust_time=force[:, 1],
            torque_gust=torque[:, :1] * self.dynamics().authority,
            torque_gust_time=torque[:, 1],
        )
