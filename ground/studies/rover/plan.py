"""What a study is asked for, and the tasks that its experiments share."""

from collections.abc import Mapping
from dataclasses import dataclass

from ....models.rover.catalogue import SIX
from ....models.rover.conditions import BURSTS, COMBINED, DRIFT, NOMINAL, SWEEPS, Condition, Mode
from ....models.rover.protocols import BLIND, HORIZONS, INTERVALS
from ....models.rover.world import EPISODES
from .measuring import COUPLED, HEADING, REPLAY, ROLLOUT, UPDATED, Measured, Protocol, Task, rollout

SWEPT = len(SWEEPS)
# The published table's conditions. Only the first `SWEPT` are ranked.
TABLE = (*SWEEPS, ("nominal", None, NOMINAL), ("combined", None, COMBINED))
STRESSES = {"nominal": NOMINAL, "combined": COMBINED, "drift": DRIFT, "bursts": BURSTS}
HEADLINES = (REPLAY, HEADING, ROLLOUT, UPDATED, COUPLED)

Measurements = Mapping[Task, Measured]


@dataclass(frozen=True)
class Size:
    episodes: int = EPISODES
    intervals: tuple[int, ...] = INTERVALS
    blocks: int = 5  # unless asked otherwise
    stress_blocks: int = 10  # at the least
    schedule_episodes: int = EPISODES

    @property
    def grid(self) -> tuple[Protocol, ...]:
        return tuple(dict.fromkeys(rollout(each, every) for every in self.intervals for each in HORIZONS))


FULL = Size()
QUICK = Size(intervals=(1, BLIND), blocks=1, stress_blocks=1, schedule_episodes=3)


@dataclass(frozen=True)
class Plan:
    size: Size
    first_block: int  # 0 has the published seeds
    blocks: int
    schedule: Condition
    own: Mapping[str, str]  # the user's observers: from what loads each, to its title

    def title(self, observer: str) -> str:
        return self.own.get(observer, observer)

    def on_table(self, mode: Mode, observers: tuple[str, ...], offline: tuple[Protocol, ...]) -> Task:
        conditions = tuple(condition for *_, condition in TABLE)
        return Task(mode, self.first_block, self.size.episodes, conditions, observers, offline)

    def main(self, mode: Mode) -> Task:
        return self.on_table(mode, SIX, tuple(dict.fromkeys((*HEADLINES, *self.size.grid))))

    def stresses(self, mode: Mode, observers: tuple[str, ...]) -> list[Task]:
        blocks = range(self.first_block, self.first_block + max(self.blocks, self.size.stress_blocks))
        return [Task(mode, each, self.size.episodes, tuple(STRESSES.values()), observers) for each in blocks]
