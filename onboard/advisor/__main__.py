"""The advisor process: `python -m mirrorrig.onboard.advisor MODELS`. Latents in, decoded vehicles out."""

import sys

import numpy as np

from ...models.ensemble.decoding import load_decoder
from ...models.ensemble.estimates import INTERVAL
from ...models.ensemble.members import MEMBERS
from ..channel import standard_channel
from ..priority import give_way
from .readings import readings


def main() -> None:
    channel = standard_channel()
    give_way(5)
    decoder = load_decoder(sys.argv[1])
    while not channel.ended:
        channel.arrived.wait()
        for newest in channel.receive()[-1:]:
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


if __name__ == "__main__":
    main()
