"""What the targets of fuzz.py share: how an input is cut into packets, and the rigs that they start from."""

import json
import shutil
from pathlib import Path

import hil_protocols
from bench import SHORT_TRIAL, Bench
from drive_bench import DriveBench, rover_trial
from mirrorrig.rig.links.mavlink_messages import mavlink

BETWEEN = b"\n~\n"  # two packets of one input
MOST_PACKETS = 8
EVENTS = [
    {"kind": "packet_loss", "fraction": 0.2, "duration_s": 0.1},
    {"kind": "delay", "delay_s": 0.02},
    {"kind": "battery_sag", "fraction": 0.2},
    {"kind": "weak_rotor", "rotor": "rear left", "fraction": 0.2},
    {"kind": "payload", "mass_kg": 0.01, "offset_m": [0.01, 0, 0]},
    {"kind": "wind", "velocity_m_s": [1, 0, 0]},
    {"kind": "push", "force_n": [0.01, 0, 0]},
    {"kind": "note", "text": "hello", "at_s": 0.1},
    *({"kind": kind, "fraction": 0.5} for kind in ("wheel_slip", "line_noise")),
    *({"kind": kind} for kind in ("cut_link", "freeze_mocap", "reset_board", "outage")),
]
ROOM_REQUESTS = [{key: True} for key in ("calm", "watch", "stand", "truth")] + [{"event": e} for e in EVENTS]


def packets(data: bytes) -> list[bytes]:
    return data.split(BETWEEN)[:MOST_PACKETS]


def json_lines(*messages: object) -> bytes:
    return b"".join(json.dumps(each, default=float).encode() + b"\n" for each in messages)


def sealed(frame: bytes) -> bytes:
    """A MAVLink 2 frame with its length and checksum put right, unless its sequence number is 255."""
    kind = mavlink.mavlink_map.get(int.from_bytes(frame[7:10], "little"))
    if frame[:1] != b"\xfd" or not 12 < len(frame) < 268 or kind is None or frame[4] == 255:
        return frame
    checked = bytes([len(frame) - 12]) + frame[2:-2]
    return b"\xfd" + checked + hil_protocols.checksum(checked + bytes([kind.crc_extra]))


def one_of_each(datagrams: list[bytes]) -> list[bytes]:
    def kind(datagram: bytes) -> bytes:
        return datagram[7:10] + datagram[38:40] * (datagram[7] == 76) if datagram[0] == 0xFD else datagram[:2]

    return list({kind(each): each for each in datagrams if each}.values())


def bench_for(kind: str) -> Bench:
    shutil.rmtree("runs.zarr", ignore_errors=True)
    return (DriveBench if "rover" in kind else Bench)(kind, Path("runs.zarr").absolute())


def trial_for(kind: str) -> dict:
    return rover_trial() if "rover" in kind else SHORT_TRIAL


class Parser:
    """`renew` is called before each `inputs_a_life` inputs, which may build on each other."""

    inputs_a_life = 20

    def renew(self) -> None:
        pass
