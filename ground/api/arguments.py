"""Types and checks that the API's functions share."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ...models.core.errors import InputError

Json = dict[str, Any]
PathLike = Path | str


def one_of(option: str, value: str, choices: Collection[str]) -> Any:
    """The choice that `value` names, in any letter case."""
    spelled = value.strip().lower().replace("_", "-")
    if spelled not in choices:
        raise InputError(f"{option} is '{value}'. Give one of {', '.join(choices)}.")
    return spelled


def some_of(option: str, values: Iterable[str], choices: Collection[str]) -> list[Any]:
    """Each value may list several, with commas."""
    return [one_of(option, each, choices) for listed in values for each in listed.split(",")]


def by_role(option: str, pairs: Iterable[str] | None) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    for role, _, value in split:
        if not value.strip():
            raise InputError(f"{option} is '{role}'. Give ROLE=VALUE, such as thrust=… or time=….")
    return {role.strip().lower(): value.strip() for role, _, value in split}


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed is {seed}. Give a whole number from 0 to 2^63 − 1.")
    return seed
