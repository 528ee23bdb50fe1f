"""Writing a calibration into a vehicle file, whole or not at all, and keeping all else in it."""

import datetime
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from ..logs.store.disk import FolderLock
from ..models.core.errors import InputError
from ..models.core.files import write_whole
from ..models.core.toml_files import describe_invalid, find_file, plain_key, read_toml
from ..models.core.vehicle_files import VehicleFile
from .result import Calibration, Value

DIGITS = 6
BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Destination:
    """The vehicle file that is read, and the one that is written. A new vehicle has no original."""

    original: Path | None
    target: Path
    kind: type[VehicleFile]

    @classmethod
    def find(
        cls,
        vehicle: Path | str,
        save_as: Path | str | None,
        emulated: bool,
        may_start: bool,
        kind: type[VehicleFile],
    ) -> "Destination | None":
        """Check both files. None means that an emulated result has no file that it may change."""
        named = Path(vehicle).expanduser()
        if may_start and named.suffix.lower() == ".toml" and not named.exists():
            return cls(None, _writable(Path(save_as or named).expanduser()), kind)
        original = target = find_file(vehicle, kind.BUNDLED, "vehicle")
        if save_as is not None:
            target = Path(save_as).expanduser()
            if target.suffix.lower() != ".toml":
                raise InputError(f"{target}: a vehicle file is TOML. Give --save-as a name ending in .toml.")
            if target.exists() and not target.samefile(original):
                raise InputError(f"{target}: already there. To update it, give it as --vehicle.")
        elif original.resolve().parent == kind.BUNDLED.resolve():
            target = Path(f"{original.stem}{'-emulated' * emulated}.toml")
            original = target if target.exists() else original  # the copy from an earlier calibration
        is_emulated = bool(read_toml(original, kind).emulated)
        if is_emulated and not emulated:
            raise InputError(f"{original}: describes an emulated vehicle. Give the real one's file.")
        if emulated and not is_emulated and target.exists():
            return None
        if target.resolve().parent == kind.BUNDLED.resolve():
            raise InputError(f"{target}: bundled vehicles never change. Give --save-as another folder.")
        return cls(original, _writable(target), kind)

    def record(self, result: Calibration) -> list[str]:
        """Set the measured keys and add to the history. Returns notes on what could not be set yet."""
        path = self.target.resolve()  # through a link, to the file itself
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FolderLock(path.parent):
                # Another calibration may have made the file since it was looked for.
                original = path if path.exists() else self.original
                before = read_toml(original, self.kind) if original else None
                text, notes = _updated(
                    original.read_bytes().decode() if original else "", self.kind, before, result
                )
                write_whole(path, text)
        except OSError as error:
            raise InputError(f"{self.target}: {error.strerror}. Give --save-as another place.") from None
        except ValidationError as error:
            found = ", ".join(
                f"{each.key} = {each.value:.4g}" for each in result.values if each.key in self.kind.MODEL_KEYS
            )
            raise InputError(
                f"{self.target}: left as it was, since {found} would make it invalid: "
                f"{describe_invalid(error)} If an older value in it is to blame, correct or delete that."
            ) from None
        return notes


def _writable(target: Path) -> Path:
    folder = next(each for each in target.resolve().parents if each.exists())
    if not folder.is_dir() or not all(os.access(each, os.W_OK) for each in (folder, target) if each.exists()):
        raise InputError(f"{target}: cannot be written. Give --save-as a file that can be.")
    return target


def _rounded(number: float) -> float:
    return float(f"{number:.{DIGITS}g}")


def _updated(
    text: str, kind: type[VehicleFile], before: VehicleFile | None, result: Calibration
) -> tuple[str, list[str]]:
    line_end = next((end for end in ("\r\n", "\r") if end in text), "\n")
    plain = re.sub(r"\r\n?", "\n", text.removeprefix(BYTE_ORDER_MARK))
    document = tomlkit.parse(plain + "\n" * (plain[-1:] not in ("", "\n")))
    spelling = {plain_key(key): key for key in document}
    settings, waiting = _settings(kind, before, result)
    if before is None:
        settings = {"platform": kind.PLATFORM} | settings
    if result.emulated and not (before and before.emulated):
        settings["emulated"] = True
        if before and before.name:  # or its runs would be filed with the real vehicle's
            settings["name"] = f"{before.name}-emulated"
    for key, value in settings.items():
        held = document.get(spelling.get(key, key))
        if isinstance(held, list):  # in place, for the comments between its numbers
            for index, component in enumerate(value):
                if held[index] != component:
                    held[index] = component
        else:
            document[spelling.get(key, key)] = value

    history = document.setdefault(spelling.get("calibrations", "calibrations"), tomlkit.aot())
    for value in result.values:
        history.append(_entry(value, result, before, value.key in waiting))
    # tomlkit leaves no blank line before an entry that it appends.
    updated = re.sub(r"(?<!\n)\n(?=\[\[calibrations]]\nkey)", "\n\n", document.as_string())
    kind.model_validate(tomllib.loads(updated))
    mark = BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
    return mark + updated.replace("\n", line_end), list(waiting.values())


def _settings(
    kind: type[VehicleFile], before: VehicleFile | None, result: Calibration
) -> tuple[dict[str, Any], dict[str, str]]:
    """The keys to set, and for each list that must wait for its other components, the reason."""
    ours = [each for each in result.values if each.key in kind.MODEL_KEYS]
    settings: dict[str, Any] = {each.key: _rounded(each.value) for each in ours if each.index is None}
    waiting = {}
    for key in dict.fromkeys(each.key for each in ours if each.index is not None):
        measured = {}
        for entry in before.calibrations if before else ():
            if entry.key == key:  # an entry that was set took all the waiting ones with it
                measured = measured | {entry.index: entry.value} if entry.waiting else {}
        measured |= {each.index: _rounded(each.value) for each in ours if each.key == key}
        count = kind.MODEL_KEYS[key]
        whole = [measured.get(index, before.value(key, index) if before else None) for index in range(count)]
        if len(measured) == count or (
            before and _is_valid(kind, before.model_dump() | settings | {key: whole})
        ):
            settings[key] = whole
        else:
            cause = "has none" if None in whole else "has others that this one does not fit"
            waiting[key] = (
                f"{key} is in the history, and is set once its other components are measured: "
                f"the vehicle file {cause}."
            )
    return settings, waiting


def _is_valid(kind: type[VehicleFile], table: dict[str, Any]) -> bool:
    try:
        kind.model_validate(table)
    except ValidationError:
        return False
    return True


def _entry(value: Value, result: Calibration, before: VehicleFile | None, waiting: bool) -> dict[str, Any]:
    sets_key = before is not None and value.key in before.MODEL_KEYS
    entry = {
        "key": value.key,
        "index": value.index,
        "value": _rounded(value.value),
        "low": _rounded(value.low),
        "high": _rounded(value.high),
        "earlier": before.value(value.key, value.index) if before and sets_key else None,
        "waiting": waiting or None,
        "part": result.part,
        "method": result.method,
        "source": result.source.encode(errors="replace").decode(),
        "date": datetime.date.today(),
    }
    return {name: each for name, each in entry.items() if each is not None}
