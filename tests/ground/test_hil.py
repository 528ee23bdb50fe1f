import contextlib
import io
import json
import math
import os
import pty
import select
import socket
import sys
import threading
import tty

import numpy as np
import pytest
from typer.testing import CliRunner

from mirrorrig.ground import api
from mirrorrig.ground.cli.hil import _propellers_are_off
from mirrorrig.ground.cli.main import app
from mirrorrig.models.core.clock import RealClock
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.core.references import lemniscate
from stand_in_autopilots import Px4Board


def started(autopilot, **options):
    told = []
    api.hil(autopilot, ready=told.append, stopped=lambda: True, **{"port": 0} | options)
    return json.loads(json.dumps(told[0], allow_nan=False))


@pytest.mark.parametrize("autopilot", ["px4", "ArduPilot"])
def test_it_listens_on_loopback(autopilot):
    told = started(autopilot, speed=math.inf)
    assert (told["host"], told["link"].rpartition(":")[0]) == ("127.0.0.1", "udpout:127.0.0.1")
    assert told["parameters"]["mass"] == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("betaflight", "px4, ardupilot"),
        ("px4 --speed 0", "--speed is 0"),
        ("px4 --speed nan", "--speed is nan"),
        ("px4 --position sonar", "gps, vision"),
        ("px4 --vehicle rover", "only `hil ardupilot`"),
        ("px4 --member 3", "--run"),
        ("px4 --run any --member 64", "0 to 63"),
        ("px4 --device unplugged", "a board runs in real time"),
        ("ardupilot --device unplugged", "only in SITL"),
        ("ardupilot --mavlink-port 70000", "--mavlink-port"),
        ("ardupilot --fault wheel_slip:fraction=0.1", "means nothing"),
    ],
)
def test_bad_input_is_refused(words, cause):
    result = CliRunner().invoke(app, ["hil", *words.split(), "--port", "0"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_busy_port_is_refused():
    with socket.socket(type=socket.SOCK_DGRAM) as busy:
        busy.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="another --port"):
            started("ardupilot", port=busy.getsockname()[1], mavlink_port=0)


def test_parameters_suit_the_vehicle_and_replace_only_their_own_file(tmp_path):
    def written(**options):
        started("ardupilot", write_parameters=path, **options)
        return {line.split()[0]: float(line.split()[1]) for line in path.read_text().splitlines()[1:]}

    path = tmp_path / "sitl.parm"
    values = written(position="vision")
    # Through ArduPilot's thrust curve, the hover throttle must give the command that carries 1 kg.
    expo = values["MOT_THST_EXPO"]
    command = 0.15 + 0.8 * np.roots([expo, 1 - expo, -values["MOT_THST_HOVER"]]).max()
    assert 4 * 5.2e-6 * (1200 * command) ** 2 == pytest.approx(9.80665, rel=1e-3)
    assert values["EK3_SRC1_POSXY"] == 6
    assert written(vehicle="rover")["WENC_POS_Y"] == 0.125
    path.write_text("ATC_RAT_RLL_P 0.2\n")
    with pytest.raises(InputError, match="would be lost"):
        written()
    assert path.read_text() == "ATC_RAT_RLL_P 0.2\n"


def test_the_plant_can_be_a_member_of_a_decoded_flight(tmp_path, quad, record, stored):
    flown = quad.replace(effectiveness=(1, 1, 0.75, 1))
    run = stored(tmp_path / "runs.zarr", "weak", record(flown, lemniscate(1.5, 8.0)))
    options = {"run": run, "vehicle": "quad-1kg", "store": tmp_path / "runs.zarr"}
    first, second = (started("px4", member=member, **options)["parameters"] for member in (0, 1))
    assert first != second
    assert first["mass"] == 1
    # A flight cannot tell a weak rotor from a steady torque, but either way that rotor must work harder.
    hover = flown.replace(**first).dynamics().hover_commands()[0]
    assert hover == pytest.approx(flown.dynamics().hover_commands()[0], abs=0.03)


@contextlib.contextmanager
def board_on_a_pty():
    master, slave = pty.openpty()
    tty.setraw(slave)
    board, unplugged = Px4Board(RealClock()), threading.Event()

    def run():
        while not unplugged.is_set():
            board._beat()
            os.write(master, board.read())
            if select.select([master], [], [], 0.02)[0]:
                board.write(os.read(master, 65535))

    (thread := threading.Thread(target=run)).start()
    try:
        yield board, os.ttyname(slave)
    finally:
        unplugged.set()
        thread.join()
        os.close(master)
        os.close(slave)


def test_neither_an_option_nor_a_pipe_confirms_that_the_propellers_are_off():
    with board_on_a_pty() as (board, device):
        assert CliRunner().invoke(app, ["hil", "px4", "--device", device, "--yes"]).exit_code == 2
        result = CliRunner().invoke(app, ["hil", "px4", "--device", device], input="off\n")
    assert result.exit_code == 2
    assert "nobody confirmed that the propellers are off" in result.stderr
    assert board.count("param_read")
    assert not board.count("sensor")


@pytest.mark.parametrize(("before", "after", "confirmed"), [("", "Off", True), ("off\n", "yes", False)])
def test_at_a_terminal_only_the_word_typed_after_the_question_confirms(monkeypatch, before, after, confirmed):
    class Screen(io.StringIO):
        def flush(self):
            os.write(master, f"{after}\n".encode())

    master, slave = pty.openpty()
    with os.fdopen(master, "rb"), os.fdopen(slave) as terminal, monkeypatch.context() as patch:
        os.write(master, before.encode())
        patch.setattr(sys, "stdin", terminal)
        patch.setattr(sys, "stderr", Screen())
        assert _propellers_are_off("the board") == confirmed
