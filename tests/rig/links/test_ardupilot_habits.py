"""What ArduPilot's real firmware showed, and its emulator cannot."""

from types import SimpleNamespace

import numpy as np

import hil_protocols as protocol
from lockstep import Lockstep
from mirrorrig.rig.emulators.ardupilot import ArduCopterFirmware
from mirrorrig.rig.links.ardupilot import give_origin
from mirrorrig.rig.links.link import PositionSetpoint, RateSetpoint
from mirrorrig.rig.links.mavlink import MavlinkLink
from mirrorrig.rig.links.mavlink_channel import Channel
from mirrorrig.rig.links.mavlink_lift_off import CatchUp
from mirrorrig.rig.links.mavlink_messages import mavlink


def test_no_origin_is_given_until_the_estimator_has_started():
    sent, seconds = [], iter(range(100))
    channel = Channel(SimpleNamespace(write=sent.append), SimpleNamespace(now_s=lambda: next(seconds)))
    give_origin(channel)
    channel.latest["EKF_STATUS_REPORT"] = SimpleNamespace(flags=mavlink.EKF_UNINITIALIZED)
    give_origin(channel)
    assert [each["p1"] for each in protocol.messages(b"".join(sent))] == [193] * len(sent)
    channel.latest["EKF_STATUS_REPORT"].flags = mavlink.EKF_ATTITUDE
    give_origin(channel)
    assert sent[2][7] == mavlink.MAVLINK_MSG_ID_SET_GPS_GLOBAL_ORIGIN


def test_a_message_that_it_lacks_is_not_asked_for_without_end():
    clock, asked_s = Lockstep(ArduCopterFirmware, "quad-1kg"), []
    endpoint = clock.emulator.firmware.endpoint
    del endpoint.senders[mavlink.MAVLINK_MSG_ID_ESC_TELEMETRY_1_TO_4]
    obey = endpoint.commands[mavlink.MAV_CMD_SET_MESSAGE_INTERVAL]
    endpoint.commands[mavlink.MAV_CMD_SET_MESSAGE_INTERVAL] = lambda order: (
        asked_s.append(clock.airframe.time_s) or obey(order)
    )
    link = MavlinkLink(clock.emulator.firmware.uri, clock)
    link.open(False)
    for _ in range(120):
        clock.sleep(0.1)
        link.poll()
    link.close()
    clock.emulator.close()
    assert 5 < max(asked_s) < 11


def test_a_late_lift_off_is_eased_within_its_limits_and_then_left_alone():
    catch_up, wanted = CatchUp(0.0, 0.0), PositionSetpoint((1.0, 2.0, 1.0), 0.3)
    sent = [catch_up.eased(wanted, tick / 100) for tick in range(400)]
    climbs_m_s = np.array([each.velocity[2] for each in sent])
    assert sent[0].position == (1.0, 2.0, 0.0)
    assert max(each.position[2] for each in sent) == 1.0
    assert np.diff(climbs_m_s[climbs_m_s > 0]).min() > -1 / 100
    assert sent[-1] == wanted
    for later in (wanted._replace(position=(0, 0, 2)), RateSetpoint(0.5, (0, 0, 0))):
        assert catch_up.eased(later, 5.0) == later
    assert CatchUp(0.0, 0.0).eased(landing := PositionSetpoint((0, 0, -0.2), 0.0), 0.01) == landing
