"""What an experiment gives back, and the bootstrap behind its confidence intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...models.core.seeds import generator
from ..reports.cells import footnote
from ..reports.exhibits import Estimate, Figure, Published, Table

CONFIDENCE = 0.95
RESAMPLES = 1000


@dataclass(frozen=True)
class Result:
    """One section of a study's report. The study's JSON holds `numbers` at its top level, under `name`."""

    name: str
    title: str
    method: str  # a paragraph: what was flown, on how many vehicles, and how it was scored
    numbers: Mapping[str, Any]  # may nest, and hold arrays, `Estimate`s and `Published` values
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    findings: Sequence[str] = ()  # sentences made from the numbers; the first one heads the report
    source: str = "simulation"  # what our figures are from; every caption says it

    @property
    def captioned_tables(self) -> list[Table]:
        return [
            replace(
                each, caption=f"{each.caption} {'Ours are from' if footnote(each) else 'From'} {self.source}."
            )
            for each in self.tables
        ]


def bootstrap(
    statistic: Callable[..., Any], *samples: ArrayLike, seed: int = 0, batched: bool = False
) -> Estimate:
    """`statistic(*samples)` and its percentile interval.

    Each sample has a row for each independent unit, such as a vehicle. Rows are resampled together, so a
    comparison between two samples is paired. A `batched` statistic takes all resamples along a leading axis.
    """
    arrays = [np.asarray(sample) for sample in samples]
    units = len(arrays[0])
    if units < 2:
        return Estimate(float(statistic(*arrays)) if units else math.nan, math.nan, math.nan)
    draws = generator(seed, "bootstrap").integers(units, size=(RESAMPLES, units))
    with np.errstate(all="ignore"):
        if batched:
            resampled = statistic(*(array[draws] for array in arrays))
        else:
            resampled = [statistic(*(array[rows] for array in arrays)) for rows in draws]
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="nearest")
    return Estimate(float(statistic(*arrays)), float(low), float(high))


def mean(values: ArrayLike) -> Estimate:
    return bootstrap(np.mean, values)


def median(values: ArrayLike) -> Estimate:
    return bootstrap(np.median, values)


def median_and_range(values: ArrayLike) -> Estimate:
    """No confidence interval: the least and the most of a few repeats."""
    return Estimate(float(np.median(np.asarray(values))), float(np.min(values)), float(np.max(values)))


def change(values: ArrayLike, against: ArrayLike, average: Callable[..., Any] = np.mean) -> Estimate:
    """The paired change of the average, as a fraction: −0.25 is a quarter below `against`."""
    return bootstrap(lambda ours, theirs: average(ours) / average(theirs) - 1, values, against)


def share(hits: ArrayLike) -> Estimate:
    """The share of independent trials that are true, with Wilson's interval, which has width even at 100%."""
    from scipy.stats import binomtest  # takes a second to import

    hits = np.asarray(hits, bool)
    if not hits.size:
        return Estimate(math.nan, math.nan, math.nan)
    low, high = binomtest(int(hits.sum()), hits.size).proportion_ci(CONFIDENCE, method="wilson")
    return Estimate(float(hits.mean()), float(low), float(high))


def mean_of_repeats(values: ArrayLike, possible: tuple[float, float] = (0, math.inf)) -> Estimate:
    """With Student's interval. A bootstrap of a few flights would be far too narrow."""
    values = np.asarray(values, np.float64)
    centre = float(values.mean()) if len(values) else math.nan
    reach = _student(len(values) - 1) * math.sqrt(_variance_of_mean(values))
    return Estimate(centre, *np.clip([centre - reach, centre + reach], *possible).tolist())


def change_of_repeats(values: ArrayLike, against: ArrayLike) -> Estimate:
    """`change` for two separate sets of flights: Welch's interval for the logarithm of their means' ratio."""
    sets = [np.asarray(each, np.float64) for each in (values, against)]
    if not all(len(each) and each.mean() > 0 for each in sets):
        return Estimate(math.nan, math.nan, math.nan)
    ratio = float(sets[0].mean() / sets[1].mean())
    parts = [_variance_of_mean(each) / each.mean() ** 2 for each in sets]
    if not sum(parts) > 0:
        return Estimate(ratio - 1, math.nan, math.nan)
    freedom = sum(parts) ** 2 / sum(part**2 / (len(each) - 1) for part, each in zip(parts, sets, strict=True))
    factor = math.exp(_student(freedom) * math.sqrt(sum(parts)))
    return Estimate(ratio - 1, ratio / factor - 1, ratio * factor - 1)


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) / len(values) if len(values) > 1 else math.nan


def _student(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def as_json(value: Any) -> Any:
    """Plain JSON, with null for what is not finite. An `Estimate` at `key` adds `key_interval` beside it."""
    match value:
        case Mapping():
            plain = {}
            for key, each in value.items():
                is_estimate = isinstance(each, Estimate)
                plain[str(key)] = as_json(each.value if is_estimate else each)
                if is_estimate:
                    plain[f"{key}_interval"] = as_json([each.low, each.high])
            return plain
        case Estimate() | Published():
            return as_json(asdict(value))
        case np.ndarray() | np.generic():
            return as_json(value.tolist())
        case list() | tuple():
            return [as_json(each) for each in value]
        case float() if not math.isfinite(value):
            return None
        case _:
            return value
