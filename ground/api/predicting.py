"""What a mirror predicted, beside what happened."""

import numpy as np

from ...logs.store import Store
from ...models.core.timeline import TICK_HZ
from ...models.ensemble.prediction import QUANTITIES, UNITS
from ...models.ensemble.scoring import difference, scorable
from .arguments import Json, PathLike
from .comparing import compare, read_prediction
from .stored.open_run import platform_named

MOST_WINDOWS = 4000


def predictions(mirror: str, *, store: PathLike | None = None) -> Json:
    """`compare`'s scores, with `time_s` and each quantity's `series` at the end of every window.

    A series has `real`, `mean`, `low` and `high`, each by axis, and NaN where no window was scored. Attitudes
    are rotation vectors from the mirror's mean. A long flight is thinned.
    """
    opened = Store(store)
    scores = compare(mirror, store=store)
    log = platform_named(scores["platform"]).log_under(opened, opened.attributes(scores["run"]))
    prediction = read_prediction(opened, scores["run"])
    prediction = prediction[scorable(log, prediction.starts, prediction.leads[-1])]
    thinning = -(-len(prediction.starts) // MOST_WINDOWS)
    prediction = prediction[np.arange(0, len(prediction.starts), thinning)]
    ends = prediction.starts + prediction.leads[-1]
    breaks = 1 + np.flatnonzero(np.diff(ends) > 1.5 * thinning * scores["update_interval_s"] * TICK_HZ)

    def listed(values: np.ndarray) -> list:
        return np.insert(values.astype(np.float64), breaks, np.nan, axis=0).round(5).T.tolist()

    series = {}
    for quantity, means in prediction.mean.items():
        mean, real = means[:, -1], log.truth[ends, QUANTITIES[quantity]]
        if quantity == "attitude":
            mean, real = np.zeros((len(ends), 3)), difference(quantity, mean, real)
        band = prediction.quantiles[quantity][:, -1]
        curves = {"real": real, "mean": mean, "low": band[:, 0], "high": band[:, -1]}
        series[quantity] = {"units": UNITS[quantity]} | {key: listed(each) for key, each in curves.items()}
    return scores | {"time_s": listed(ends / TICK_HZ), "series": series}
