"""The file in which `probe` hands its hard vehicles to `train policy`."""

import json
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, ValidationError

from ..core.errors import InputError
from ..core.files import write_whole
from ..core.toml_files import Table, describe_invalid
from ..quadrotor.parameters import Dynamics

LARGEST_FILE_BYTES = 50_000_000
POSITIVE = ("thrust_per_mass", "authority", "inertia_ratio", "motor_time_constant")


class ProbeFile(Table):
    format_version: Literal[1] = 1
    command: str
    policy_sha256: str  # the policy that failed them
    columns: list[str]
    units: list[str]
    vehicles: list[list[float]] = Field(fail_fast=True)

    @classmethod
    def of(cls, hard: Dynamics, command: str, policy_sha256: str) -> "ProbeFile":
        return cls(
            command=command,
            policy_sha256=policy_sha256,
            columns=Dynamics.labels(),
            units=Dynamics.column_units(),
            vehicles=hard.matrix().tolist(),
        )

    def write(self, path: Path) -> None:
        write_whole(path, self.model_dump_json() + "\n")


def read_probe_file(path: Path, may_be_empty: bool = False) -> tuple[ProbeFile, Dynamics]:
    fix = "Give a file that `mirrorrig probe` wrote."
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path}: larger than {LARGEST_FILE_BYTES // 10**6} MB. {fix}")
        probed = ProbeFile.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {fix}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)} {fix}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}. {fix}") from None
    labels = Dynamics.labels()
    if probed.columns != labels or any(len(row) != len(labels) for row in probed.vehicles):
        raise InputError(f"{path}: each vehicle must have the columns {', '.join(labels)}. {fix}")
    if not (probed.vehicles or may_be_empty):
        raise InputError(f"{path}: holds no vehicle. Probe again, with more --vehicles or --rounds.")
    dynamics = Dynamics.from_matrix(np.reshape(probed.vehicles, (-1, len(labels))))
    for name in POSITIVE:
        if (getattr(dynamics, name) <= 0).any():
            raise InputError(f"{path}: a vehicle's {name} is not above zero. {fix}")
    return probed, dynamics
