"""One function a command. Each returns what its command prints with `--json`, or raises `InputError`.

Functions load on first use, so that listing runs does not wait for the simulator.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ...models.core.errors import InputError
from .operators import Operator

if TYPE_CHECKING:
    from .analysis import analyze
    from .bench import calibrate_geometry, calibrate_imu, calibrate_inertia, calibrate_lag, calibrate_thrust
    from .companion import fetch
    from .comparing import compare
    from .decoding import decode
    from .demonstrating import demo
    from .disturbing import robustness
    from .doctoring import doctor
    from .emulating import emulate
    from .exporting import export_run
    from .flying import fly
    from .identifying import calibrate_flight
    from .importing import import_log
    from .initialising import init
    from .listing import note, runs
    from .mirroring import mirror
    from .predicting import predictions
    from .probing import probe, retest
    from .rehearsal_results import score_rehearsal
    from .rehearsing import rehearse
    from .reporting import report
    from .scanning import scan
    from .simulating import simulate
    from .stand import calibrate_stand
    from .studying import study_flight
    from .training import train_decoder, train_policy
    from .tuning import tune

_MODULE_OF = {
    "analyze": "analysis",
    "calibrate_flight": "identifying",
    "calibrate_geometry": "bench",
    "calibrate_imu": "bench",
    "calibrate_inertia": "bench",
    "calibrate_lag": "bench",
    "calibrate_stand": "stand",
    "calibrate_thrust": "bench",
    "compare": "comparing",
    "decode": "decoding",
    "demo": "demonstrating",
    "doctor": "doctoring",
    "emulate": "emulating",
    "export_run": "exporting",
    "fetch": "companion",
    "fly": "flying",
    "init": "initialising",
    "import_log": "importing",
    "mirror": "mirroring",
    "note": "listing",
    "predictions": "predicting",
    "probe": "probing",
    "rehearse": "rehearsing",
    "report": "reporting",
    "retest": "probing",
    "robustness": "disturbing",
    "runs": "listing",
    "scan": "scanning",
    "score_rehearsal": "rehearsal_results",
    "simulate": "simulating",
    "study_flight": "studying",
    "train_decoder": "training",
    "train_policy": "training",
    "tune": "tuning",
}
__all__ = [
    "InputError",
    "Operator",
    "analyze",
    "calibrate_flight",
    "calibrate_geometry",
    "calibrate_imu",
    "calibrate_inertia",
    "calibrate_lag",
    "calibrate_stand",
    "calibrate_thrust",
    "compare",
    "decode",
    "demo",
    "doctor",
    "emulate",
    "export_run",
    "fetch",
    "fly",
    "import_log",
    "init",
    "mirror",
    "note",
    "predictions",
    "probe",
    "rehearse",
    "report",
    "retest",
    "robustness",
    "runs",
    "scan",
    "score_rehearsal",
    "simulate",
    "study_flight",
    "train_decoder",
    "train_policy",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)
