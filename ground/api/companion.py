"""A companion computer, reached through ssh: running mirrorrig there, and bringing its runs back."""

import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from ...logs.store import Store
from ...logs.store.handover import Received, receive_runs, send_runs
from ...models.core.errors import InputError

COMPANION_STORE = "~/.local/share/mirrorrig/runs.zarr"
HAND_OVER = "hand-over"
SSH_FAILED_STATUS = 255
NOT_RUNNABLE_STATUSES = (126, 127)  # the shell's
EXIT_WITHIN_S = 5.0

# ssh keeps the first value that it is given, so the caller's options go between these two sets.
CLEAN_PIPES = ("-o", "BatchMode=yes", "-o", "RemoteCommand=none")
TIME_OUTS = ("-o", "ConnectTimeout=5", "-o", "ServerAliveInterval=2", "-o", "ServerAliveCountMax=3")


class Companion:
    """`destination` is as for ssh. `command` starts mirrorrig there: it is split into words as a shell
    would, and nothing in it is expanded but a leading `~/`.
    """

    def __init__(
        self,
        destination: str,
        *,
        command: str = "mirrorrig",
        store: str = COMPANION_STORE,
        ssh_options: Sequence[str] = (),
    ) -> None:
        if destination.startswith("-") or destination.split() != [destination]:
            raise InputError(f"'{destination}' is not an ssh destination. Give HOST or USER@HOST.")
        try:
            program, *rest = shlex.split(command)
        except ValueError:
            raise InputError(f"'{command}' is not a command. Give the path of mirrorrig there.") from None
        home = "~/" if program.startswith("~/") else ""
        self._start = [home + shlex.quote(program.removeprefix(home)), *map(shlex.quote, rest)]
        self.destination = destination
        self.command = command
        self.store = store
        self.ssh_options = tuple(ssh_options)

    def words(self, *arguments: str) -> list[str]:
        """The argv that runs `mirrorrig ARGUMENTS…` there, with standard input and output as clean pipes."""
        line = " ".join([*self._start, *map(shlex.quote, arguments)])
        return ["ssh", *CLEAN_PIPES, *self.ssh_options, *TIME_OUTS, "-T", "--", self.destination, line]

    def fetch_runs(self, into: Store) -> list[str]:
        """Move every run that has ended into a store, and give their ids. It is always safe to repeat."""
        return self._fetch(into).runs

    def explain(self, status: int, stderr: str) -> InputError:
        """The cause and the fix, when a process started from `words` has ended too early."""
        said = (stderr.strip().splitlines() or [f"status {status}"])[-1].rstrip(".")
        there = self.destination
        if status in NOT_RUNNABLE_STATUSES:
            advice = f"cannot run {self.command} there ({said}). Install mirrorrig, or give its full path."
        elif status != SSH_FAILED_STATUS:
            advice = f"mirrorrig stopped there ({said}). Check that both ends have the same release."
            if said.startswith("mirrorrig: "):  # its own cause and fix
                advice = f"{said.removeprefix('mirrorrig: ')}."
        elif "Host key verification failed" in stderr:
            advice = f"its host key is unknown or has changed. Run `ssh {there}` once, and check the key."
        elif "Permission denied (" in stderr or "authentication failures" in stderr:
            advice = f"it refused your key. Run `ssh-copy-id {there}`, and `ssh-add` if the key is locked."
        else:
            advice = f"unreachable, or cut off ({said}). Check its name, power and network, and try again."
        return InputError(f"{there}: {advice}")

    def _fetch(self, into: Store) -> Received:
        with into.writing() as own_folder:
            received = self._receive(into, own_folder.name)
        if received.failed:
            reasons = " ".join(f"{run_id}: {why}" for run_id, why in received.failed.items())
            raise InputError(f"{self.destination}: moved {len(received.runs)} runs, but kept {reasons}")
        return received

    def _receive(self, into: Store, own_folder: str) -> Received:
        words = self.words(HAND_OVER, "--store", self.store, own_folder)
        with tempfile.TemporaryFile() as stderr:
            try:
                ssh = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
            except FileNotFoundError:
                raise InputError("ssh is not installed. Install the OpenSSH client.") from None
            assert ssh.stdin and ssh.stdout
            try:
                return receive_runs(into, ssh.stdout, ssh.stdin)
            except (EOFError, BrokenPipeError):
                pass
            except ValueError as error:
                raise InputError(
                    f"{self.destination}: sent something that is not a run ({error}). Check that both ends "
                    "have the same release."
                ) from None
            finally:
                _hang_up(ssh)
            stderr.seek(0)
            raise self.explain(ssh.returncode, stderr.read().decode(errors="replace"))


def fetch(
    destination: str,
    *,
    store: Path | str | None = None,
    command: str = "mirrorrig",
    remote_store: str = COMPANION_STORE,
    ssh_options: Sequence[str] = (),
) -> dict[str, Any]:
    """Move a companion's runs into the store. `runs` has their ids, and `left` says why any others stay."""
    into = Store(store)
    companion = Companion(destination, command=command, store=remote_store, ssh_options=ssh_options)
    received = companion._fetch(into)
    return {"runs": received.runs, "left": received.left, "store": str(into.path)}


def hand_over(store: Path | None, receivers_folder: str, answers: BinaryIO, out: BinaryIO) -> None:
    """The companion's side of `fetch`."""
    with suppress(EOFError, BrokenPipeError):  # the ground has gone, and what it did not confirm stays
        send_runs(Store(store), receivers_folder, answers, out)


def _hang_up(ssh: "subprocess.Popen[bytes]") -> None:
    for pipe in filter(None, (ssh.stdin, ssh.stdout)):
        with suppress(BrokenPipeError):
            pipe.close()
    try:
        ssh.wait(EXIT_WITHIN_S)
    except subprocess.TimeoutExpired:
        ssh.kill()
        ssh.wait()
