"""One flight of a trial, placed in the room. A platform adds its path, its controller and its checks."""

from abc import ABC, abstractmethod
from typing import Generic

from ...models.core.toml_files import Table
from ...rig.links.link import Link, Vector
from ...rig.safety.checks import Check, Condition, check
from ...rig.safety.fence import Fence
from ...rig.safety.view import ViewT
from ...rig.trials.trial import EMULATED_EVENTS, Trial


class Orders(Table):
    """What the ground station asks for, for one flight."""

    run: str
    trial: Trial
    hovered_before: bool = False
    confirmed_faults: tuple[str, ...] = ()
    attributes: dict = {}  # noqa: RUF012 - pydantic copies it. Stored with the run.


class Plan(ABC, Generic[ViewT]):
    def __init__(self, orders: Orders, link: Link, fence: Fence | None) -> None:
        self.orders, self.trial = orders, orders.trial
        self._link, self._lab_fence = link, fence

    def fence(self, take_off: Vector) -> Fence:
        return self._lab_fence or Fence().around(take_off)

    @abstractmethod
    def checks(self, view: ViewT) -> list[Check]: ...

    def _trial_check(self, view: ViewT, *own: Condition) -> Check:
        trial, link = self.trial, self._link
        unconfirmed = sorted(trial.faults - set(self.orders.confirmed_faults))
        emulated_only = sorted(trial.faults & EMULATED_EVENTS)
        refusal = trial.refusal(link.identity.platform)
        return check(
            "trial",
            (not refusal, refusal),
            *own,
            (
                link.identity.emulated or not unconfirmed,
                "it would inject faults into a real vehicle. Confirm each by name: "
                f"{' '.join(f'--inject {kind}' for kind in unconfirmed)}, or i in the ground station.",
            ),
            (
                link.identity.emulated or not emulated_only,
                f"only an emulator can bring on {' or '.join(emulated_only)}. Remove that event.",
            ),
            (
                view.mocap_age_s is not None or all(each.kind != "freeze_mocap" for each in trial.events),
                "it freezes motion capture, and this vehicle has none. "
                "Remove that event, or add [mocap] to the lab file.",
            ),
        )
