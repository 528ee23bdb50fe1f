"""The real bench files, with the values that independent scripts found in them."""

from typing import NamedTuple

from mirrorrig.ground import api


class Case(NamedTuple):
    part: str
    file: str
    references: dict[str, float]
    tolerance: float = 0.05

    def run(self, folder):
        bifilar = {"mass": 0.0343, "length": 0.594, "spacing": 0.030, "units": {"time": "s"}}
        options = bifilar if self.part == "inertia" else {}
        return getattr(api, f"calibrate_{self.part}")(folder / self.file, **options)


def _stand(file, thrust, torque=None):
    return Case(
        "thrust", file, {"thrust_coefficient": thrust} | ({"torque_coefficient": torque} if torque else {})
    )


TIME_CONSTANT_FILE = "sourceone/TimeConstant_Test_2023-12-13_130935.csv"
LAGS_S = {
    "spin_up_time_constant_s": 0.0095,
    "spin_down_time_constant_s": 0.0307,
    "spin_up_dead_time_s": 0.099,
    "spin_down_dead_time_s": 0.026,
}
CASES = [
    _stand("sourceone/StepsTestV2_2024-02-06_103903.csv", 1.406e-6, 1.577e-8),
    _stand(TIME_CONSTANT_FILE, 1.391e-6, 1.538e-8),
    _stand("xnova/xNova-SR-steps.csv", 9.07e-6, 1.07e-7),
    _stand("strawson/a1_11.csv", 1.134e-6),
    _stand("bitcraze/cf2.1-stock-prop.csv", 2.022e-8),
    Case("lag", TIME_CONSTANT_FILE, LAGS_S, 0.3),
    *(
        Case(
            "inertia",
            f"pendulum-crazyflie/BaseModel_I{axis}{axis}_Log-3.csv",
            {"inertia_kg_m2": inertia, "pendulum_period_s": period_s},
        )
        for axis, inertia, period_s in (
            ("x", 1.579e-5, 2.212),
            ("y", 1.522e-5, 2.172),
            ("z", 3.168e-5, 3.133),
        )
    ),
]
