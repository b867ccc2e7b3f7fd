from hypothesis import given, settings
from hypothesis import strategies as st

from cellprint_stream.kafka.worker.assignor import share_out


def places(partitions):
    return [*(("events", number) for number in range(partitions)), ("internal", 0)]


def owners(shares):
    return {place: member for member, share in shares.items() for place in share}


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.lists(st.integers(0, 5), min_size=1, max_size=12))
def test_a_change_of_members_moves_only_the_partitions_of_the_one_who_comes_or_goes(partitions, changes):
    shares = share_out(places(partitions), {"first": []})
    for member in map(str, changes):
        held = {name: share for name, share in shares.items() if name != member}
        before, shares = (
            owners(shares),
            share_out(places(partitions), held if member in shares else {**held, member: []}),
        )
        assert sorted(place for share in shares.values() for place in share) == places(partitions)
        sizes = [sum(topic == "events" for topic, _ in share) for share in shares.values()]
        assert max(sizes) - min(sizes) <= 1
        assert all(
            member in (before[place], owner) for place, owner in owners(shares).items() if owner != before[place]
        )


def test_a_member_that_wakes_with_stale_claims_shares_no_partition():
    shares = share_out(places(4), {"successor": places(4), "woken": places(4)})
    assert shares == {
        "successor": [("events", 0), ("events", 1), ("internal", 0)],
        "woken": [("events", 3), ("events", 2)],
    }
