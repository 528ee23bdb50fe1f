"""The first page: what can be connected."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from ...models.core.errors import InputError
from ...models.core.words import counted
from ..api.arguments import Json
from ..api.scanning import USUAL_LAB_FILE, emulated_vehicles, lab_vehicles
from .chrome import state_of
from .dialogs import Field, Form
from .page import Page
from .rows import Rows
from .text import BAD, MUTED, Readout, fitted, joined, plain

WELCOME = (
    "There is no lab file here, so these are emulated vehicles. They speak the real protocols, and nothing "
    "can break. Enter connects one, a asks to arm it, and y flies it."
)


class VehiclesPage(Page):
    TITLE, FOCUS = "Vehicles", "Rows"
    BINDINGS: ClassVar = [
        Binding("enter", "connect", "Connect", tooltip="Connect this vehicle, or go to it"),
        Binding("s", "scan", "Scan", tooltip="Scan for radios and serial ports"),
        Binding("u", "type_link", "Other link", tooltip="Connect a link that is not listed"),
        Binding(
            "w", "write_files", "Add to lab", tooltip="Write a vehicle file and a lab entry for this link"
        ),
        Binding("d", "disconnect", "Disconnect", tooltip="Land this vehicle if need be, and disconnect it"),
    ]

    def compose(self) -> ComposeResult:
        self._found: list[Json] = []
        self._rows = Rows(self._line, "Vehicles")
        self._about = Readout(classes="about")
        yield self._about
        yield self._rows

    def opened(self) -> None:
        try:
            own = lab_vehicles(self.day.lab)
            self._about.show(
                "Enter connects a vehicle. Several can be connected at once." if own else WELCOME
            )
        except InputError as error:
            own = []
            self._about.show(plain(f"✗ {error}", BAD))
        typed = [{"name": desk.name, "link": desk.name, "about": ""} for desk in self.day.desks]
        found = [each for each in self._found if all(each["link"] != listed["link"] for listed in own)]
        listed: dict[str, Json] = {}
        for each in [*own, *found, *emulated_vehicles(), *typed]:
            listed.setdefault(each["name"], each)
        self._rows.fill(list(listed.values()))

    def tick(self) -> None:
        if self.day.desks or self._rows.has_focus:
            self._rows.refresh()

    def _line(self, vehicle: Json, width: int) -> Content:
        desk = self.day.desk_for(vehicle["name"])
        name_width = min(max(len(each["name"]) for each in self._rows.items), width // 2) + 2
        return joined(
            fitted(vehicle["name"], name_width, "bold"),
            fitted(vehicle["about"], max(min(width - name_width - 20, 60), 1), MUTED),
            joined(" ", state_of(desk)) if desk else "",
        )

    def _connect(self, name: str) -> None:
        self.day.connect(name)
        self.station.show_page("preflight")

    def action_connect(self) -> None:
        if vehicle := self._rows.current:
            self._connect(vehicle["name"])

    def action_type_link(self) -> None:
        about = "Such as radio://0/80/2M/E7E7E7E7E7, serial:/dev/ttyACM0 or udpin:127.0.0.1:14550."
        self.app.push_screen(
            Form("Connect", about, [Field("link", "Link")], lambda to: self._connect(to["link"]))
        )

    def action_disconnect(self) -> None:
        if (vehicle := self._rows.current) and (desk := self.day.desk_for(vehicle["name"])):
            desk.close("the operator disconnected it")

    def action_scan(self) -> None:
        def found(links: list[Json]) -> None:
            self._found = links
            self.opened()
            self.station.say(f"The scan found {counted(len(links), 'link')}.")

        if self.day.flying:
            self.station.say("A scan transmits on every channel. Land first.", problem=True)
        else:
            self.station.start("Scanning", "scan", found, quick=True)

    def action_write_files(self) -> None:
        def written(told: Json) -> None:
            self.opened()
            fill_in = "" if told["complete"] else " Give its mass and arm length under Calibrate, geometry."
            self.station.say(f"Wrote {told['vehicle']} and {told['lab']}.{fill_in}")

        def submit(typed: Mapping[str, str]) -> None:
            lab = Path(self.day.lab or USUAL_LAB_FILE)
            given: Json = {
                "link": link,
                "name": typed["name"] or None,
                "folder": str(lab.parent),
                "lab_name": lab.name,
            }
            self.station.start("Asking the autopilot", "init", written, quick=True, **given)

        if vehicle := self._rows.current:
            if self.day.desk_for(vehicle["name"]):
                raise InputError("Its link is in use. Disconnect it first, with d.")
            link, about = vehicle["link"], "It gets a vehicle file, and an entry in the lab file."
            self.app.push_screen(Form(f"Add {link}", about, [Field("name", "Name", hint="my-px4")], submit))
