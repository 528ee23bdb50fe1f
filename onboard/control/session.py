"""The control process: it holds one link, and flies what the ground station asks for."""

import dataclasses
import math
import traceback
from collections.abc import Callable
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from ...models.core.clock import Clock
from ...models.core.errors import InputError
from ...models.core.toml_files import describe_invalid
from ...rig.links.link import Link
from ...rig.links.schemes import link_for
from ...rig.links.stop_order import StopOrder
from ...rig.safety.checks import describe_failing
from ...rig.safety.supervisor import State
from ..channel import OTHER_RELEASE, PROTOCOL_VERSION, Message
from ..guard import Guarding
from .plan import Orders
from .platform import Connection, Host, Platform, platform_for
from .sortie import Sortie
from .telemetry import telemetry

TICK_S = 0.01
TELEMETRY_EVERY_TICKS = 10
MOST_FAILED_TICKS = 10
LAST_RESORT_TICKS = 200


class Ground(Protocol):
    ended: bool

    def send(self, kind: str, droppable: bool = False, **fields: Any) -> None: ...

    def receive(self) -> list[Message]: ...


class _Request(BaseModel):
    attributes: dict = {}
    names: list[str] = []


class Session:
    """Runs until the ground station has gone and no motor is ours to mind."""

    def __init__(
        self,
        ground: Ground,
        clock: Clock,
        make_link: Callable[..., Link] = link_for,
        start_guard: Callable[[StopOrder], Guarding] | None = None,
    ) -> None:
        self.sortie: Sortie | None = None
        self._ground, self._clock, self._make_link = ground, clock, make_link
        self._connected: Platform | None = None
        self._host = Host(clock, ground.send, start_guard)
        self._signalled: list[Message] = []
        self._heard_s = -math.inf
        self._leaving = False
        self._ticks = self._failed_ticks = 0
        self._worst_lateness_s = 0.0  # since the last telemetry

    def interrupt(self, kind: str, reason: str) -> None:
        """For signal handlers: "land" or "stop", and then leave."""
        self._signalled.append({"version": PROTOCOL_VERSION, "type": kind, "reason": reason})
        self._leaving = True

    def run(self) -> None:
        due_s = self._clock.now_s()
        try:
            while self.tick(self._clock.now_s() - due_s):
                # After a stall it carries on from now, and does not hurry to catch up.
                due_s = max(due_s + TICK_S, self._clock.now_s() - TICK_S / 2)
                self._clock.sleep(due_s - self._clock.now_s())
        finally:
            self.close()

    def tick(self, lateness_s: float = 0.0) -> bool:
        """Returns whether there is more to do."""
        ended = self._ground.ended
        heard = self._ground.receive()
        if heard:
            self._heard_s = self._clock.now_s()
        while self._signalled:
            heard.append(self._signalled.pop(0))
        if ended and not self._leaving:
            self._leaving = True
            heard.append(
                {"version": PROTOCOL_VERSION, "type": "land", "reason": "the ground station went away"}
            )
        for message in heard:
            self._handle(message)
        if self._connected is not None:
            self._connected.senses.view.ground_age_s = self._clock.now_s() - self._heard_s
            self._fly(self._connected, lateness_s)
        return self.sortie is not None or not self._leaving

    def close(self) -> None:
        if self._connected:
            self._connected.close()
        self._connected = None

    def _fly(self, connected: Platform, lateness_s: float) -> None:
        sortie = self.sortie
        if sortie is None:
            connected.rest()
        else:
            try:
                sortie.tick(lateness_s)
                self._failed_ticks = 0
            except Exception as error:
                self._recover(sortie, connected.link, error)
            if sortie.supervisor.state is State.DONE:
                self.sortie = None
                self._ground.send("finished", **sortie.finish())
        self._ticks += 1
        self._worst_lateness_s = max(self._worst_lateness_s, lateness_s)
        if self._ticks % TELEMETRY_EVERY_TICKS == 0:
            self._guarded(lambda: self._send_telemetry(connected))

    def _send_telemetry(self, connected: Platform) -> None:
        told = telemetry(connected, self.sortie, self._clock.now_s())
        self._ground.send("telemetry", droppable=True, lateness_s=self._worst_lateness_s, **told)
        self._worst_lateness_s = 0.0

    def _recover(self, sortie: Sortie, link: Link, error: Exception) -> None:
        """An exception lands. If the loop cannot, the autopilot lands on our silence, or else is stopped."""
        self._failed_ticks += 1
        sortie.survive(error)
        if self._failed_ticks >= MOST_FAILED_TICKS:
            if not link.abilities.lands_itself and sortie.supervisor.state is not State.IDLE:
                for _ in range(LAST_RESORT_TICKS):
                    link.stop()
                    self._clock.sleep(TICK_S)
            raise error

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            work()
        except InputError as error:
            self._ground.send("error", message=str(error))
        except ValidationError as error:
            self._ground.send("error", message=describe_invalid(error))
        except Exception as error:
            if self.sortie is None:
                traceback.print_exc()
                self._ground.send("error", message=f"the control process failed: {error!r}")
            else:
                self.sortie.survive(error)

    def _handle(self, message: Message) -> None:
        kind, sortie = message["type"], self.sortie
        if kind == "stop":  # in any version, and at any time
            self._stop(str(message.get("reason", "the operator stopped it")))
        elif message.get("version") != PROTOCOL_VERSION:
            self._ground.send("error", message=OTHER_RELEASE)
        elif kind == "land" and sortie:
            sortie.supervisor.land(str(message.get("reason", "the operator landed it")))
        elif kind == "confirm" and sortie:
            self._guarded(lambda: self._confirm(sortie, message))
        elif kind == "acknowledge" and sortie and sortie.happenings:
            sortie.happenings.acknowledge(self._clock.now_s())
        elif kind in ("note", "mark") and sortie and sortie.logbook:
            sortie.logbook.event(self._clock.now_s(), kind, text=str(message.get("text", "")))
        elif kind in ("connect", "set_parameters", "prepare"):  # these block, so never while motors may turn
            if sortie and sortie.supervisor.state is not State.IDLE:
                self._ground.send("error", message=f"cannot {kind} in flight.")
            else:
                self._guarded(lambda: getattr(self, f"_{kind}")(message))

    def _stop(self, reason: str) -> None:
        if self._connected is None:
            return
        self._guarded(self._connected.link.stop)  # at once; the supervisor then repeats it
        if self.sortie is None:
            self._prepare({"orders": {"run": "", "trial": {"control": "position"}}})
        assert self.sortie is not None
        self.sortie.supervisor.stop(reason)

    def _confirm(self, sortie: Sortie, message: Message) -> None:
        sortie.plan.orders.attributes.update(_Request.model_validate(message).attributes)
        if message.get("run") != sortie.plan.orders.run or self._leaving or not sortie.confirm():
            raise InputError(f"not armed. {describe_failing(sortie.checks())}".strip())
        fence = sortie.plan.fence(self._link_first().senses.view.position)
        self._ground.send("placed", **sortie.placement(), fence=fence.model_dump(mode="json"))

    def _connect(self, message: Message) -> None:
        self.close()
        self.sortie = None
        settings = Connection.model_validate(message.get("connection"))
        opened = link = self._make_link(settings.link, self._clock, **settings.link_options)
        try:
            link.open(with_mocap=settings.mocap is not None)
            opened = platform = platform_for(settings, link, self._host)
            platform.open()
        except BaseException:
            opened.close()
            raise
        self._connected = platform
        self._describe(link)

    def _describe(self, link: Link) -> None:
        described: Message = {
            "identity": dataclasses.asdict(link.identity),
            "abilities": dataclasses.asdict(link.abilities),
        }
        self._ground.send(
            "connected", **described, wrong_settings=[each._asdict() for each in link.wrong_settings()]
        )

    def _link_first(self) -> Platform:
        if self._connected is None:
            raise InputError("not connected. Send connect first.")
        return self._connected

    def _set_parameters(self, message: Message) -> None:
        """Only those that the operator was shown and agreed to."""
        link, agreed = self._link_first().link, _Request.model_validate(message).names
        for setting in link.wrong_settings():
            if setting.name in agreed:
                link.apply(setting)
        self._describe(link)

    def _prepare(self, message: Message) -> None:
        try:
            orders = Orders.model_validate(message.get("orders"))
        except UnicodeEncodeError:  # pydantic's answer to a key with half a surrogate pair
            raise InputError("orders: a key is no valid Unicode.") from None
        self.sortie = self._link_first().sortie(orders)
