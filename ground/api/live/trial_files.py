"""The trials that a lab has at hand, and editing them."""

import functools
import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from ....models.core.errors import InputError
from ....models.core.files import write_whole
from ....models.core.toml_files import LARGEST_FILE_BYTES
from ....rig.trials.trial import BUNDLED, Trial, load_trial, parse_values
from ..arguments import Json

OWN_FOLDER = Path("trials")
# A file in the working folder is taken for a trial if it sets one of these.
_TRIAL_KEYS = re.compile(
    rb"^\W*(reference|gains|events|sweep|control|height_m|repeats|notes|inner_loop)\b", re.I | re.M
)


class TrialFile(NamedTuple):
    path: Path
    trial: Trial | None
    problem: str = ""

    @property
    def bundled(self) -> bool:
        return self.path.parent == BUNDLED

    def text(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError):
            raise InputError(self.problem or f"{self.path}: it can no longer be read.") from None


def trial_files() -> list[TrialFile]:
    """Those in the working folder and in `trials/`, then the bundled ones."""
    loose = [path for path in sorted(Path().glob("*.toml")) if _looks_like_a_trial(path)]
    paths = [*loose, *sorted(OWN_FOLDER.glob("*.toml")), *sorted(BUNDLED.glob("*.toml"))]
    return [read_trial_file(path) for path in paths]


def _looks_like_a_trial(path: Path) -> bool:
    try:
        return path.stat().st_size <= LARGEST_FILE_BYTES and bool(_TRIAL_KEYS.search(path.read_bytes()))
    except OSError:
        return False


@functools.lru_cache(maxsize=256)
def _check_sweep(trial_json: str) -> None:
    """Kept, since a thousand flights take half a second."""
    Trial.model_validate_json(trial_json).flights()


def read_trial_file(path: Path) -> TrialFile:
    try:
        trial = load_trial(path)
        _check_sweep(trial.model_dump_json(exclude_none=True))
    except InputError as error:
        return TrialFile(path, None, str(error))
    return TrialFile(path, trial)


def save_trial(text: str, name: str, edited: TrialFile) -> TrialFile:
    """Under its old name a lab's file is replaced. Any other name makes a new file in `trials/`."""
    name = name.strip().removesuffix(".toml")
    in_place = name == edited.path.stem and not edited.bundled
    if not in_place and not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise InputError(f"'{name}' cannot be a file's name. Use letters, digits, - and _.")
    path = edited.path if in_place else OWN_FOLDER / f"{name}.toml"
    if path.exists() and not in_place:
        raise InputError(f"{path}: already there. Give another name.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch) / path.name
        write_whole(draft, text)
        if problem := read_trial_file(draft).problem:
            raise InputError(problem.removeprefix(f"{draft}: "))
    write_whole(path, text)
    return read_trial_file(path)


def typed_sweep(trial: Trial) -> str:
    return "; ".join(f"{key}={json.dumps(values, ensure_ascii=False)}" for key, values in trial.swept.items())


def varied(trial: Trial, repeats: str, changes: str, sweep: str) -> Trial:
    """From typed text: `changes` and `sweep` are KEY=VALUE, as for --set, with semicolons between."""

    def values(typed: str) -> Json:
        return parse_values([each.strip() for each in typed.split(";") if each.strip()])

    swept = {key.strip(): each for key, each in values(sweep).items()}
    return trial.with_values(parse_values([f"repeats={repeats or 1}"]) | {"sweep": swept} | values(changes))
