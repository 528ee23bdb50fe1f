"""The flight study's experiments, in the order of its report."""

from collections.abc import Callable, Sequence

from ....models.core.progress import Progress
from ..results import Result
from .cohort import Networks, Size
from .envelopes import robustness_envelopes
from .horizons import horizon_choice
from .probing import active_probing
from .rehearsals import rehearsal_gate
from .replay import action_replay
from .tuning import gain_tuning
from .watching import envelope_watch

# Called as (size, seed, networks, progress). Each result becomes a section, and a key of the study's JSON.
Experiment = Callable[[Size, int, Networks, Progress], Result | Sequence[Result]]

EXPERIMENTS: dict[str, Experiment] = {
    "tuning": gain_tuning,
    "robustness": robustness_envelopes,
    "replay": action_replay,
    "rehearsal": rehearsal_gate,
    "watch": envelope_watch,
    "probing": active_probing,
    "horizon": horizon_choice,
}
