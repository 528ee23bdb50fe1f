"""Each real flight's first half against its second: `python benchmarks/halves.py [FILE_OR_FOLDER...]`.

`refined` is fitted on the first half. Its body rates are scored on the second, 0.1 s and 0.5 s ahead, beside
`prior`, the last value held, and zero. All four are scored on the same windows.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from mirrorrig.ground import api
from mirrorrig.ground.api.comparing import read_prediction
from mirrorrig.ground.api.stored.flight import Settings
from mirrorrig.models.ensemble.scoring import scorable, score
from mirrorrig.models.quadrotor.flight_log import RATE

LEADS_TICKS = (10, 50)
RIVALS = ("prior", "hold", "zero")


def errors_of(path: Path, store: str) -> tuple[float, int, dict[str, np.ndarray]]:
    """The motors' rate, the windows scored, and each predictor's mean error norm at `LEADS_TICKS`."""
    run = api.import_log(path, store=store)["run"]
    flight = Settings(store).flight(run)
    refined, prior = (
        read_prediction(flight.settings.store, api.mirror(run, ensemble=name, store=store)["run"])
        for name in ("refined", "prior")
    )
    log, columns = flight.log, np.searchsorted(refined.leads, LEADS_TICKS)
    starts = refined.starts[scorable(log, refined.starts, refined.leads[-1])]
    ours, theirs = (score(log, each[np.isin(each.starts, starts)])["rate"] for each in (refined, prior))
    zero = np.linalg.norm(log.truth[starts[:, None] + refined.leads, RATE], axis=2).mean(axis=0)
    errors = {"refined": ours.error, "prior": theirs.error, "hold": ours.hold_error, "zero": zero}
    return 1 / log.motor_step_s, len(starts), {name: each[columns] for name, each in errors.items()}


paths = [Path(each) for each in sys.argv[1:] or ["../shared/data/flights"]]
files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
print("| Log | Motors, Hz | Windows | 0.1 s: `refined`, `prior`, hold, zero | 0.5 s: the same | Loses to |")
for file in (each for each in files if each.is_file() and each.suffix != ".yaml"):
    with tempfile.TemporaryDirectory() as store:
        try:
            rate_hz, windows, errors = errors_of(file, store)
        except api.InputError as error:
            print(f"| `{file.name}` | | | | | not scored: {str(error).partition(': ')[2]} |", flush=True)
            continue
    cells = [", ".join(f"{each[k]:.3f}" for each in errors.values()) for k in range(len(LEADS_TICKS))]
    lost = [
        f"{rival} at {ticks / 100:g} s"
        for rival in RIVALS
        for k, ticks in enumerate(LEADS_TICKS)
        if not errors["refined"][k] < errors[rival][k]
    ]
    print(
        f"| `{file.name}` | {rate_hz:.0f} | {windows} |",
        " | ".join(cells),
        f"| {', '.join(lost)} |",
        flush=True,
    )
