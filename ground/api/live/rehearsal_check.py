"""The rehearsal, as one of the checks before a flight."""

import math
import threading
from collections.abc import Callable

from ....logs.store import Store
from ....models.core.errors import InputError
from ..arguments import Json
from ..common.background import Call, CancelledError
from .rehearsal_store import keep_rehearsal

MOVED_M, TURNED_RAD = 0.1, 0.3  # past these it is rehearsed again
OVERRULE = "To fly all the same, give --despite-rehearsal, or press o in the ground station."


class RehearsalCheck:
    """A no-go fails it, but only warns of the hover that must come first if there is no flight to go on."""

    def __init__(self, arguments: Json, overruled: bool = False) -> None:
        self.arguments, self.overruled = arguments, overruled
        self.told: Json | None = None
        self.problem = ""
        self._call: Call | None = None

    def run_here(self) -> None:
        from ..rehearsing import rehearse

        self._run(lambda: rehearse(**self.arguments))

    def run_beside(self) -> None:
        """In a process of its own. Returns at once."""
        self._call = Call("rehearse", self.arguments)
        threading.Thread(target=self._run, args=(self._call.result,), daemon=True).start()

    def _run(self, work: Callable[[], Json]) -> None:
        try:
            self.told = work()
        except (InputError, OSError) as error:
            self.problem = str(error)
        except CancelledError:
            pass

    def cancel(self) -> None:
        if self._call:
            self._call.cancel()

    @property
    def pending(self) -> bool:
        return self.told is None and not self.problem

    def holds_at(self, telemetry: Json) -> bool:
        turned_rad = math.remainder(telemetry["heading_rad"] - self.arguments["heading_rad"], math.tau)
        moved_m = math.dist(telemetry["position"], self.arguments["take_off"])
        return moved_m <= MOVED_M and abs(turned_rad) <= TURNED_RAD

    @property
    def summary(self) -> str:
        if (told := self.told) is None:
            return f"Not rehearsed: {self.problem}" if self.problem else "Rehearsing on its latest ensemble."
        error_cm = (f"{100 * told['position_rmse_m'][edge]:.1f}" for edge in ("median", "low", "high"))
        parts = ["Expect an RMSE of {} cm ({} to {}).".format(*error_cm), told["reason"], *told["notes"]]
        return " ".join(parts + [f"There is {told['basis']}."] * (told["source_run"] is None))

    def as_check(self) -> Json:
        told = self.told
        no_go = told is not None and not told["go"]
        refuses = told and no_go and (told["source_run"] or self.arguments["trial"]["control"] != "position")
        if not self.pending and (self.overruled or not refuses):
            says = (
                "NO-GO, overruled. " if self.overruled else "NO-GO, as advice only. "
            ) * no_go + self.summary
            return {"name": "rehearsal", "ok": True, "problem": "", "says": says, "warns": no_go or not told}
        problem = f"{told['reason']} {OVERRULE}" if told else self.summary
        return {"name": "rehearsal", "ok": False, "problem": problem, "pending": self.pending}

    def keep(self, store: Store) -> Json:
        """Store the prediction, now that it is to be flown. Returns what the flight's run says of it."""
        if self.told is None:
            return {}
        return {"rehearsed": {"run": keep_rehearsal(self.told, store), "go": self.told["go"]}}
