"""How an operator is told what a vehicle does."""

from typing import NamedTuple


class Words(NamedTuple):
    run: str
    go: str
    goes: str
    going: str
    gone: str
    ends: str  # the gentle way
    ending: str
    ended: str

    @property
    def by_operator(self) -> str:
        return f"the operator {self.ended} it"


FLYING = Words("flight", "fly", "flies", "flying", "flown", "lands", "landing", "landed")
DRIVING = Words("drive", "drive", "drives", "driving", "driven", "halts", "halting", "halted")
WORDS = {"quadrotor": FLYING, "rover": DRIVING}
