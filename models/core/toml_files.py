"""Reading the TOML files that people write, with errors that name the key and the fix."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from .errors import InputError

LARGEST_FILE_BYTES = 1_000_000


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class Table(BaseModel):
    """A TOML table. Keys match in any letter case; an unknown one is an error that names the nearest."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = list(cls.model_fields)
        checked = {}
        for key, value in table.items():
            name = plain_key(key)
            if name not in known:
                nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.0)[0]
                raise ValueError(f"unknown key '{key}'; the nearest known one is '{nearest}'")
            if name in checked:
                raise ValueError(f"'{name}' is given twice; keep one")
            checked[name] = value
        return checked


# For a word that may be typed in any letter case.
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

TableT = TypeVar("TableT", bound=BaseModel)


def bundled_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def find_file(name_or_path: str | Path, bundled: Path, what: str) -> Path:
    """The user's file, or else the bundled one of that name."""
    path, name, names = (
        Path(name_or_path).expanduser(),
        str(name_or_path).strip().lower(),
        bundled_names(bundled),
    )
    if path.is_file():
        return path
    if name not in names:
        nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.0)[0]
        raise InputError(
            f"{name_or_path}: no such {what} file or bundled {what}. "
            f"Give a TOML file, or one of {', '.join(names)} (nearest: {nearest})."
        )
    return bundled / f"{name}.toml"


def read_toml(path: Path, schema: type[TableT]) -> TableT:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path}: larger than 1 MB, so not a settings file. Check the path.")
        if not (table := tomllib.loads(path.read_text(encoding="utf-8-sig"))):
            raise InputError(f"{path}: it sets nothing. Fill it in, or check the path.")
        return schema.model_validate(table)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        unseen = " Its no-break spaces must be plain ones." * ("\xa0".encode() in path.read_bytes())
        raise InputError(f"{path}: not valid TOML: {error}. Correct that line.{unseen}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from None


def describe_invalid(error: ValidationError) -> str:
    """Say, in one line, which keys are wrong and why."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"])
        cause = "missing; add it" if fault["type"] == "missing" else fault["msg"]
        cause = cause.removeprefix("Value error, ")
        faults.append(f"{key}: {cause}" if key else cause)
    return "; ".join(faults) + "."
