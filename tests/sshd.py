"""A private OpenSSH server on loopback. Its keys and settings are thrown away, and ~/.ssh is never read.

with private_sshd(folder) as server:
    Companion(server.destination, command=server.command, store=..., ssh_options=server.ssh_options)
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Server:
    destination: str
    ssh_options: tuple[str, ...]
    home: Path  # $HOME for whatever runs there
    command: str = shlex.quote(str(Path(sys.executable).with_name("mirrorrig")))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@contextmanager
def private_sshd(folder):
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if sshd is None:
        pytest.skip("sshd is not installed (Debian: apt-get install openssh-server)")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(0o755, exist_ok=True)  # as root it insists on this empty folder
    home, port = folder / "home", free_port()
    home.mkdir(parents=True)
    new_key(folder / "user")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {new_key(folder / 'host')}")
    (folder / "sshd_config").write_text(
        f"""
        ListenAddress 127.0.0.1:{port}
        HostKey "{folder}/host"
        AuthorizedKeysFile "{folder}/user.pub"
        AuthenticationMethods publickey
        PidFile none
        StrictModes no
        UsePAM no
        PermitUserRC no
        DisableForwarding yes
        SetEnv "HOME={home}" OMP_NUM_THREADS=1
        """
    )
    (folder / "ssh_config").write_text(
        f"""
        Port {port}
        IdentityFile "{folder}/user"
        IdentitiesOnly yes
        IdentityAgent none
        UserKnownHostsFile "{folder}/known_hosts"
        GlobalKnownHostsFile none
        KexAlgorithms curve25519-sha256
        """
    )
    log = folder / "sshd.log"
    log.touch()
    process = subprocess.Popen([sshd, "-D", "-E", log, "-f", folder / "sshd_config"])
    try:
        while "Server listening" not in log.read_text():
            assert process.poll() is None, f"sshd did not start: {log.read_text()}"
            time.sleep(0.01)
        yield Server(f"{getpass.getuser()}@127.0.0.1", ("-F", str(folder / "ssh_config")), home)
    finally:
        process.terminate()
        process.wait()
