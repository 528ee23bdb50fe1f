"""A quadrotor's numbers: the physical ones, and the combinations of them that motion reveals."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.batch import Batch, Column, column
from ..core.signals import GRAVITY_M_S2

# Each rotor's sign in thrust, roll, pitch and yaw. X layout; the front right rotor turns anticlockwise.
MIXER = np.array([[1, 1, 1, 1], [-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]], dtype=np.float64)

THETA_SIZE = 19  # the first columns of `Parameters`
IDENTIFIABLE_SIZE = 15  # the first columns of `Dynamics`


@dataclass(frozen=True, eq=False)
class Dynamics(Batch):
    """A vehicle with mass, size and top speed divided out. The simulator needs nothing more.

    The first six fields are the 15 combinations of θ that a flight can reveal.
    """

    thrust_per_mass: Column = column("m/s^2", 4)  # each rotor at top speed
    authority: Column = column("rad/m", 3)  # angular acceleration per unit of differential thrust_per_mass
    inertia_ratio: Column = column("1")  # Jz over the geometric mean of Jx and Jy
    drag_per_mass: Column = column("1/s", 3)
    motor_time_constant: Column = column("s")
    torque_per_inertia: Column = column("rad/s^2", 3, 0.0)

    thrust_linearity: Column = column("1", 1, 0.0)
    motor_delay: Column = column("s", 1, 0.0)
    airspeed_tilt: Column = column("rad/(m s)", 2, 0.0)  # about x and y, away from the airspeed
    rate_damping: Column = column("1/s", 3, 0.0)
    spin_up_yaw: Column = column("rad/s", 1, 0.0)  # body yaw rate that one rotor's full speed is worth
    translational_lift: Column = column("1/m", 1, 0.0)

    def hover_thrusts(self) -> FloatArray:
        """Each rotor's share of thrust per mass, in m/s², that holds a level hover."""
        demand = np.column_stack(
            [np.full(len(self), GRAVITY_M_S2), -self.torque_per_inertia / self.authority]
        )
        return demand @ MIXER / 4

    def hover_speeds(self) -> FloatArray:
        """As fractions of top speed."""
        return np.sqrt(np.maximum(self.hover_thrusts(), 1e-3) / self.thrust_per_mass)

    def hover_commands(self) -> FloatArray:
        linearity, squared = self.thrust_linearity[:, None], self.hover_speeds() ** 2
        return command_for_thrust(squared, linearity)

    def trimmed(self, hover_commands: FloatArray) -> "Dynamics":
        """Scale the thrust and set the external torque so that these commands hold a level hover."""
        thrusts = self.thrust_per_mass * thrust_for_command(hover_commands, self.thrust_linearity[:, None])
        factor = GRAVITY_M_S2 / thrusts.sum(axis=1, keepdims=True)
        return self.replace(
            thrust_per_mass=self.thrust_per_mass * factor,
            torque_per_inertia=-self.authority * (thrusts * factor @ MIXER[1:].T),
        )

    @property
    def thrust_to_weight(self) -> FloatArray:
        return self.thrust_per_mass.sum(axis=1) / GRAVITY_M_S2


def thrust_for_command(command: FloatArray, linearity: FloatArray) -> FloatArray:
    """Steady thrust as a fraction of full. At linearity 0 the command sets speed; at 1 it sets thrust."""
    return command * (command + linearity * (np.float32(1) - command))


def command_for_thrust(fraction: FloatArray, linearity: FloatArray) -> FloatArray:
    """The inverse of `thrust_for_command`, in the form that is stable at both ends of linearity."""
    root = np.sqrt(np.abs(linearity * linearity + np.float32(4) * (np.float32(1) - linearity) * fraction))
    return np.float32(2) * fraction / (linearity + root + np.float32(1e-12))


@dataclass(frozen=True, eq=False)
class Parameters(Batch):
    """θ: 19 physical numbers, then optional terms that are zero by default."""

    mass: Column = column("kg")
    arm_length: Column = column("m")  # centre to rotor
    inertia: Column = column("kg m^2", 3)
    thrust_coefficient: Column = column("N/(rad/s)^2")
    torque_per_thrust: Column = column("m")
    drag: Column = column("N/(m/s)", 3)
    top_speed: Column = column("rad/s")
    motor_time_constant: Column = column("s")
    effectiveness: Column = column("1", 4, 1.0)
    external_torque: Column = column("N m", 3, 0.0)

    thrust_linearity: Column = column("1", 1, 0.0)
    motor_delay: Column = column("s", 1, 0.0)
    airspeed_moment: Column = column("N m/(m/s)", 2, 0.0)
    damping_moment: Column = column("N m/(rad/s)", 3, 0.0)
    rotor_inertia: Column = column("kg m^2", 1, 0.0)
    lift_coefficient: Column = column("N/(m/s)^2", 1, 0.0)

    def dynamics(self) -> Dynamics:
        mass = self.mass[:, None]
        full_thrust_n = (self.thrust_coefficient * self.top_speed**2)[:, None] * self.effectiveness
        moment_arm_m = self.arm_length / np.sqrt(2)
        levers_m = np.column_stack([moment_arm_m, moment_arm_m, self.torque_per_thrust])
        return Dynamics(
            thrust_per_mass=full_thrust_n / mass,
            authority=levers_m * mass / self.inertia,
            inertia_ratio=self.inertia[:, 2] / np.sqrt(self.inertia[:, 0] * self.inertia[:, 1]),
            drag_per_mass=self.drag / mass,
            motor_time_constant=self.motor_time_constant,
            torque_per_inertia=self.external_torque / self.inertia,
            thrust_linearity=self.thrust_linearity,
            motor_delay=self.motor_delay,
            airspeed_tilt=self.airspeed_moment / self.inertia[:, :2],
            rate_damping=self.damping_moment / self.inertia,
            spin_up_yaw=self.rotor_inertia * self.top_speed / self.inertia[:, 2],
            translational_lift=self.lift_coefficient / self.mass,
        )

    @classmethod
    def from_dynamics(
        cls,
        dynamics: Dynamics,
        mass: FloatArray,
        arm_length: FloatArray,
        top_speed: FloatArray,
        thrust_coefficient: FloatArray,
    ) -> "Parameters":
        """Undo `dynamics`, given the four numbers that no flight reveals."""
        tilt_inertia = (arm_length / np.sqrt(2) * mass)[:, None] / dynamics.authority[:, :2]
        yaw_inertia = dynamics.inertia_ratio * np.sqrt(tilt_inertia.prod(axis=1))
        inertia = np.column_stack([tilt_inertia, yaw_inertia])
        return cls(
            mass=mass,
            arm_length=arm_length,
            inertia=inertia,
            thrust_coefficient=thrust_coefficient,
            torque_per_thrust=dynamics.authority[:, 2] * yaw_inertia / mass,
            drag=dynamics.drag_per_mass * mass[:, None],
            top_speed=top_speed,
            motor_time_constant=dynamics.motor_time_constant,
            effectiveness=dynamics.thrust_per_mass * (mass / (thrust_coefficient * top_speed**2))[:, None],
            external_torque=dynamics.torque_per_inertia * inertia,
            thrust_linearity=dynamics.thrust_linearity,
            motor_delay=dynamics.motor_delay,
            airspeed_moment=dynamics.airspeed_tilt * tilt_inertia,
            damping_moment=dynamics.rate_damping * inertia,
            rotor_inertia=dynamics.spin_up_yaw * yaw_inertia / top_speed,
            lift_coefficient=dynamics.translational_lift * mass,
        )
