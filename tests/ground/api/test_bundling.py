import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import PackageNotFoundError, packages_distributions, requires

import pytest

from mirrorrig.ground import api
from mirrorrig.models.core.errors import InputError

# Imports all that runs on a companion from the bundle alone, with the modules in its arguments taken away.
PROBE = """
import importlib, json, pkgutil, sys, types
sys.modules["mirrorrig"] = types.ModuleType("mirrorrig")
sys.modules["mirrorrig"].__path__ = [sys.argv[1]]
for name in sys.argv[2:]:
    sys.modules[name] = None
for package in ("onboard.control", "onboard.advisor", "onboard.stand", "rig.links"):
    path = importlib.import_module(f"mirrorrig.{package}").__path__
    for module in pkgutil.walk_packages(path, f"mirrorrig.{package}."):
        importlib.import_module(module.name)
for name in ("cli.main", "api.companion", "api.doctoring", "api.emulating"):
    importlib.import_module(f"mirrorrig.ground.{name}")
print(json.dumps([module.__file__ for name, module in sys.modules.items() if name.startswith("mirrorrig.")]))
"""


def name_in(requirement):
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def with_dependencies(requirements):
    found, waiting = set(), [name_in(each) for each in requirements]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            try:
                waiting += [name_in(each) for each in requires(name) or () if "extra ==" not in each]
            except PackageNotFoundError:  # for another platform
                continue
    return found


def test_all_that_runs_on_board_loads_from_the_bundle_with_its_libraries_alone(tmp_path):
    pytest.importorskip("cyclonedds")
    folder = tmp_path / "my bundle"
    result = api.export_companion(folder)
    installed = with_dependencies([*result["requirements"], "cyclonedds"])
    absent = [
        module
        for module, names in packages_distributions().items()
        if module != "mirrorrig" and module.isidentifier() and not installed & set(map(name_in, names))
    ]
    assert "torch" not in installed
    assert {"textual", "matplotlib"} <= set(absent)
    code = folder / "src" / "mirrorrig"
    probe = subprocess.run([sys.executable, "-P", "-c", PROBE, code, *absent], capture_output=True, text=True)
    assert probe.returncode == 0, probe.stderr
    assert all(file.startswith(str(code)) for file in json.loads(probe.stdout) if file)
    assert (code / "models/networks/weights/policy.onnx").is_file()
    assert tomllib.loads((folder / "pyproject.toml").read_text())["project"]["name"] == "mirrorrig"


def test_a_bundle_replaces_an_earlier_one_and_nothing_else(tmp_path):
    notes, old = tmp_path / "notes.txt", tmp_path / "bundle/src/mirrorrig/rig/old.py"
    notes.write_text("mine")
    for out in (tmp_path, notes):
        with pytest.raises(InputError, match="--out"):
            api.export_companion(out)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]
    api.export_companion(tmp_path / "bundle")
    old.touch()
    api.export_companion(tmp_path / "bundle")
    assert not old.exists()
