"""Online tuning in real time, over the wire: `python benchmarks/online_tuning.py [KIND] [INNER_LOOP]`.

Flies the 2 m/s lemniscate under Naive, Baseline and tuned gains, and times the advisor in the tuned flight.
"""

import sys
import tempfile
import time

import numpy as np

from mirrorrig.ground import api
from mirrorrig.logs.store import Store
from mirrorrig.models.ensemble.decoding import load_decoder
from mirrorrig.models.ensemble.members import MEMBERS

kind, inner_loop = [*sys.argv[1:], *("px4", "stock")[len(sys.argv) - 1 :]]
with tempfile.TemporaryDirectory() as scratch:
    store = Store(f"{scratch}/runs.zarr")
    values = {"repeats": 1, "inner_loop": inner_loop, "reference.speed_m_s": 2.0}
    values["sweep"] = {"gain_set": ["naive", "baseline", "tuned"]}
    flown = api.fly("tuning-campaign", f"emulated:{kind}", yes=True, values=values, store=store.path)
    for each in flown["flights"]:
        late_ms = 1000 * np.percentile(store.read(each["run"]).recording.streams["health"]["lateness"], 99)
        print(
            f"{each['swept']['gain_set']}: {each['status']}, RMSE {100 * each['position_rmse_m']:.1f} cm, "
            f"peak {100 * each['peak_error_m']:.1f} cm, p99 lateness {late_ms:.1f} ms"
        )
    if flown["next_flight"]:
        sys.exit(f"It ended early: {flown.get('stopped') or flown['reasons']}")
    streams = store.read(flown["run"]).recording.streams

decoder, latents = load_decoder(), streams["shadow"]["latent"][::20]
began_s = time.process_time()
for latent in latents:
    decoder.sample(latent[None], MEMBERS, seed=0)[0].dynamics()
cpu_s = {
    "advice": (time.process_time() - began_s) / len(latents),
    "tuner": np.mean(streams["tuner"]["cpu_time"]),
}
for name, label in {"advice": "decodes", "tuner": "tuner updates"}.items():
    rate_hz = (len(streams[name].time_s) - 1) / np.ptp(streams[name].time_s)
    print(f"{label}: {rate_hz:.1f} a second, {1000 * cpu_s[name]:.1f} ms of CPU each")
