"""Observers by name: the published six, ours, and the user's."""

from pathlib import Path

from ..core.errors import InputError
from . import weights
from .conditions import Mode
from .learned import ANCHORS, load_network_observer
from .observer import Observer
from .python_files import file_and_class
from .users import load_class_observer

SHIPPED = Path(weights.__file__).parent
SIX = ("DR", "EKF", "GRU-DR", "SSM-DR", "GRU-EKF", "SSM-EKF")
OURS = "AEKF"
OURS_WITH_RESIDUAL = "GRU-AEKF"
NAMES = (*SIX, OURS, OURS_WITH_RESIDUAL)

# Each training, and the observers that get it. The last two are the long outages' controls.
CURRICULA = {
    "standard": (*SIX[2:], OURS_WITH_RESIDUAL),
    "long-outage": SIX[2:],
    "standard-300": SIX[4:],
    "matched-300": SIX[4:],
}


def weights_name(observer: str, mode: Mode, training: str) -> str:
    return f"{mode}-{observer.lower()}-{training}.onnx"


def trained_networks(models: Path, mode: Mode) -> list[Path]:
    """Those in a folder from `train observers`."""
    return sorted(Path(models).glob(f"{mode}-*.onnx"))


def load_observer(
    name: str | Path, mode: Mode = "corrected", training: str = "standard", models: Path | None = None
) -> Observer:
    """One of `NAMES` or NAME:TRAINING, in any case; FILE.onnx or its card; or FILE.py:CLASS.

    `models` is a folder from `train observers`. Where it has the network, that replaces the shipped one.
    """
    text = str(name).strip()
    if source := file_and_class(text):
        return load_class_observer(*source)
    if (path := Path(text).expanduser()).suffix.lower() in (".onnx", ".json"):
        return load_network_observer(path, path.stem)

    known, _, named_training = text.upper().partition(":")
    training = named_training.lower() or training
    if known not in NAMES:
        raise InputError(f"{text}: no such observer. Give {', '.join(NAMES)}, FILE.onnx or FILE.py:CLASS.")
    if known in ANCHORS and not named_training:
        return ANCHORS[known]
    if known not in CURRICULA.get(training, ()):
        offered = [each for each, observers in CURRICULA.items() if known in observers]
        raise InputError(f"{known} has no training '{training}'. Give {' or '.join(offered) or 'none'}.")
    if models is not None and not trained_networks(models, mode):
        raise InputError(
            f"{models}: holds no observers for {mode} mode. Give a folder from `train observers`."
        )
    file = weights_name(known, mode, training)
    folder = Path(models) if models is not None and (Path(models) / file).exists() else SHIPPED
    return load_network_observer(folder / file, known if training == "standard" else f"{known}:{training}")
