"""The messages of a tlog: each is the ground station's time, then one MAVLink frame.

pymavlink gives the messages' layouts and checksums.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .records import Table, as_table, numbers_at, rows_at, scan

STAMP_BYTES = 8  # Unix microseconds, big-endian
MARKER_V2 = 0xFD  # version 1's is the next, 0xFE
HEADER_V1, HEADER_V2, CHECKSUM_BYTES, SIGNATURE_BYTES = 6, 10, 2, 13
LONGEST_FRAME = HEADER_V2 + 255 + CHECKSUM_BYTES + SIGNATURE_BYTES
LONGEST_SESSION_US = 7 * 86_400 * 10**6
ARRIVAL, SYSTEM, COMPONENT = "arrival_s", "system", "component"
# pymavlink leaves out messages that the standard still calls work in progress.
ESC_STATUS = (
    291,
    10,
    np.dtype([("time_usec", "<u8"), ("rpm", "<i4", 4), ("power", "<f4", 8), ("index", "u1")]),
)


@dataclass(frozen=True)
class TlogFile:
    messages: dict[str, Table]
    damaged_at: list[int]
    cut_short: bool


def is_tlog(head: bytes) -> bool:
    """It has no mark of its own: look for a frame that is followed by one of nearly the same time."""
    for found in re.finditer(rb"(?=\0[\0-\x0f].{6}[\xfd\xfe]..)", head, re.DOTALL):
        start = found.start()
        marker, size, flags = head[start + STAMP_BYTES : start + STAMP_BYTES + 3]
        header = HEADER_V2 + SIGNATURE_BYTES * (flags & 1) if marker == MARKER_V2 else HEADER_V1
        after = head[start + STAMP_BYTES + header + size + CHECKSUM_BYTES :]
        if any(after[:8]) and after[:4] == head[start : start + 4] and after[8:9] in (b"\xfd", b"\xfe"):
            return True
    return False


def parse_tlog(content: bytes, wanted: Collection[str]) -> TlogFile:
    from pymavlink.dialects.v20 import ardupilotmega as mavlink

    data = np.frombuffer(content + bytes(LONGEST_FRAME), np.uint8)
    # A time begins with a zero and then a byte under 16, until the year 2112.
    starts = scan(
        data, STAMP_BYTES + 1, lambda *at: (at[0] == 0) & (at[1] < 16) & (at[-1] - np.uint8(MARKER_V2) < 2)
    )
    stamps_us = numbers_at(data, starts, ">u8")
    frames = starts + STAMP_BYTES
    is_v2, sizes = data[frames] == MARKER_V2, data[frames + 1].astype(np.int64)
    payloads = frames + np.where(is_v2, HEADER_V2, HEADER_V1)
    ends = payloads + sizes + CHECKSUM_BYTES + SIGNATURE_BYTES * (is_v2 & (data[frames + 2] & 1 > 0))
    ids = np.where(is_v2, numbers_at(data, frames + 7, "<u4") & 0xFFFFFF, data[frames + 5])
    senders = frames + np.where(is_v2, 5, 3)
    # Chance bytes neither follow a frame nor lead to one, or else are far from the session in time.
    is_linked = np.isin(ends, starts) | (ends == len(content))
    usual_us = np.median(stamps_us[is_linked]) if is_linked.any() else 0
    is_frame = (np.abs(stamps_us - usual_us) < LONGEST_SESSION_US) | is_linked & np.isin(starts, ends)
    is_frame &= ends <= len(content)

    messages, failed = {}, []
    known = {kind.msgname: kind for kind in mavlink.mavlink_map.values()}
    for name in wanted:
        number, extra, layout = ESC_STATUS if name == "ESC_STATUS" else _described(known[name])
        rows = np.flatnonzero(is_frame & (ids == number))
        stops, seed = payloads[rows] + sizes[rows], bytes([extra])
        sums = [
            mavlink.x25crc(content[start + 1 : stop] + seed).crc
            for start, stop in zip(frames[rows].tolist(), stops.tolist(), strict=True)
        ]
        is_intact = numbers_at(data, stops, "<u2") == sums
        failed += starts[rows[~is_intact]].tolist()
        if len(rows := rows[is_intact]):
            payload = rows_at(data, payloads[rows], layout.itemsize)
            payload[np.arange(layout.itemsize) >= sizes[rows, None]] = 0  # trailing zeros are not sent
            messages[name] = as_table(payload, layout, starts[rows]) | {
                ARRIVAL: stamps_us[rows] / 1e6,
                SYSTEM: data[senders[rows]],
                COMPONENT: data[senders[rows] + 1],
            }
    reached = np.maximum.accumulate(np.append(0, ends[is_frame]))
    damaged_at = reached[:-1][starts[is_frame] > reached[:-1]].tolist()
    return TlogFile(messages, sorted(damaged_at + failed), bool(reached[-1] < len(content)))


def _described(kind: type) -> tuple[int, int, np.dtype]:
    codes = re.findall(r"(\d*)([a-zA-Z])", kind.unpacker.format)
    fields = [
        (name, f"S{count}") if code == "s" else (name, f"<{code}", (int(count),) if count else ())
        for name, (count, code) in zip(kind.ordered_fieldnames, codes, strict=True)
    ]
    return kind.id, kind.crc_extra, np.dtype(fields)
