"""The advisor process: `python -m mirrorrig.onboard.advisor MODELS`. Latents in; vehicles and gains out."""

import sys
from pathlib import Path

import numpy as np

from ...models.ensemble.decoding import load_decoder
from ...models.ensemble.estimates import INTERVAL
from ...models.ensemble.members import MEMBERS
from ...rig.trials.trial import Trial
from ..channel import standard_channel
from ..priority import give_way
from .readings import readings
from .tuning import LiveTuner


def main() -> None:
    channel = standard_channel()
    give_way(5)
    decoder = load_decoder(sys.argv[1])
    tuner = None
    while not channel.ended:
        channel.arrived.wait()
        latents = []
        for message in channel.receive():
            if message["type"] == "latent":
                latents.append(message)
            elif message["type"] == "loop" and tuner:
                tuner.hear(message)
            elif message["type"] == "flight":
                trial, latents = Trial.model_validate(message["trial"]), []
                tuner = (
                    LiveTuner(message["run"], trial, decoder, Path(sys.argv[1]))
                    if trial.tunes_online
                    else None
                )
        for newest in latents[-1:]:
            members, outside_range = decoder.sample(np.array([newest["latent"]]), MEMBERS, seed=0)
            told = readings(members.dynamics(), newest["thrust_linearity"])
            intervals = {name: np.quantile(values, INTERVAL).tolist() for name, values in told.items()}
            channel.send(
                "advice",
                droppable=True,
                time_s=newest["time_s"],
                intervals=intervals,
                outside_training_range=bool(outside_range[0]),
            )
            if tuner and (answer := tuner.update(newest)):
                channel.send("gains", droppable=True, **answer)


if __name__ == "__main__":
    main()
