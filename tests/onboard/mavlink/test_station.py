"""Picks and stops from `skytrail station`, late, repeated and out of order."""

import math

import pytest

from skytrail.flight.commands import STILL, Commands, Hold, Tracking
from skytrail.mavlink import tunnel
from skytrail.mavlink.packets import Reader, Writer
from skytrail.mavlink.tunnel import Hello, Pick, Result, Stop
from tests.onboard.mavlink.bench import Bench


class Ground(Bench):
    def ask(self, said, target=(7, 191)):
        self.said()
        tunnel.send(Writer(lambda packet: self.companion.receive(packet, self.now_s), 25, None), said, target)
        return self.replies()

    def replies(self):
        packets = b"".join(message.get_msgbuf() for message in self.said("TUNNEL"))
        return [tunnel.read(message) for message in Reader().feed(packets)]

    def result(self, request):
        (answer,) = self.ask(request)
        assert answer.request == request.request
        return answer.result

    def pick(self, age_s=0.3, **changes):
        self.now_s += 0.1
        (status,) = self.ask(Hello(1))
        return Pick(5, status.session, self.now_s - age_s, 0.25, 0.5)._replace(**changes)

    def obey(self, picked):
        self.turn(Commands(tracking=Tracking(picked, order=self.vehicle.order.number)))


@pytest.fixture
def ground():
    return Ground()


def test_nothing_is_said_until_a_station_asks_and_then_a_new_hold_is_told_at_once(ground):
    ground.run(1.0, Commands(STILL, hold=Hold.NO_PICK))
    assert ground.replies() == []
    (status,) = ground.ask(Hello(42))
    assert (status.asked_ns, status.hold.rstrip(b"\0"), status.steering) == (42, b"NO_PICK", True)
    ground.turn(Commands(STILL, hold=Hold.TOO_LOW), after_s=0.06)
    assert [status.hold.rstrip(b"\0") for status in ground.replies()] == [b"TOO_LOW"]
    assert max(len(hold.name) for hold in Hold) <= len(status.hold)


@pytest.mark.parametrize(("picked", "result"), [(True, Result.DONE), (False, Result.FAILED)])
def test_a_repeated_pick_is_made_once_and_answered_by_the_tracker(ground, picked, result):
    pick = ground.pick()
    assert [ground.result(pick), ground.result(pick)] == [Result.WAITING] * 2
    ground.obey(picked)
    assert ground.result(pick) == result
    order = ground.vehicle.order
    assert (order.number, order.where, order.picture_s) == (1, (0.25, 0.5), pick.picture_s)


@pytest.mark.parametrize(
    "wrong",
    [{"age_s": 1.6}, {"age_s": -0.5}, {"age_s": math.nan}, {"session": 1}, {"x": 1.5}, {"y": math.nan}],
)
def test_a_late_or_impossible_pick_changes_nothing(ground, wrong):
    assert ground.result(ground.pick(**wrong)) in (Result.LATE, Result.FAILED)
    assert ground.vehicle.order is None


def test_a_pick_that_a_stop_overtook_is_refused(ground):
    ground.result(Stop(1))
    ground.run(1.0)
    pick = ground.pick()
    ground.result(Stop(2))
    assert ground.result(pick) == Result.LATE
    assert not ground.vehicle.order.follow


def test_a_pick_replayed_after_a_stop_is_not_made_again(ground):
    pick = ground.pick()
    ground.result(pick)
    ground.obey(True)
    ground.result(Stop(1))
    assert ground.result(pick) == Result.FAILED
    assert ground.result(pick._replace(request=6)) == Result.LATE
    assert not ground.vehicle.order.follow


def test_a_stop_is_confirmed_only_once_the_loop_has_obeyed_it(ground):
    ground.result(ground.pick())
    ground.obey(True)
    assert ground.result(Stop(1)) == Result.WAITING
    ground.turn(Commands(STILL, hold=Hold.LOOP_STALLED))
    assert ground.result(Stop(1)) == Result.WAITING
    ground.obey(False)
    assert [ground.result(Stop(1)), ground.result(Stop(2))] == [Result.DONE] * 2


def test_what_is_meant_for_another_vehicle_is_left_alone(ground):
    assert ground.ask(Stop(1), target=(8, 191)) == []
    assert ground.vehicle.order is None
