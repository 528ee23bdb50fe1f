"""The advisor process: `python -m mirrorrig.onboard.advisor MODELS`. Latents in; advice and alarms out."""

import sys
import traceback
from pathlib import Path

import numpy as np

from ...models.ensemble.decoding import load_decoder
from ...models.ensemble.intervals import INTERVAL
from ...models.ensemble.members import MEMBERS
from ...models.ensemble.watch import EnvelopeWatch
from ...rig.trials.trial import Trial
from ..channel import Channel, Message, standard_channel
from ..priority import give_way
from .readings import readings
from .tuning import LiveTuner


class Adviser:
    def __init__(self, channel: Channel, models: Path) -> None:
        self._channel, self._models = channel, models
        self._decoder, self._watch = load_decoder(models), EnvelopeWatch()
        self._tuner: LiveTuner | None = None

    def hear(self, messages: list[Message]) -> None:
        """If it has fallen behind, the watch still sees every row, but only the newest latent is decoded."""
        newest = None
        for message in messages:
            if message["type"] == "latent":
                newest, rows = message, np.array(message["rows"])
                if alarm := self._watch.feed(rows[:, 0], rows[:, 1:4], rows[:, 4:7], rows[:, 7:]):
                    self._channel.send("alarm", time_s=alarm.time_s, cause=alarm.cause)
            elif message["type"] == "loop" and self._tuner:
                self._tuner.hear(message)
            elif message["type"] == "flight":
                newest = None
                self._begin(message["run"], Trial.model_validate(message["trial"]))
        if newest:
            self._advise(newest)

    def _begin(self, run: str, trial: Trial) -> None:
        self._watch.reset()
        self._tuner = LiveTuner(run, trial, self._decoder, self._models) if trial.tunes_online else None

    def _advise(self, asked: Message) -> None:
        members, outside_range = self._decoder.sample(np.array([asked["latent"]]), MEMBERS, seed=0)
        dynamics = members.dynamics()
        if not outside_range[0]:
            self._watch.set_members(dynamics)
        told = readings(dynamics, asked["thrust_linearity"])
        self._channel.send(
            "advice",
            droppable=True,
            time_s=asked["time_s"],
            intervals={name: np.quantile(values, INTERVAL).tolist() for name, values in told.items()},
            outside_training_range=bool(outside_range[0]),
        )
        try:
            if self._tuner and (answer := self._tuner.update(asked)):
                self._channel.send("gains", droppable=True, **answer)
        except Exception:  # its advice then expires, and the watch carries on
            traceback.print_exc()
            self._tuner = None


def main() -> None:
    channel = standard_channel()
    give_way(5)
    adviser = Adviser(channel, Path(sys.argv[1]))
    while not channel.ended:
        channel.arrived.wait()
        adviser.hear(channel.receive())


if __name__ == "__main__":
    main()
