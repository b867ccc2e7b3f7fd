import math

from cellprint.times import DAY_S
from cellprint_stream.kafka.worker.clocks import IdleTimer, Standing, advance_target_s, fetch_limit_s


def live(clock_s):
    return Standing(clock_s, unread=False, fed=True)


def idle(clock_s, fed=True):
    return Standing(clock_s, unread=False, fed=fed, idle=True)


def rest(timer, from_s, until_s, target_s=lambda now_s: now_s):
    """Watch a silent partition each second, and return the Advances that fall due, by time."""
    due = {}
    for now_s in range(from_s, until_s + 1):
        timer.saw_end(now_s)
        due[now_s] = timer.advance_s(target_s(now_s))
    return {now_s: at_s for now_s, at_s in due.items() if at_s is not None}


def test_idle_partitions_follow_the_slowest_active_one():
    assert advance_target_s([idle(None, fed=False), live(900), Standing(300, fed=True), idle(5000)]) == 300


def test_nobody_is_advanced_while_a_partition_has_not_been_read():
    assert advance_target_s([idle(0), live(900), Standing()]) is None


def test_when_all_are_idle_time_stops_where_the_feed_did():
    assert advance_target_s([idle(0, fed=False), idle(100), idle(100), idle(3 * DAY_S)]) == 3 * DAY_S
    assert advance_target_s([idle(0, fed=False), idle(None, fed=False)]) is None


def test_one_partition_years_ahead_takes_no_other_with_it():
    assert advance_target_s([idle(100), idle(200), idle(900 * DAY_S)]) == 200


def test_partitions_wait_for_a_lagging_one_but_not_for_an_idle_or_empty_one():
    empty = Standing(None, unread=False)
    assert fetch_limit_s([live(900), Standing(300), idle(0), empty], lead_s=50) == 350
    assert fetch_limit_s([live(900), Standing()], lead_s=50) == -math.inf
    assert fetch_limit_s([idle(0), empty], lead_s=50) == math.inf


def test_first_advance_comes_at_the_timeout_to_the_target_of_half_a_timeout_before():
    assert rest(IdleTimer(10), 0, 12) == {10: 5, 11: 6, 12: 7}


def test_a_target_that_stands_still_is_given_once_for_each_half_timeout_at_most():
    assert rest(IdleTimer(10), 0, 14, lambda now_s: 77) == {10: 77}


def test_own_events_start_the_wait_again():
    timer = IdleTimer(10)
    rest(timer, 0, 9)
    timer.saw_move()
    assert not timer.idle and rest(timer, 10, 19) == {19: 14}


def test_an_outage_is_not_idleness():
    timer = IdleTimer(10)
    assert rest(timer, 0, 8) == {} and rest(timer, 500, 501) == {}
