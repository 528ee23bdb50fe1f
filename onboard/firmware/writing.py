"""A program as the files of a Crazyflie's out-of-tree build."""

import math
import re
from pathlib import Path

import jinja2
import numpy as np

from ...rig.emulators.crazyflie_compiled import CONTROLLER
from .instructions import OPERATIONS
from .program import LOGGED_LATENT, SENSED, Program, offsets

HERE = Path(__file__).parent
SOURCES = ("src/mirrorrig_machine.c", "src/mirrorrig_networks.c", "src/mirrorrig_model.c")
HEADERS = ("src/mirrorrig_machine.h", "src/mirrorrig_networks.h", "src/mirrorrig_model.h")
EXPORTED = ".exported"  # the SHA-256 of each file that an export put here, and that the next may replace
COMPILED_SUFFIXES = (".c", ".h", ".gch")  # a compiler takes the last in place of a header

MAKEFILE = """\
# Written by `mirrorrig export firmware`. CRAZYFLIE_BASE is your clone of crazyflie-firmware.
ifndef CRAZYFLIE_BASE
$(error Give CRAZYFLIE_BASE=/path/to/crazyflie-firmware)
endif
OOT := $(CURDIR)
.DEFAULT_GOAL := all
include $(CRAZYFLIE_BASE)/tools/make/oot.mk
"""


def _quoted(text: str) -> str:
    """For a comment. Nothing is left that could end it, continue its line, or make a trigraph."""
    return '"' + re.sub(r"[^A-Za-z0-9 _.,+()-]", "_", text[:60]) + '"'


def _literal(value: float) -> str:
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return f"{np.float32(value)!s}f"


def files_of(program: Program) -> dict[str, str]:
    """The text of each file, by its path in the folder."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"quoted": _quoted, "literal": _literal}
    latent = program.latent_addresses
    known = {
        "program": program,
        "operations": OPERATIONS,
        "sensed": offsets(SENSED, 0),
        "latent": latent if len(latent) <= LOGGED_LATENT else [],
    }
    files = {
        path: fixed.read_text(encoding="utf-8")
        if (fixed := HERE / Path(path).name).exists()
        else templates.get_template(f"{fixed.name}.jinja").render(known)
        for path in (*SOURCES, *HEADERS, CONTROLLER)
    }
    objects = " ".join(Path(path).with_suffix(".o").name for path in (*SOURCES, CONTROLLER))
    return files | {
        "Makefile": MAKEFILE,
        "oot-config": "CONFIG_CONTROLLER_OOT=y\n",
        "Kbuild": "obj-y += src/\n",
        "src/Kbuild": f"obj-y += {objects}\n",
    }


def foreign_code(folder: Path, program: Program) -> Path | None:
    """A file that a compiler would read from this folder, unless all are just what this program gives."""
    ours = {folder / path: text for path, text in files_of(program).items()}
    for path in sorted({*ours, *folder.glob("src/*")}):
        if path.suffix.lower() in COMPILED_SUFFIXES and not (
            path.is_file() and path.read_text(encoding="utf-8", errors="replace") == ours.get(path)
        ):
            return path
    return None
