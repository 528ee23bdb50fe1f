"""One sweep, from its first reading at rest until the vehicle says that its motors are off."""

import math
from collections.abc import Callable, Sequence

from ...logs.store import Recorder
from ...rig.links.link import Link
from ...rig.trials.stand_trial import Step
from .watch import StandWatch

SEEN_OFF_S = 0.1  # a command may still be on its way
EMERGENCY_AFTER_S = 1.0
GIVE_UP_AFTER_S = 5.0


class Sweep:
    """No state leads back: once it is stopping, it gives no more commands.

    Each step that was held to its end is recorded as a `point` event, so a killed process keeps them too.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        link: Link,
        watch: StandWatch,
        recorder: Recorder,
        start_s: float,
        tell: Callable[..., None],
    ) -> None:
        self.reasons: list[str] = []
        self.stop_confirmed: bool | None = None  # None until it has ended
        self._steps, self._link, self._watch, self._recorder, self._tell = steps, link, watch, recorder, tell
        self._start_s = self._step_from_s = start_s
        self._done = 0
        self._stopping_s: float | None = None
        self._seen_on_s = math.inf

    @property
    def commands(self) -> Sequence[float]:
        return self._steps[self._done].commands if self._stopping_s is None else (0.0,) * 4

    def stop(self, now_s: float, *reasons: str) -> None:
        if self._stopping_s is None:
            self._stopping_s = self._seen_on_s = now_s
            self.reasons += reasons
            self._link.motor_test.release()
            self._recorder.event(now_s - self._start_s, "state", state="stopping", reasons=self.reasons)

    def tick(self, now_s: float, faults: Sequence[str]) -> None:
        if faults:
            self.stop(now_s, *faults)
        if self._stopping_s is None and now_s - self._step_from_s >= self._steps[self._done].hold_s:
            self._end_step(now_s)
        if self._stopping_s is not None:
            self._see_to_stop(now_s, self._stopping_s)
        elif any(self.commands):
            self._link.motor_test.drive(self.commands)
        else:
            self._link.motor_test.release()

    def _end_step(self, now_s: float) -> None:
        step, at_s = self._steps[self._done], now_s - self._start_s
        if not self._done:
            self._watch.start(now_s)
        if not self._watch.feels(step.commands):
            self.stop(now_s, "the load cell does not feel the rotors; check the mounting and the propellers")
            return
        self._recorder.event(at_s, "point", commands=step.commands, from_s=at_s - step.measured_s)
        self._done, self._step_from_s = self._done + 1, now_s
        self._tell(
            "progress",
            step=self._done,
            steps=len(self._steps),
            commands=step.commands,
            thrust_n=self._watch.thrust_n,
        )
        if self._done == len(self._steps):
            self.stop(now_s)

    def _see_to_stop(self, now_s: float, since_s: float) -> None:
        link, outputs = self._link, self._watch.outputs
        released = link.motor_test.release()
        if not (released and link.status.motors_stopped and outputs and not any(outputs.values[:4])):
            self._seen_on_s = now_s
        elif outputs.time_s - self._seen_on_s >= SEEN_OFF_S:
            self.stop_confirmed = True
            return
        if now_s - since_s > EMERGENCY_AFTER_S:  # someone may have armed it meanwhile
            link.stop()
        if now_s - since_s > GIVE_UP_AFTER_S:
            self.stop_confirmed = False
            self.reasons.append("the vehicle never confirmed that its motors stopped")
