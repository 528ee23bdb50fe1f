"""The control loop's end of the advisor."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ...rig.trials.trial import Trial
from ..channel import Channel, Message

ADVICE_EXPIRES_S = 0.5
# BLAS's threads spin while they wait for each other, which on a busy machine stalls the advisor for seconds.
ONE_CORE = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# What it tells, each as (5%, median, 95%).
ADVICE_UNITS = {
    "thrust_to_weight": "1",
    "motor_time_constant": "s",
    "roll_authority": "rad/m",
    "pitch_authority": "rad/m",
    **{f"rotor_thrust_{rotor}": "m/s^2" for rotor in range(1, 5)},
}


class Advisor:
    """If the process is slow or dead, there is simply no advice."""

    def __init__(self, models: Path, thrust_linearity: float | None) -> None:
        words = [sys.executable, "-P", "-m", __package__ or "", str(models)]
        self._process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | ONE_CORE,
        )
        assert self._process.stdout and self._process.stdin
        self._channel = Channel(self._process.stdout, self._process.stdin)
        self._thrust_linearity = thrust_linearity

    @property
    def ended(self) -> bool:
        return self._channel.ended

    def expect(self, run: str, trial: Trial) -> None:
        """Name the flight that the next latents come from."""
        self._channel.send("flight", run=run, trial=trial.model_dump(mode="json", exclude_none=True))

    def ask(
        self, time_s: float, latent: Sequence[float], trial_s: float | None, rows: list[list[float]]
    ) -> None:
        """Each of the `rows` since the last time has its time, gyro, accelerometer and motor commands."""
        self._channel.send(
            "latent",
            droppable=True,
            time_s=time_s,
            trial_s=trial_s,
            latent=latent,
            rows=rows,
            thrust_linearity=self._thrust_linearity,
        )

    def show_loop(self, samples: Message) -> None:
        self._channel.send("loop", droppable=True, **samples)

    def advice(self, now_s: float) -> list[Message]:
        """The vehicle's `advice` and the tuner's `gains`, unless stale, and the watch's `alarm`."""
        return [
            message
            for message in self._channel.receive()
            if message["type"] == "alarm" or now_s - message["time_s"] <= ADVICE_EXPIRES_S
        ]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._channel.close()
