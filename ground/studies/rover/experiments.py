"""The rover study's experiments, in the order of its report."""

from collections.abc import Callable
from typing import NamedTuple

from ..results import Result
from . import cells, error_structure, grid, offline_scores, schedule, stresses
from .measuring import Task
from .plan import Measurements, Plan


class Experiment(NamedTuple):
    """A task that several ask for is done once."""

    tasks: Callable[[Plan], list[Task]]
    result: Callable[[Plan, Measurements], Result]


EXPERIMENTS = {
    "agreement": Experiment(offline_scores.tasks, offline_scores.result),
    "blocks": Experiment(offline_scores.block_tasks, offline_scores.blocks_result),
    "observers": Experiment(cells.tasks, cells.result),
    "grid": Experiment(offline_scores.tasks, grid.result),
    "error-structure": Experiment(lambda _: [], error_structure.result),
    "curricula": Experiment(stresses.curricula_tasks, stresses.curricula_result),
    "ours": Experiment(stresses.ours_tasks, stresses.ours_result),
    "recommendation": Experiment(schedule.tasks, schedule.result),
}
