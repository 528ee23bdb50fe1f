"""The flight study's experiments, in the order of its report."""

from collections.abc import Callable, Sequence

from ....models.core.progress import Progress
from ..results import Result
from .cohort import Networks, Size
from .replay import action_replay

# Called as (size, seed, networks, progress). Each result becomes a section, and a key of the study's JSON.
Experiment = Callable[[Size, int, Networks, Progress], Result | Sequence[Result]]

# In the order tuning, robustness, replay, rehearsal, watch, probing.
EXPERIMENTS: dict[str, Experiment] = {
    "replay": action_replay,
}
