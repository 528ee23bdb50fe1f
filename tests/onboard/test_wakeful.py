"""A sleep of the computer is seen only by a clock that runs through it."""

import io
import time

from mirrorrig.onboard.wakeful import WakefulChannel


def test_a_sleep_is_heard_once_as_an_order_to_land():
    slept_s = 1000.0  # before the program started
    channel = WakefulChannel(io.BytesIO(), io.BytesIO(), lambda: time.monotonic() + slept_s)
    assert channel.receive() + channel.receive() == []
    slept_s += 2.0
    assert [(each["type"], each["reason"]) for each in channel.receive()] == [("land", "this computer slept")]
    assert channel.receive() == []
    channel.close()


def test_being_held_up_is_no_sleep():
    def slow_clock():
        time.sleep(0.12)
        return time.monotonic()

    channel = WakefulChannel(io.BytesIO(), io.BytesIO())
    assert channel.receive() + channel.receive() == []
    channel._lasting_s, channel._slept_at_most_s = slow_clock, 0.0
    assert channel.receive() == []
    channel.close()
