"""Calling the API in a process of its own, which can be cancelled and cannot slow a ground station."""

import os
import subprocess
import sys
import tempfile
import threading
from typing import IO, Any

from ....models.core.errors import InputError
from ....models.core.progress import Progress, quietly
from ....onboard.channel import Channel, standard_channel
from ....onboard.priority import give_way
from ..arguments import Json


def last_line(complaints: IO[bytes]) -> str:
    """Of a child process's standard error, which goes to a file so that it cannot write over a screen."""
    complaints.seek(0)
    return "".join(complaints.read().decode(errors="replace").strip().splitlines()[-1:])


class CancelledError(Exception):
    pass


class Call:
    """Arguments and the result are JSON values. The store and all files stay whole if it is cancelled."""

    def __init__(self, function: str, arguments: Json, niceness: int = 0) -> None:
        self._niceness = niceness
        self.function, self.arguments = function, arguments
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def result(self, progress: Progress = quietly) -> Any:
        """Blocks until it is done. Raises what the function would, or `CancelledError`."""
        with tempfile.TemporaryFile() as complaints:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(self._niceness)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
                start_new_session=True,
            )
            assert process.stdout and process.stdin
            channel = Channel(process.stdout, process.stdin)
            try:
                channel.send("call", function=self.function, arguments=self.arguments)
                return self._await(channel, progress)
            except EOFError:
                status = process.wait()
                raise InputError(
                    f"{self.function} ended with status {status}. {last_line(complaints)}"
                ) from None
            finally:
                process.kill()
                process.wait()
                channel.close()

    def _await(self, channel: Channel, progress: Progress) -> Any:
        while not self._cancelled.is_set():
            ended = channel.ended
            for message in channel.receive():
                if message["type"] == "result":
                    return message["value"]
                if message["type"] == "error":
                    raise InputError(message["message"])
                progress(message["doing"], message["fraction"])
            if ended:
                raise EOFError
            channel.arrived.wait(0.1)
        raise CancelledError


def _serve() -> None:
    import inspect

    from ... import api

    give_way(int(sys.argv[1]))
    channel = standard_channel()
    while not (calls := channel.receive()) and not channel.ended:
        channel.arrived.wait(0.1)

    def leave_with_the_caller() -> None:
        while not channel.ended:
            channel.arrived.wait(1.0)
        os._exit(1)

    threading.Thread(target=leave_with_the_caller, daemon=True).start()
    function, arguments = getattr(api, calls[0]["function"]), calls[0]["arguments"]
    if "progress" in inspect.signature(function).parameters:
        arguments["progress"] = lambda doing, fraction: channel.send(
            "progress", droppable=True, doing=doing, fraction=fraction
        )
    try:
        channel.send("result", value=function(**arguments))
    except InputError as error:
        channel.send("error", message=str(error))
    channel.close(patience_s=30)


if __name__ == "__main__":
    _serve()
