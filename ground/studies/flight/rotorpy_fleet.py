"""Vehicles that RotorPy simulates, with its aerodynamics on, under our sensors and controllers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....models.core.arrays import FloatArray
from ....models.core.references import Reference
from ....models.core.rotations import body_from_world
from ....models.core.seeds import generator, member_seeds
from ....models.core.signals import GRAVITY_M_S2
from ....models.quadrotor.fleet import OUTER_STEPS, STEP_S, Fleet, Setup
from ....models.quadrotor.parameters import MIXER, Parameters

# The shares of a vehicle's drag at 2 m/s that its rotors and its frame make.
ROTOR_DRAG_SHARE, FRAME_DRAG_SHARE = 0.7, 0.3
USUAL_SPEED_M_S = 2.0
MOST_LIFT_PER_M = 0.027  # RotorPy's Hummingbird
ROTOR_UNREST = 0.003  # of hover speed, which shakes a vehicle about as much as our indoor air does
XYZW_FROM_WXYZ, WXYZ_FROM_XYZW = [1, 2, 3, 0], [3, 0, 1, 2]


def rotorpy_parameters(vehicles: Parameters, seed: int) -> list[dict[str, Any]]:
    """The same airframes, with rotor drag, quadratic drag, translational lift and blade flapping."""
    rng, described = generator(seed, "rotorpy"), []
    for index in range(len(vehicles)):
        one = vehicles[[index]].first_as_json()
        mass, arm, drag = one["mass"], one["arm_length"], np.array(one["drag"])
        weight_n = mass * GRAVITY_M_S2
        hover_rad_s = np.sqrt(weight_n / 4 / one["thrust_coefficient"])
        rotor_drag = ROTOR_DRAG_SHARE * drag / (4 * hover_rad_s)
        # RotorPy has no external torque, so an off-centre mass gives its roll and pitch.
        roll, pitch, _ = np.array(one["external_torque"]) / weight_n
        hubs = arm / np.sqrt(2) * np.column_stack([-MIXER[2], MIXER[1], np.zeros(4)])
        hubs += (-pitch, roll, arm * rng.uniform(0, 0.3))
        described.append(
            {
                "mass": mass,
                **dict(zip(("Ixx", "Iyy", "Izz"), one["inertia"], strict=True)),
                **dict.fromkeys(("Ixy", "Ixz", "Iyz", "rotor_speed_min"), 0.0),
                **dict(zip(("c_Dx", "c_Dy", "c_Dz"), FRAME_DRAG_SHARE * drag / USUAL_SPEED_M_S, strict=True)),
                "num_rotors": 4,
                "rotor_pos": {f"r{rotor + 1}": hub for rotor, hub in enumerate(hubs)},
                "rotor_directions": MIXER[3],
                "k_eta": one["thrust_coefficient"],
                "k_m": one["thrust_coefficient"] * one["torque_per_thrust"],
                "k_d": rotor_drag[0],
                "k_z": rotor_drag[2],
                "k_h": mass / 4 * rng.uniform(0, MOST_LIFT_PER_M),
                "k_flap": rotor_drag[0] * arm * rng.uniform(0, 0.2),
                "tau_m": one["motor_time_constant"],
                "rotor_speed_max": 2 * one["top_speed"],  # commands stop at each rotor's own top speed
                "motor_noise_std": ROTOR_UNREST
                * hover_rad_s
                * np.sqrt(2 * STEP_S / one["motor_time_constant"]),
            }
        )
    return described


class RotorPyFleet(Fleet):
    """Advance it one step at a time, as a `Pilot` does. It needs `rotorpy[batched]`."""

    def __init__(
        self, vehicles: Parameters, setup: Setup, references: Sequence[Reference], seed: int
    ) -> None:
        import torch
        from rotorpy.vehicles import multirotor  # pyright: ignore[reportMissingImports]

        count, cpu = len(vehicles), torch.device("cpu")
        super().__init__(setup, references, member_seeds(seed, "rotorpy", count))
        torch.manual_seed(seed)
        self._torch, self._paths, self._everyone = torch, self._targets, torch.arange(count)
        self._mass_kg = vehicles.mass[:, None]
        # RotorPy's rotors are all alike, so a weak one is one that turns more slowly.
        self._top_rad_s = vehicles.top_speed[:, None] * np.sqrt(vehicles.effectiveness)
        self._delay_steps = np.round(vehicles.motor_delay / STEP_S).astype(int)
        self._sent = [self.read("motor_command")] * (1 + self._delay_steps.max())
        start = {
            "x": self.read("position"),
            "v": self.read("velocity"),
            "q": self.read("attitude")[:, XYZW_FROM_WXYZ],
            "w": np.zeros((count, 3)),
            "wind": np.zeros((count, 3)),
            "rotor_speeds": self._sent[0] * self._top_rad_s,
        }
        self._state = {name: torch.from_numpy(values.astype(float)) for name, values in start.items()}
        self._parameters = multirotor.BatchedMultirotorParams(rotorpy_parameters(vehicles, seed), count, cpu)
        self._plant = multirotor.BatchedMultirotor(
            self._parameters, count, self._state, cpu, aero=True, integrator="rk4"
        )
        self._plant.integrator = "midpoint"  # half the work, and as good over 2 ms
        self.push(np.zeros(3))

    def put_at_rest(self, position: tuple[float, float, float]) -> None:
        for name, values in (("x", position), ("v", (0.0, 0.0, 0.0))):
            self._state[name] = self._torch.from_numpy(np.tile(values, (self.size, 1)))

    def push(self, push_m_s2: FloatArray) -> None:
        self._parameters.weight = self._torch.from_numpy(self._mass_kg * (push_m_s2 - (0, 0, GRAVITY_M_S2)))

    def advance(self, steps: int, *logging: Any, **loops: bool) -> FloatArray:
        step = self.step + 1
        if step > 0:
            self._move()
        # Up to step zero our kernel senses and controls but moves nothing, and at zero the outer loop runs.
        self.step = -1 if step % OUTER_STEPS == 0 else -2
        self._targets = np.ascontiguousarray(
            self._paths[:, [min(step // OUTER_STEPS, self._paths.shape[1] - 1)]]
        )
        log = super().advance(1, *logging, **loops)
        self.step = step
        return log

    def _move(self) -> None:
        self._sent = [self.read("motor_command"), *self._sent[:-1]]
        speeds = np.array(self._sent)[self._delay_steps, np.arange(self.size)] * self._top_rad_s
        before = {name: self._state[name].numpy().copy() for name in "vw"}
        with self._torch.inference_mode():
            control = {"cmd_motor_speeds": self._torch.from_numpy(speeds)}
            self._state = self._plant.step(self._state, control, STEP_S, self._everyone)
        position, velocity, attitude, rate = (self._state[name].numpy() for name in "xvqw")
        attitude = attitude[:, WXYZ_FROM_XYZW]
        felt = (velocity - before["v"]) / STEP_S + (0, 0, GRAVITY_M_S2)
        self.write("position", position)
        self.write("velocity", velocity)
        self.write("attitude", attitude)
        self.write("rate", rate)
        self.write("specific_force", body_from_world(attitude, felt))
        self.write("angular_acceleration", (rate - before["w"]) / STEP_S)
