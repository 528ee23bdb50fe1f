"""The main job, with no hardware."""

from .arguments import Json, PathLike
from .flying import fly
from .operators import Operator

# The learned policy flies, and a rotor is 15% weak from the start of the figure of eight.
DEMO = {
    "name": "demo",
    "inner_loop": "learned",
    "reference.speed_m_s": 1.5,
    "reference.duration_s": 12.0,
    "events": [{"kind": "weak_rotor", "rotor": "rear left", "fraction": 0.15}],
}


def demo(
    *,
    out: PathLike | None = None,
    seed: int = 0,
    store: PathLike | None = None,
    operator: Operator | None = None,
) -> Json:
    """Fly the emulated Crazyflie through cflib, in real time, then analyze that flight."""
    return fly(
        "lemniscate",
        "emulated:crazyflie",
        yes=True,
        values=DEMO,
        out=out,
        seed=seed,
        store=store,
        operator=operator,
    )
