"""Keeps the threads of cflib and of the Crazyflie link in step with a `Lockstep` clock."""

from collections import Counter

from mirrorrig.rig.emulators.emulator import Emulator

PATIENCE_S = 60.0  # of real time, and only ever used up by a fault


def settle_crazyflie(clock, link):
    """Call it once for each link, before `open`. A later call for another link takes over."""
    emulator, wire = clock.emulator, clock.emulator.wire
    owed = Counter()  # datagrams sent to each connection that the link has made

    def live_transport():
        return link.transport if link.transport and not link.transport.closed else None

    def catch_up():
        transport, sent = live_transport(), wire.sent
        assert not transport or transport.flush(PATIENCE_S), "the link's packets never left"
        Emulator.catch_up(emulator)
        if transport and wire._peer == transport.driver.socket.getsockname():
            owed[transport] += wire.sent - sent

    def settle():
        if transport := live_transport():
            with transport.changed:
                arrived = transport.changed.wait_for(
                    lambda: transport.received >= owed[transport], PATIENCE_S
                )
            assert arrived, "the emulator's packets never arrived"

    emulator.catch_up, clock.settle = catch_up, settle
