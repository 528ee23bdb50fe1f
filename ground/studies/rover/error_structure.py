"""Errors of one size but different structure, scripted into the pose that steers."""

import numpy as np

from ....models.rover.conditions import NOMINAL
from ....models.rover.protocols import error_scripts, scripted_loop
from ....models.rover.world import closed_loop_world
from ...reports.exhibits import Figure, Panel, Series, Table
from ..results import Result
from .plan import Measurements, Plan
from .published import ERROR_STRUCTURE, quoted

TITLES = {
    "none": "none: the true pose",
    "oscillating": "0.3 m, changing sides at each step",
    "lasting": "0.3 m, lasting",
    "heading": "0.3 rad of heading, lasting",
}


def result(plan: Plan, measurements: Measurements) -> Result:
    world = closed_loop_world([NOMINAL], "corrected", episodes=1)
    scripts = {"none": np.zeros(3)} | error_scripts(world.steps)
    loops = {name: scripted_loop(errors, world) for name, errors in scripts.items()}
    ours = {name: float(loop.cross_track_rmse_m[0]) for name, loop in loops.items()}
    rows = [[title, ours[name], quoted(ERROR_STRUCTURE.get(name))] for name, title in TITLES.items()]
    path = Series("path", *world.route.path[0].T, guide=True)
    driven = {name: Series("driven", *loops[name].truth[:, 0, :2].T) for name in ERROR_STRUCTURE}
    panels = [
        Panel(name.capitalize(), "x, m", "y, m", [path, each], equal_scales=True)
        for name, each in driven.items()
    ]
    return Result(
        "error_structure",
        "Error structure",
        "Pure pursuit steers by the true pose plus a scripted error, so no seed plays a part. The paper's "
        "scripts are not released, and these are ours. They run in corrected mode alone: in published mode "
        "the rover circles the end of its path, and tracks badly even by the true pose.",
        {"corrected": ours},
        [Table("error-structure", "Cross-track RMSE in m.", ["Error", "Corrected mode", "Paper"], rows)],
        [Figure("error-structure-paths", "Where each error takes the rover.", panels, 3, row_height_px=190)],
        [
            f"In corrected mode, a lasting error of 0.3 m tracks at {ours['lasting']:.3f} m, and an "
            f"oscillating one of the same size at {ours['oscillating']:.3f} m (published: "
            f"{ERROR_STRUCTURE['lasting']} and {ERROR_STRUCTURE['oscillating']})."
        ],
    )
