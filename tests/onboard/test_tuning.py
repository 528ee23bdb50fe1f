"""The control loop's half of the online tuner, on an emulator, with the advisor's half in this process."""

import numpy as np
import pytest

from mirrorrig.logs.store import read_events
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.ensemble.tuning.gains import NAIVE
from mirrorrig.onboard.advisor import client
from mirrorrig.onboard.advisor.tuning import LiveTuner
from mirrorrig.onboard.control.flight import shadow

TRIAL = {"gain_set": "tuned", "reference": {"shape": "lemniscate", "speed_m_s": 1.0, "duration_s": 4.0}}


class InStep(client.Advisor):
    """An advisor whose channel leads straight to a tuner, since a process cannot keep up with lockstep."""

    lie: dict | None = None
    ended = False

    def __init__(self, models, thrust_linearity):
        self._models, self._thrust_linearity, self._channel, self._answers = (
            models,
            thrust_linearity,
            self,
            [],
        )

    def expect(self, run, trial):
        self._tuner = LiveTuner(run, trial, load_decoder(self._models), self._models)
        self._tuner._warming.join()

    def send(self, kind, droppable=False, **fields):
        if kind == "loop":
            self._tuner.hear(fields)
        elif kind == "latent" and (answer := self._tuner.update(fields)):
            self._answers.append(answer | {"type": "gains"} | (self.lie or {}))

    def receive(self):
        answers, self._answers = self._answers, []
        return answers

    def close(self):
        pass


@pytest.fixture
def flown(bench, monkeypatch):
    def flown(lie=None):
        monkeypatch.setattr(shadow, "Advisor", type("Advisor", (InStep,), {"lie": lie}))
        rig = bench("px4", shadow=True)
        rig.start(TRIAL)
        run = rig.store.read(rig.finish()["run"])
        gains = run.recording.streams["gains"]
        trace = np.column_stack([gains[name] for name in NAIVE.widths()])
        return rig, run, trace, [each for each in read_events(run) if each["kind"] == "tuning"]

    return flown


def test_a_tuned_flight_stiffens_naive_gains_and_tells_the_run_and_the_ground(flown):
    rig, run, gains, events = flown()
    assert run.attributes["status"] == "complete"
    assert gains[0] == pytest.approx(NAIVE.matrix()[0])
    assert gains[-1, 0] > 1.1 * gains[0, 0]
    assert [each["state"] for each in events] == ["waiting", "holding", "tuning"]
    assert "rate loop" in events[1]["text"]
    assert run.recording.streams["tuner"].step_s <= 0.5
    told = rig.ground.last("telemetry")["tuning"]
    assert list(told["gains"].values()) == pytest.approx(gains[-1], rel=0.01)


def test_advice_that_makes_the_vehicle_ring_is_undone_and_the_flight_goes_on(flown):
    _, run, gains, events = flown({"gains": [9.0, 1.0, 7.0, 0.8, 0.05, 0.1, 17.0], "verdict": "BETTER"})
    assert gains[:, 0].max() > 1.5 * gains[0, 0]
    assert events[-1]["state"] == "fallen back"
    assert gains[-1] == pytest.approx(gains[0])
    assert run.attributes["status"] == "complete"
