"""The online tuner's half in the advisor: from the newest latent to advice on the gains."""

import threading
import time
from collections import deque
from pathlib import Path

import numpy as np

from ...models.core.errors import InputError
from ...models.ensemble.decoding import Decoder
from ...models.ensemble.flying_models import FlyingModels
from ...models.ensemble.members import prior_ensemble
from ...models.ensemble.stock_loop import over_a_link
from ...models.ensemble.tuning.loop_fit import LoopLog, with_measured_loop
from ...models.ensemble.tuning.stand_in import policy_stand_in, tunable_policy
from ...models.ensemble.tuning.tuner import ONLINE_MEMBERS, UPDATE_EVERY_S, Tuner, Verdict, stretch_ahead
from ...rig.trials.trial import Trial
from ..channel import Message

JITTER_S = 0.05  # latents come every 0.1 s
KEPT_SAMPLES = 2000
UNKNOWN_LOOP = "the flight so far does not show how the autopilot's rate loop answers"


class LiveTuner:
    """For one flight."""

    def __init__(self, run: str, trial: Trial, decoder: Decoder, models: Path) -> None:
        self._run, self._decoder, self._path = run, decoder, trial.reference.path()
        self._tuner = Tuner(trial.outer_gains())
        self._due_s, self._refusal = -np.inf, ""
        self._samples = {
            name: deque(maxlen=KEPT_SAMPLES) for name in ("setpoints", "gyro", "motors", "state_age_s")
        }
        try:
            self._policy = tunable_policy(models, decoder) if trial.inner_loop == "learned" else None
        except InputError as error:
            self._refusal = str(error)
        # The first use of a kernel may compile it, and decoding must go on meanwhile.
        self._warming = threading.Thread(target=self._warm_up, args=(trial,), daemon=True)
        self._warming.start()

    def _warm_up(self, trial: Trial) -> None:
        models = FlyingModels(prior_ensemble(0).dynamics[:1])
        Tuner(trial.outer_gains()).advise(models, stretch_ahead(self._path, 0.0), np.zeros(1, bool), 1)

    def hear(self, message: Message) -> None:
        """Given a `loop` message: what has gone into the rate loop and come out since the last."""
        for name, kept in self._samples.items():
            kept.extend(message[name])

    def _loop_log(self) -> LoopLog:
        *rows, ages_s = (np.array(kept, float, ndmin=2) for kept in self._samples.values())
        return LoopLog(*rows, state_age_s=float(np.median(ages_s)) if ages_s.size else 0.0)

    def update(self, asked: Message) -> Message | None:
        """Given a `latent` message. None until an update is due."""
        if asked["trial_s"] is None or asked["time_s"] < self._due_s - JITTER_S or self._warming.is_alive():
            return None
        # A late update does not put the next one off.
        self._due_s = max(self._due_s, asked["time_s"] - UPDATE_EVERY_S / 2) + UPDATE_EVERY_S
        answer = {"run": self._run, "time_s": asked["time_s"]}
        if self._refusal:
            return answer | {"refusal": self._refusal}
        began_s, latent, adapter = time.process_time(), np.array([asked["latent"]]), self._decoder.adapter
        members, outside_range = self._decoder.sample(latent, ONLINE_MEMBERS, seed=0)
        models = FlyingModels(members.dynamics())
        measured = with_measured_loop(models, self._loop_log())
        if self._policy is not None:
            linked = over_a_link(models, seed=0) if measured is None else measured
            measured = policy_stand_in(linked, self._policy.network, adapter.split_outputs(latent))
        if measured is None:
            return answer | {"refusal": str(Verdict.OUTSIDE_RANGE if outside_range[0] else UNKNOWN_LOOP)}
        advice = self._tuner.advise(measured, stretch_ahead(self._path, asked["trial_s"]), outside_range)
        return answer | {
            "verdict": advice.verdicts[0].name,
            "gains": advice.gains[0].tolist(),
            "expected": advice.expected[0].tolist(),
            "cpu_s": time.process_time() - began_s,
        }
