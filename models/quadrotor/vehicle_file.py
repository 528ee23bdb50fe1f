"""Vehicle files: what a lab has measured about one airframe."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from ..core.seeds import generator
from ..core.signals import GRAVITY_M_S2
from ..core.vehicle_files import NotNegative, Number, Positive, VehicleFile
from . import vehicles
from .parameters import Parameters
from .population import STANDARD, draw_airframes

BUNDLED = Path(vehicles.__file__).parent
THRUST_TO_WEIGHT_LIMITS = (1.0, 25.0)

# The file's keys carry units; these are the same numbers in `Parameters`.
PARAMETER_OF_KEY = {
    "mass_kg": "mass",
    "arm_length_m": "arm_length",
    "inertia_kg_m2": "inertia",
    "thrust_coefficient": "thrust_coefficient",
    "torque_per_thrust_m": "torque_per_thrust",
    "drag_n_s_m": "drag",
    "top_speed_rad_s": "top_speed",
    "motor_time_constant_s": "motor_time_constant",
    "effectiveness": "effectiveness",
    "external_torque_n_m": "external_torque",
    "thrust_linearity": "thrust_linearity",
    "motor_delay_s": "motor_delay",
    "airspeed_moment_n_s": "airspeed_moment",
    "damping_moment_n_m_s": "damping_moment",
    "rotor_inertia_kg_m2": "rotor_inertia",
    "lift_coefficient_kg_m": "lift_coefficient",
}
COMPONENTS = {
    "inertia_kg_m2": 3,
    "drag_n_s_m": 3,
    "effectiveness": 4,
    "external_torque_n_m": 3,
    "airspeed_moment_n_s": 2,
    "damping_moment_n_m_s": 3,
}


class Vehicle(VehicleFile):
    """Only mass and arm length are needed. The limits are there to catch a wrong unit."""

    PLATFORM = "quadrotor"
    BUNDLED = BUNDLED
    MODEL_KEYS = {key: COMPONENTS.get(key, 1) for key in PARAMETER_OF_KEY}  # noqa: RUF012

    mass_kg: Number = Field(ge=0.005, le=25)
    arm_length_m: Number = Field(ge=0.01, le=2)
    inertia_kg_m2: tuple[Positive, Positive, Positive] | None = None
    thrust_coefficient: Positive | None = None
    torque_per_thrust_m: Number | None = Field(None, ge=1e-4, le=0.3)
    drag_n_s_m: tuple[NotNegative, NotNegative, NotNegative] | None = None
    top_speed_rad_s: Number | None = Field(None, ge=50, le=12_000)
    motor_time_constant_s: Number | None = Field(None, ge=0.001, le=0.5)
    effectiveness: tuple[Positive, Positive, Positive, Positive] | None = None
    external_torque_n_m: tuple[Number, Number, Number] | None = None
    thrust_linearity: Number | None = Field(None, ge=0, le=1)
    motor_delay_s: Number | None = Field(None, ge=0, le=0.014)
    airspeed_moment_n_s: tuple[Number, Number] | None = None
    damping_moment_n_m_s: tuple[NotNegative, NotNegative, NotNegative] | None = None
    rotor_inertia_kg_m2: NotNegative | None = None
    lift_coefficient_kg_m: Number | None = None

    @model_validator(mode="after")
    def _could_fly(self) -> Self:
        if self.inertia_kg_m2 is not None:
            inertia = np.array(self.inertia_kg_m2)
            shape = inertia / (self.mass_kg * self.arm_length_m**2)
            if shape.min() < 0.01 or shape.max() > 5:
                raise ValueError(
                    "inertia_kg_m2 does not fit this mass and arm length; check the units of all three"
                )
            if 2 * inertia.max() > 1.1 * inertia.sum():
                raise ValueError(
                    "inertia_kg_m2: no body has one moment larger than the other two together; check them"
                )
        if self.thrust_coefficient is not None and self.top_speed_rad_s is not None:
            full_thrust_n = (
                sum(self.effectiveness or [1.0] * 4) * self.thrust_coefficient * self.top_speed_rad_s**2
            )
            ratio = full_thrust_n / (self.mass_kg * GRAVITY_M_S2)
            if not THRUST_TO_WEIGHT_LIMITS[0] < ratio < THRUST_TO_WEIGHT_LIMITS[1]:
                raise ValueError(
                    f"these numbers give a thrust of {ratio:.3g} times the weight; "
                    "check that mass_kg is in kg, "
                    "top_speed_rad_s in rad/s and thrust_coefficient in N/(rad/s)²"
                )
        return self

    def given(self) -> dict[str, Any]:
        """The values in the file, by their names in `Parameters`."""
        values = {name: getattr(self, key) for key, name in PARAMETER_OF_KEY.items()}
        return {name: value for name, value in values.items() if value is not None}

    def parameters(self) -> Parameters:
        """The nominal vehicle. What the file leaves out is typical for its size, or zero if optional."""
        count, given = 1001, self.given()
        like_it = draw_airframes(
            STANDARD, np.full(count, self.mass_kg), np.full(count, self.arm_length_m), generator(0, "typical")
        )
        typical = Parameters.from_matrix(np.median(like_it.matrix(), axis=0, keepdims=True))
        full_thrust_n = float(np.median(like_it.thrust_coefficient * like_it.top_speed**2))
        if "thrust_coefficient" in given:
            given.setdefault("top_speed", np.sqrt(full_thrust_n / given["thrust_coefficient"]))
        given.setdefault("thrust_coefficient", full_thrust_n / given.get("top_speed", typical.top_speed) ** 2)
        return typical.replace(**{"effectiveness": 1.0, "external_torque": 0.0, "motor_delay": 0.0} | given)


def load_vehicle(name_or_path: str | Path) -> Vehicle:
    return Vehicle.load(name_or_path)
