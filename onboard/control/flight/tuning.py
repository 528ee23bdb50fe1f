"""The online tuner's half in the control loop: the governor, and the record of what it did and why."""

from collections import defaultdict

import numpy as np

from ....models.ensemble.tuning.governor import MEASURES, Governor, tracking_errors
from ....models.ensemble.tuning.tuner import TRUSTED, Advice, Verdict
from ....models.quadrotor.settings import OuterGains
from ....rig.links.link import PositionSetpoint, RateSetpoint, Sample
from ....rig.trials.trial import Gains
from ...advisor.client import Advisor
from ...channel import Message
from ..logbook import Logbook
from ..senses import Senses

GOVERN_EVERY_S = 0.02
SHOW_EVERY_TICKS = 10
LONGEST_STEP_S = 0.05  # after a stall the gains carry on from where they were, without a jump


class Tuning:
    """`state` is waiting, tuning, holding or fallen back; `word` says why."""

    def __init__(self, run: str, first: OuterGains, logbook: Logbook, advisor: Advisor | None) -> None:
        self.state, self.word = "waiting", "no advice has come yet"
        self._run, self._governor, self._logbook = run, Governor(first), logbook
        self._recorded: tuple[str, str] | None = None
        self._governed_s = -np.inf
        self._updates = 0
        self._advisor = advisor
        self._unsent: Message = defaultdict(list)

    @property
    def gains(self) -> OuterGains:
        return OuterGains.from_matrix(self._governor.gains)

    def hear(self, message: Message) -> None:
        if message["run"] != self._run or self.state == "fallen back":
            return
        if "refusal" in message:
            self.state, self.word = "holding", message["refusal"]
            self._governor.hold()
            return
        verdict, gains, expected = Verdict[message["verdict"]], message["gains"], message["expected"]
        self._governor.take(Advice([verdict], np.array([gains]), np.array([expected])), message["time_s"])
        self.state, self.word = "tuning" if verdict in TRUSTED else "holding", str(verdict)
        self._updates += 1
        row = [*gains, *expected, list(Verdict).index(verdict), message["cpu_s"]]
        self._logbook.add("tuner", message["time_s"], row)

    def tick(
        self,
        now_s: float,
        senses: Senses,
        samples: list[Sample],
        wanted: PositionSetpoint,
        sent: RateSetpoint,
    ) -> OuterGains | None:
        """During the trial, after a command has gone out. Returns the gains, if they are due."""
        self._show_loop(now_s, samples, sent, senses.view.state_age_s)
        if now_s - self._governed_s < 0.75 * GOVERN_EVERY_S:
            return None
        self._govern(now_s, senses, wanted, sent)
        return self.gains

    def _show_loop(self, now_s: float, samples: list[Sample], sent: RateSetpoint, age_s: float) -> None:
        unsent = self._unsent
        unsent["setpoints"].append((now_s, *sent.rates_rad_s))
        unsent["state_age_s"].append(age_s)
        for name, stream, size in (("gyro", "imu", 3), ("motors", "motors", 4)):
            unsent[name] += [(each.time_s, *each.values[:size]) for each in samples if each.stream == stream]
        if self._advisor and len(unsent["setpoints"]) >= SHOW_EVERY_TICKS:
            self._advisor.show_loop(unsent)
            self._unsent = defaultdict(list)

    def _govern(self, now_s: float, senses: Senses, wanted: PositionSetpoint, sent: RateSetpoint) -> None:
        governor, view, imu = self._governor, senses.view, senses.newest.get("imu")
        errors = tracking_errors(
            np.subtract([view.position], wanted.position),
            np.array([view.attitude]),
            wanted.heading_rad,
            np.subtract([sent.rates_rad_s], imu.values[:3] if imu else np.nan),
        )
        governor.step(now_s, min(now_s - self._governed_s, LONGEST_STEP_S), errors)
        self._governed_s = now_s
        if governor.fallen_back[0]:
            worse = " and ".join(np.compress(governor.worsened[0], MEASURES))
            self.state, self.word = "fallen back", f"the real {worse} grew, so the first gains are restored"
        elif self.state == "tuning" and not governor.advised(now_s)[0]:
            self.state, self.word = "holding", "the advice has expired"
        self._logbook.add("gains", now_s, governor.gains[0].tolist())
        news = (self.state, "" if self.state == "tuning" else self.word)
        if news != self._recorded:
            self._recorded = news
            self._logbook.event(now_s, "tuning", state=self.state, text=self.word)

    def as_json(self) -> Message:
        gains = Gains.of(self.gains).model_dump()
        return {"gains": gains, "state": self.state, "word": self.word, "updates": self._updates}
