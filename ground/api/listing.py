"""What the store holds, and searching it."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from typing import Any

from ...logs.store import Store
from ...logs.store.remarks import add_remark
from ...logs.store.store import oldest_first
from ...models.core.errors import InputError
from .arguments import Json, PathLike

LISTED = (
    "id",
    "kind",
    "status",
    "parent",
    "vehicle_id",
    "emulated",
    "duration_s",
    "created",
    "ensemble",
    "platform",
)
FILTERS = {
    "kind": "kind",
    "status": "status",
    "vehicle": "vehicle_id",
    "trial": "trial_name",
    "platform": "platform",
}
DATE_FILTERS = ("since", "until")


def runs(search: str = "", *, store: PathLike | None = None) -> list[Json]:
    """The store's runs, oldest first, or those that `search` finds (see `matching`)."""
    return matching(oldest_first(map(_listed, Store(store).each_run())), search)


def _listed(run: Mapping[str, Any]) -> Json:
    try:
        trial, shown = run.get("trial") or {}, {key: run.get(key) for key in LISTED}
        if not all(isinstance(value, str | float | int | None) for value in shown.values()):
            raise TypeError("one is a list or a table")
        remarks = [trial.get("notes"), run.get("operator_note"), *(run.get("remarks") or ())]
        reasons = [run.get("error")] if run["status"] == "damaged" else run.get("reasons") or ()
        return shown | {
            "is_rehearsal": "rehearsal" in run,
            "rehearsed": dict(run.get("rehearsed") or {}).get("run"),
            "trial_name": trial.get("name"),
            "swept": dict(run.get("swept") or {}),
            "remarks": [str(each) for each in remarks if each],
            "reasons": [str(each) for each in reasons],
        }
    except (TypeError, ValueError, AttributeError) as error:
        return _listed({"id": run["id"], "status": "damaged", "error": f"its attributes are wrong: {error}"})


def matching(listed: Iterable[Json], search: str) -> list[Json]:
    """The runs that hold every word, in any letter case.

    A word is looked for in the id, names, status, remarks and reasons. kind:, status:, vehicle:, trial: and
    platform: look in one field; since: and until: take a day such as 2027-01-31. A leading minus
    turns a word round.
    """
    found = list(listed)
    for word in search.casefold().split():
        wanted = not word.startswith("-")
        field, colon, value = word.removeprefix("-").partition(":")
        if colon and field in DATE_FILTERS:
            edge_s = _edge_of_day_s(field, value)
            tests = ((_created_s(run) >= edge_s) == (field == "since") for run in found)
        elif colon and field in FILTERS:
            tests = (str(run[FILTERS[field]]).casefold().startswith(value) for run in found)
        else:
            tests = (word.removeprefix("-") in _searched_text(run) for run in found)
        found = [run for run, holds in zip(found, tests, strict=True) if holds == wanted]
    return found


def _searched_text(run: Json) -> str:
    fields = (run["id"], *(run[key] for key in FILTERS.values()), *run["remarks"], *run["reasons"])
    origin = "emulated" if run["emulated"] else "real" if run["kind"] in ("live", "imported") else ""
    return " ".join([*(str(each) for each in fields if each), origin]).casefold()


def _edge_of_day_s(field: str, typed: str) -> float:
    try:
        day = date.fromisoformat(typed.replace("/", "-").replace(".", "-"))
        return datetime.combine(day, time.min if field == "since" else time.max).timestamp()
    except (ValueError, OverflowError):
        raise InputError(f"{field}:{typed} is no day. Write it as {field}:2027-01-31.") from None


def created_at(run: Json) -> datetime | None:
    """In local time."""
    try:
        return datetime.fromisoformat(run["created"]).astimezone()
    except (TypeError, ValueError):
        return None


def _created_s(run: Json) -> float:
    return created.timestamp() if (created := created_at(run)) else 0.0


def note(run: str, text: str, *, store: PathLike | None = None) -> Json:
    """Add a remark to a finished run. Searches find it."""
    if not text.strip():
        raise InputError("the note is empty. Write something.")
    opened = Store(store)
    name = opened.resolve(run)
    return {"run": name, "remarks": add_remark(opened, name, text.strip())}
