"""Long work: its progress line, and cancelling it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from textual.message import Message

from ..api.common.background import Call, CancelledError
from .text import MUTED, Readout, bar, explained, fitted, joined, plain

if TYPE_CHECKING:
    from .frame import Frame

SPINNER = "◐◓◑◒"


@dataclass(eq=False)
class Job:
    title: str
    call: Call
    then: Callable[[Any], None]
    failed: Callable[[str], None]
    waits_its_turn: bool
    started: bool = False
    doing: str = ""
    fraction: float | None = None


class Jobs(Readout):
    """Heavy jobs run one at a time, which leaves a core to the control loops. Quick ones start at once."""

    class Ended(Message):
        def __init__(self, job: Job, report: Callable[[], None]) -> None:
            super().__init__()
            self.job, self.report = job, report

    def __init__(self) -> None:
        super().__init__()
        self.jobs: list[Job] = []
        self.dropped: list[Job] = []  # by closing
        self._ticks = 0

    def add(self, job: Job) -> None:
        self.jobs.append(job)
        self._start_due()

    @property
    def _shown(self) -> Job:
        return [job for job in self.jobs if job.started][-1]

    def cancel(self) -> None:
        if self.jobs:
            self._shown.call.cancel()

    def cancel_all(self) -> None:
        self.dropped, self.jobs = self.dropped + self.jobs, []
        for job in self.dropped:
            job.call.cancel()

    def _start_due(self) -> None:
        next_heavy = next((job for job in self.jobs if job.waits_its_turn), None)
        for job in self.jobs:
            if not job.started and (job is next_heavy or not job.waits_its_turn):
                job.started = True
                self.run_worker(partial(self._work, job), thread=True)

    def _work(self, job: Job) -> None:
        def progress(doing: str, fraction: float | None) -> None:
            job.doing, job.fraction = doing, fraction

        try:
            report = partial(job.then, job.call.result(progress))
        except CancelledError:
            report = partial(job.failed, f"{job.title}: cancelled.")
        except Exception as error:
            report = partial(job.failed, explained(error))
        self.post_message(self.Ended(job, report))

    def on_jobs_ended(self, ended: Ended) -> None:
        if ended.job in self.jobs:
            self.jobs.remove(ended.job)
            self._start_due()
            self.app.call_later(cast("Frame", self.app).attempt, ended.report)

    def update(self) -> None:
        self.display = bool(self.jobs)
        if self.jobs:
            job, others, self._ticks = self._shown, len(self.jobs) - 1, self._ticks + 1
            done = "" if job.fraction is None else f" {bar(job.fraction, 10)} {job.fraction:4.0%}"
            tail = joined(done, plain(f"  +{others} more" * bool(others) + "  x cancels", MUTED))
            doing = f"{SPINNER[self._ticks % 4]} {job.title}" + f": {job.doing}" * bool(job.doing)
            self.show(joined(fitted(doing, max(self.app.size.width - tail.cell_length - 2, 8)), tail))
