"""A sweep on the thrust stand, run on a thread of its own for a ground station."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from ....models.core.errors import InputError
from ..arguments import Json
from ..operators import Controls, Operator
from ..stand import calibrate_stand
from .station import Target


class StandSession(Operator):
    """Its methods return at once and are safe from any thread. It ends with a `result` or a `problem`."""

    def __init__(self, link: str, attended: Callable[[], bool], **options: Any) -> None:
        self.target = Target.resolve(link, options.get("lab"), options.get("vehicle"))
        self.question: str | None = None  # set while it waits for `answer`
        self.progress: Json | None = None
        self.notice = self.problem = ""
        self.result: Json | None = None
        self._answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._controls: Controls | None = None
        self._called_off = False
        self._thread = threading.Thread(target=self._run, args=(link, attended, options), daemon=True)
        self._thread.start()

    def _run(self, link: str, attended: Callable[[], bool], options: Json) -> None:
        try:
            self.result = calibrate_stand(link, operator=self, attended=attended, **options)
        except Exception as error:  # by now the motors have been stopped
            self.problem = str(error) if isinstance(error, InputError) else f"the sweep failed: {error!r}"

    @property
    def turning(self) -> bool:
        return self._controls is not None

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def answer(self, agreed: bool) -> None:
        if self.question is None:
            raise InputError("not started: the sweep was called off.")
        self.question = None
        self._answers.put(agreed)

    def stop(self) -> None:
        self._called_off = True
        self._answers.put(False)
        if controls := self._controls:
            controls.send("stop")

    def join(self) -> None:
        self._thread.join()

    def confirms_arming(self, question: str) -> bool:
        self.question = question
        agreed, self.question = self._answers.get(), None
        return agreed and not self._called_off

    def take_controls(self, controls: Controls) -> Callable[[], None]:
        self._controls = controls
        if self._called_off:  # between the answer and now
            self._controls = None
            raise InputError("not started: the sweep was called off.")
        return lambda: setattr(self, "_controls", None)

    def tell(self, message: Json) -> None:
        if message["type"] == "progress":
            self.progress = message
        elif message["type"] == "notice":
            self.notice = message["text"]
