"""What a companion computer installs: this release, with only the libraries that run beside the motors."""

import re
import shutil
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path

import tomlkit

from ...models.core.errors import InputError
from .arguments import Json, PathLike

PACKAGES = ("calibration", "ground", "logs", "models", "onboard", "rig")
LIBRARIES = (
    *("cflib", "filelock", "jinja2", "lazy-loader", "numba", "numpy", "onnx", "onnxruntime"),
    *("platformdirs", "pydantic", "pymavlink", "pyserial", "rich", "tomlkit", "typer", "zarr"),
)
INSTALLER = "install-companion.sh"


def export_companion(out: PathLike = "companion") -> Json:
    """Write a folder to copy to the companion, where its `install` command makes a `mirrorrig` of its own.

    An earlier bundle in `out` is replaced. Any other folder must be empty.
    """
    folder, root = Path(out).expanduser().resolve(), Path(__file__).resolve().parents[2]
    floors = {re.split(r"[^\w.-]", each)[0]: each for each in requires("mirrorrig") or () if ";" not in each}
    requirements = [floors.get(name, name) for name in LIBRARIES]
    if any(folder.is_relative_to(root / name) for name in PACKAGES):
        raise InputError(f"{out}: inside mirrorrig's own code. Give another --out.")
    try:
        if folder.exists() and any(folder.iterdir()) and not (folder / INSTALLER).is_file():
            raise InputError(f"{out}: holds other files. Give --out a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / INSTALLER).write_bytes(files(__package__ or "").joinpath(INSTALLER).read_bytes())
        (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
        (folder / "pyproject.toml").write_text(tomlkit.dumps(_project()))
        for name in PACKAGES:
            copy = folder / "src" / "mirrorrig" / name
            if copy.exists():
                shutil.rmtree(copy)
            shutil.copytree(root / name, copy, ignore=shutil.ignore_patterns("__pycache__", "tui"))
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}. Give another --out.") from None
    return {"folder": str(folder), "install": f"sh {INSTALLER} dds", "requirements": requirements}


def _project() -> Json:
    return {
        "build-system": {"requires": ["setuptools>=77"], "build-backend": "setuptools.build_meta"},
        "project": {
            "name": "mirrorrig",
            "version": version("mirrorrig"),
            "requires-python": ">=3.11",
            "dynamic": ["dependencies"],
            "scripts": {"mirrorrig": "mirrorrig.ground.cli.bundle:companion_main"},
        },
        "tool": {
            "setuptools": {
                "dynamic": {"dependencies": {"file": "requirements.txt"}},
                "package-data": {"*": ["*.*"]},
            }
        },
    }
