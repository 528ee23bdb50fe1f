from types import SimpleNamespace

import pytest
import xarray

from mirrorrig.ground import api
from mirrorrig.models.core.signals import Recording


@pytest.fixture
def store(lab_folder, stored):
    for name, day, attributes in [
        ("a", 1, {"vehicle_id": "Bee", "trial": {"name": "hover", "notes": "New props"}}),
        ("b", 2, {"vehicle_id": "wasp", "status": "aborted", "reasons": ["a pilot took over"]}),
        ("c", 3, {"vehicle_id": "bee", "emulated": True}),
    ]:
        stored("runs.zarr", name, Recording({}), created=f"2027-01-0{day}T23:59:00+00:00", **attributes)
    return lab_folder / "runs.zarr"


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("", "abc"),
        ("VEHICLE:bee", "ac"),
        ("bee -emulated", "a"),
        ("real", "ab"),
        ("props new trial:hov", "a"),
        ("pilot status:ab", "b"),
        ("since:2027-01-02", "bc"),
        ("since:2027/01/02 until:20270102", "b"),
        ("[x", ""),
    ],
)
def test_searching(store, search, found):
    assert "".join(run["id"] for run in api.runs(search)) == found


def test_an_ambiguous_day_is_refused(store):
    with pytest.raises(api.InputError, match="Write it as since:2027-01-31"):
        api.runs("since:01/02/2027")


def test_remarks_add_up_and_are_found(store):
    api.note("b", "Hit the [net]")
    assert api.note("b", "again")["remarks"] == ["Hit the [net]", "again"]
    assert [run["id"] for run in api.runs("[NET]")] == ["b"]
    attributes = xarray.open_datatree(store, engine="zarr", consolidated=False)["b"].attrs
    assert (attributes["remarks"][1], attributes["status"]) == ("again", "aborted")


def test_a_scan_lists_radios_and_usb_ports_only(monkeypatch, capsys):
    from serial.tools.list_ports_common import ListPortInfo

    usb, built_in = ListPortInfo("/dev/ttyACM0", True), ListPortInfo("/dev/ttyS0", True)
    usb.vid = 0x26AC
    radio = SimpleNamespace(scan_interface=lambda _: print("noise") or [["radio://0/80/2M", ""]])
    monkeypatch.setattr("cflib.crtp.radiodriver.RadioDriver", lambda: radio)
    monkeypatch.setattr("cflib.crtp.usbdriver.UsbDriver.scan_interface", lambda *_: [])
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [built_in, usb])
    assert [each["link"] for each in api.scan()] == ["radio://0/80/2M", "serial:/dev/ttyACM0"]
    assert capsys.readouterr().out == ""
