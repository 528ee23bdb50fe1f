import contextlib
import time
from types import SimpleNamespace

import pytest

from mirrorrig.ground.api.live.rehearsal_check import RehearsalCheck
from scripted import REHEARSED, ScriptedStation

LAB = """
[fence]
x_m = [-2.0, 2.0]
y_m = [-1.5, 1.5]
ceiling_m = 2.5

[vehicles.bee]
link = "udpout:127.0.0.1:9"
vehicle = "quad-1kg"

[vehicles."[b]wasp[/]"]
link = "udpout:127.0.0.1:13"
"""


@pytest.fixture
def lab_folder(tmp_path, monkeypatch):
    """An empty working folder, in UTC."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MIRRORRIG_STORE", raising=False)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield tmp_path
    time.tzset()


@pytest.fixture
def stations(lab_folder, monkeypatch):
    """A lab whose control processes are scripted, by vehicle. No link is opened, and the clock is `now_s`."""
    from mirrorrig.ground.api.live import desk, desk_state

    class Stations(dict):
        now_s, rehearsed = 0.0, REHEARSED

    opened = Stations()

    @contextlib.contextmanager
    def connected(target, store, **_):
        opened[target.name] = station = ScriptedStation(target)
        yield station, station.told
        del opened[target.name]

    (lab_folder / "lab.toml").write_text(LAB)
    monkeypatch.setattr(desk, "connected", connected)
    for module in (desk, desk_state):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: opened.now_s))
    monkeypatch.setattr(RehearsalCheck, "run_beside", lambda check: setattr(check, "told", opened.rehearsed))
    monkeypatch.setattr(
        "mirrorrig.ground.api.live.rehearsal_check.keep_rehearsal", lambda told, _: told["rehearsal"]
    )
    return opened
