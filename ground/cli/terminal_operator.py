"""An operator at a terminal: questions and news on standard error, answers on standard input."""

import contextlib
import math
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from ..api.arguments import Json
from ..api.operators import Controls, Operator
from .output import printable, showing_progress

STOP_WORDS = ("s", "stop")
LAND_WORDS = ("l", "land")


class TerminalOperator(Operator):
    INTERRUPTING = "Ctrl-C {ends}, and a second Ctrl-C stops the motors."

    def __init__(self) -> None:
        self._interactive = sys.stdin is not None and sys.stdin.isatty()
        self._answers: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._controls: Controls | None = None
        self._listening = self._line_open = False
        self._shown = ""

    def agrees_to_set(self, settings: Sequence[Json]) -> bool:
        if not self._interactive:
            return False
        self._say(f"These firmware parameters must change before it can {self.words.go}:")
        for each in settings:
            self._say(f"  {each['name']}: {each['actual']:g} → {each['needed']:g}. {each['why']}")
        return self._ask("Set them now? [y/N] ") in ("y", "yes")

    def confirms_arming(self, question: str) -> bool:
        return (
            self._interactive
            and self._ask(f"All checks pass. {question} Stand clear, and type arm: ") == "arm"
        )

    def take_controls(self, controls: Controls) -> Callable[[], None]:
        presses = []

        def on_interrupt(*_: object) -> None:
            presses.append(True)
            self._end(controls, at_once=len(presses) > 1)

        self._controls, self._shown = controls, ""
        before = signal.signal(signal.SIGINT, on_interrupt)
        self._listen()
        interrupting = self.INTERRUPTING.format(ends=self.words.ends)
        self._say(interrupting + " Type a note and press Enter to record it." * self._interactive)

        def release() -> None:
            self._controls = None
            signal.signal(signal.SIGINT, before)

        return release

    def _end(self, controls: Controls, at_once: bool) -> None:
        if at_once:
            controls.send("stop")
        else:
            controls.send("land", reason=self.words.by_operator)

    @contextlib.contextmanager
    def waiting(self, doing: str) -> Iterator[None]:
        self._line_open = False
        with showing_progress() as progress:
            progress(doing, None)
            yield

    def tell(self, message: Json) -> None:
        match message["type"]:
            case "notice":
                self._say(message["text"])
            case "alarm":
                self._say(f"\a!!! ALARM: {message['cause']}.")
            case "prompt":
                self._say(f"\a>>> {message['text']}, then press Enter.")
            case "finished":
                self._say(
                    f"{self.words.run.capitalize()} {message['status']}"
                    + "".join(f"; {reason}" for reason in message["reasons"])
                    + "."
                )
            case "telemetry" if message["state"] != "idle":
                self._show(message)

    def _show(self, telemetry: Json) -> None:
        state = telemetry["state"].capitalize() + "".join(f"; {reason}" for reason in telemetry["reasons"])
        if state != self._shown:
            self._shown = state
            self._say(state)
        if sys.stderr.isatty():
            drive, battery = telemetry.get("drive"), telemetry["battery_fraction"]
            parts = [f"speed {drive[0]:.2f} m/s" if drive else f"height {telemetry['position'][2]:.2f} m"]
            parts += [f"battery {battery:.0%}"] * math.isfinite(battery)
            if telemetry["wanted"]:
                parts.append(f"error {math.dist(telemetry['wanted'], telemetry['position']):.2f} m")
            if telemetry["advice"]:
                parts.append(
                    f"motor lag {1000 * telemetry['advice']['intervals']['motor_time_constant'][1]:.0f} ms"
                )
            line = (
                "  ".join(parts)
                if telemetry["state_age_s"] < 0.3
                else f"STALE for {telemetry['state_age_s']:.1f} s"
            )
            # Saved and restored cursor: what the operator is typing stays where it is.
            print(
                f"\x1b7\x1b[A\r\x1b[K  {line}\x1b8" if self._line_open else f"  {line}\n",
                end="",
                file=sys.stderr,
                flush=True,
            )
            self._line_open = True

    def _say(self, text: str) -> None:
        self._line_open = False
        print("\a" * text.startswith("\a") + printable(text.lstrip("\a")), file=sys.stderr, flush=True)

    def _ask(self, question: str) -> str:
        self._listen()
        while not self._answers.empty():  # what was typed earlier answers nothing
            self._answers.get()
        print(printable(question), end="", file=sys.stderr, flush=True)
        return self._answers.get().lower() if self._interactive else ""

    def _listen(self) -> None:
        if self._interactive and not self._listening:
            self._listening = True
            threading.Thread(target=self._read_lines, daemon=True).start()

    def _read_lines(self) -> None:
        # Unbuffered, since a thread that holds stdin's buffer at exit aborts the interpreter.
        for typed in open(sys.stdin.fileno(), "rb", buffering=0, closefd=False):  # noqa: SIM115
            line, controls = typed.decode(errors="replace").strip(), self._controls
            self._line_open = False
            if controls is None:
                self._answers.put(line)
            elif line.lower() in STOP_WORDS + LAND_WORDS:
                self._end(controls, at_once=line.lower() in STOP_WORDS)
            else:
                controls.send("note", text=line) if line else controls.send("acknowledge")
        self._interactive = False
        self._answers.put("")
