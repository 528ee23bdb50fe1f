"""A stored run that is open for analysis, and what its platform must supply for that."""

import contextlib
import dataclasses
import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from ....logs.store import Run, Store
from ....models.core.errors import InputError
from ....models.core.progress import Progress
from ....models.core.signals import Stream
from ....models.core.tick_log import TickLog
from ....models.ensemble.prediction import Prediction, Schedule
from ..arguments import Json, one_of

if TYPE_CHECKING:
    from ...reports.contents import Account, Comparison
    from ..common.publishing import Outputs
    from .flight import Settings

# A run's attribute `platform` → the module that has its `PLATFORM`. Each is loaded only for its own runs.
PLATFORMS = {"quadrotor": ".flight_platform", "rover": ".rover_platform"}


class CannotAnalyzeError(InputError):
    """The log is sound and stored, but does not hold what this step needs."""


@dataclasses.dataclass(frozen=True, eq=False)
class OpenRun(ABC):
    settings: "Settings"
    run: Run

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Name this run in what the maths refuses."""
        try:
            yield
        except CannotAnalyzeError:
            raise
        except InputError as error:
            raise CannotAnalyzeError(f"{self.run.id}: {error}") from None

    @property
    def is_real(self) -> bool:
        return self.run.attributes["kind"] != "simulated" and not self.run.attributes["emulated"]

    @abstractmethod
    def alike(self, run: str) -> Self:
        """Another run of this vehicle, read in the same way."""

    @abstractmethod
    def identity(self) -> Json:
        """All that a result depends on beside the run, to be stored with it and hashed into its name."""


@dataclasses.dataclass(frozen=True)
class Plan:
    """How a mirror runs, whatever its ensemble."""

    mode: str
    schedule: Schedule


@dataclasses.dataclass(frozen=True)
class AskedPlan:
    """What is left out is the platform's to choose."""

    mode: str | None = None
    horizon_s: float | None = None
    update_interval_s: float | None = None

    def __post_init__(self) -> None:
        self._filled(Schedule(1.0, 1.0))  # a bad time is refused before anything is read

    def on(self, platform: "AnalysisPlatform[Any]") -> Plan:
        mode = one_of("--mode", self.mode or next(iter(platform.schedules)), platform.schedules)
        return Plan(mode, self._filled(platform.schedules[mode]))

    def _filled(self, default: Schedule) -> Schedule:
        given = {key: value for key, value in vars(self).items() if key != "mode" and value is not None}
        return dataclasses.replace(default, **given)


RunT = TypeVar("RunT", bound=OpenRun)


class AnalysisPlatform(ABC, Generic[RunT]):
    """Its streams, its simulator and its words. Mirroring, scoring and reporting are shared."""

    schedules: ClassVar[Mapping[str, Schedule]]  # each mode's default; the first mode is the usual one

    @abstractmethod
    def open(self, settings: "Settings", run: str) -> RunT: ...

    @abstractmethod
    def log_of(self, opened: RunT) -> TickLog: ...

    @abstractmethod
    def log_under(self, store: Store, mirror: Mapping[str, Any]) -> TickLog:
        """The parent of a mirror that has these attributes, read as it was then."""

    @abstractmethod
    def are_one(self, one: RunT, other: RunT) -> bool:
        """Whether two runs are copies or cuts of one recording."""

    @abstractmethod
    def ensembles(self, opened: RunT) -> Sequence[str]:
        """Those that `analyze` makes, least informed first."""

    @abstractmethod
    def predict(
        self, opened: RunT, ensemble: str, fit_on: Sequence[RunT], plan: Plan
    ) -> tuple[Prediction, Stream]:
        """A mirror's prediction, and its members."""

    @abstractmethod
    def examine(self, opened: RunT, fit_on: Sequence[RunT], progress: Progress) -> Iterator[Json]:
        """What `analyze` tells beside the mirrors, a few keys at a time."""

    @abstractmethod
    def account(self, opened: RunT, comparisons: "Sequence[Comparison]") -> "Account":
        """Its own part of the report."""

    @abstractmethod
    def next_time(self, run: Run) -> list[Json]:
        """The signals that would allow more."""

    @abstractmethod
    def side_by_side(
        self, runs: Sequence[str], settings: "Settings", outputs: "Outputs", progress: Progress
    ) -> Json:
        """The report on several runs."""


def platform_named(name: str) -> AnalysisPlatform[Any]:
    if name not in PLATFORMS:
        raise InputError(f"the run's platform is '{name}', which this release lacks. Upgrade mirrorrig.")
    return importlib.import_module(PLATFORMS[name], __package__).PLATFORM


def platform_of(store: Store, run: str) -> AnalysisPlatform[Any]:
    return platform_named(store.attributes(store.resolve(run))["platform"])


def recorded_id(store: Store, run: str, platform: str, otherwise: str) -> str:
    """The id of a finished run of that platform, from a prefix of its id or of one of its mirrors'."""
    resolved = store.resolve(run)
    recorded = store.attributes(resolved)["parent"] or resolved
    attributes = store.attributes(recorded)
    if attributes["platform"] != platform:
        raise InputError(f"{recorded}: a {attributes['platform']}'s run, and {otherwise}")
    if attributes["status"] == "recording":
        raise InputError(f"{recorded}: still being recorded. Wait until it has landed, or stopped.")
    return recorded
