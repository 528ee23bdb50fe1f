"""An exported controller, compiled with a stand-in for the firmware around it."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from ctypes import c_float
from dataclasses import dataclass
from pathlib import Path

from ...models.core.errors import InputError
from ...models.networks.network import Policy, load_policy

CONTROLLER = "src/mirrorrig_controller.c"
STAND_IN = Path(__file__).with_name("crazyflie_stand_in.c")
FIRMWARE_HEADERS = (
    "autoconf controller controller_pid log motors param platform_defaults pm supervisor usec_time"
)
STOP, RATES, ANGLES, POSITION = range(4)
READ_ONLY = 256
_C_TYPES = {"B": ctypes.c_uint8, "H": ctypes.c_uint16, "I": ctypes.c_uint32, "f": c_float}


class Surroundings(ctypes.Structure):
    """As `surroundings_t`. It is all floats, so it lies the same on any processor."""

    _fields_ = (
        ("gyro_deg_s", c_float * 3),
        ("accel_g", c_float * 3),
        ("height_m", c_float),
        ("pwm", c_float * 4),
        ("is_flying", c_float),
        ("setpoint_kind", c_float),
        ("thrust", c_float),
        ("roll_pitch_yaw", c_float * 3),  # in degrees, with pitch nose-up
        ("battery_v", c_float),
        ("newtons_by_power", c_float * 4),  # of the motor's voltage
        ("least_n", c_float),
        ("most_n", c_float),
        ("gives_forces", c_float),
        ("forces", c_float * 4),
        ("pid_was_cleared", c_float),
    )


class _Variable(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("name", ctypes.c_char_p), ("address", ctypes.c_void_p))


def compile_with_stand_in(
    compiler: Sequence[str], folder: Path, product: Path, options: Sequence[str]
) -> None:
    """Build the C in an exported folder. The product's own folder is used for scratch."""
    for name in FIRMWARE_HEADERS.split():
        (product.parent / f"{name}.h").write_text('#include "crazyflie_stand_in.h"\n', encoding="utf-8")
    sources = [*sorted(folder.absolute().glob("src/*.c")), STAND_IN]
    words = [
        *compiler,
        *options,
        f"-I{product.parent}",
        f"-I{STAND_IN.parent}",
        *sources,
        "-lm",
        "-o",
        product,
    ]
    try:
        built = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise InputError(
            f"{folder}: its C needs the compiler {compiler[0]}: {error.strerror}. Install it."
        ) from None
    if built.returncode:
        lines = built.stderr.splitlines() or ["no message"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise InputError(f"{folder}: its C does not compile: {cause}. Mend it, or export it anew.")


class Compiled:
    """One vehicle's copy of the controller, for this computer. Each has its own variables."""

    def __init__(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            product = Path(scratch) / "controller.so"
            compiler = shlex.split(os.environ.get("CC") or "cc")
            compile_with_stand_in(compiler, folder, product, ["-std=c99", "-O1", "-shared", "-fPIC"])
            self.library = ctypes.CDLL(str(product))
        self.surroundings = Surroundings.in_dll(self.library, "surroundings")
        self.read_only: set[str] = set()
        self.parameters, self.logged = self._table("parameter_table"), self._table("log_table")

    def _table(self, symbol: str) -> dict[str, ctypes._SimpleCData]:
        rows, table = ctypes.pointer(_Variable.in_dll(self.library, symbol)), {}
        while (row := rows[len(table) + 1]).name:
            name = f"{rows[0].name.decode()}.{row.name.decode()}"
            table[name] = _C_TYPES[chr(row.type % READ_ONLY)].from_address(row.address)
            if row.type & READ_ONLY:
                self.read_only.add(name)
        return table


@dataclass(frozen=True)
class ExportedPolicy(Policy):
    """A policy whose C lies beside it. An emulated Crazyflie runs that."""

    folder: Path = Path()
    runs_as = "c"


def load_on_board(models: Path | str) -> Policy:
    policy, folder = load_policy(models), Path(models)
    if not (folder / CONTROLLER).exists():
        return policy
    return ExportedPolicy(policy.network, policy.adapter, folder)
