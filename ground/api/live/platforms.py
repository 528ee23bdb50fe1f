"""What differs between platforms on the ground station's side of a live trial."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ....rig.safety.flight_supervisor import HOVER_S
from ....rig.safety.manoeuvres import CLIMB_M_S, SINK_M_S
from ....rig.trials.trial import Trial
from ..arguments import PathLike
from .words import WORDS, Words

SETTLING_S = 2.0  # arming, arriving and disarming


class LivePlatform(NamedTuple):
    name: str
    hovers: bool  # a first hover comes before rate control, and later flights are rehearsed on it
    needs_cameras: bool  # so an emulator's are always on
    duration_s: Callable[[Trial], float]  # from arming to disarming
    deed: Callable[[Trial], str]  # what it will do, for the arming question
    check_files: Callable[[Iterable[Trial], PathLike | None], None]  # those that the trials name

    @property
    def words(self) -> Words:
        return WORDS[self.name]

    def refusal(self, trial: Trial) -> str:
        return trial.refusal(self.name)


def _flight_duration_s(trial: Trial) -> float:
    climb_and_sink_s = trial.height_m / CLIMB_M_S + trial.height_m / SINK_M_S
    return trial.reference.duration_s + climb_and_sink_s + HOVER_S + SETTLING_S


def _check_observers(trials: Iterable[Trial], models: PathLike | None) -> None:
    """A misspelt one is refused before the first drive. A user's code runs only in the control process."""
    from ....models.rover.catalogue import load_observer
    from ....models.rover.python_files import file_and_class

    for name in dict.fromkeys(trial.driving.observer for trial in trials):
        source = file_and_class(name)
        if not (source and source[0].is_file()):
            load_observer(name, models=Path(models) if models else None)


QUADROTOR = LivePlatform(
    "quadrotor",
    hovers=True,
    needs_cameras=False,
    duration_s=_flight_duration_s,
    deed=lambda trial: f"fly {trial.name} at {trial.height_m:g} m",
    check_files=lambda trials, models: None,
)
ROVER = LivePlatform(
    "rover",
    hovers=False,
    needs_cameras=True,
    duration_s=lambda trial: trial.reference.duration_s + SETTLING_S / 2,
    deed=lambda trial: f"drive {trial.name} by {trial.driving.observer}",
    check_files=_check_observers,
)
PLATFORMS = {each.name: each for each in (QUADROTOR, ROVER)}
