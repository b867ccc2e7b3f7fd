from types import SimpleNamespace

from cellprint.audit.finding import decide
from cellprint.audit.statistics import Rate
from cellprint.audit.whatif import Variant, WhatIfs


def period(**intervals):
    return {
        name.removeprefix("_"): SimpleNamespace(
            traces=100, top1=(low + high) / 2, top1_interval=(low, high), chance=0.01
        )
        for name, (low, high) in intervals.items()
    }


def test_rotation_passes_only_if_its_whole_interval_is_under_the_target():
    found = decide([period(_1h=(0, 0.04), _6h=(0.05, 0.09), _1d=(0.06, 0.11), end=(0.5, 0.6))], None, 0.1)
    assert (found.verdict, found.longest_rotation) == ("rotate", "6h")
    assert found.headline == "Changing pseudonyms every 6 hours or more often kept linking under 10%."


def test_longer_rotation_does_not_pass_by_luck_if_a_shorter_one_fails():
    assert decide([period(_1h=(0, 0.04), _6h=(0.1, 0.2), _1d=(0, 0.04))], None, 0.1).longest_rotation == "1h"


def test_rotation_must_pass_in_every_period():
    periods = [period(_1h=(0, 0.04), _1d=(0.2, 0.3)), period(_1h=(0, 0.04), _1d=(0, 0.04))]
    assert decide(periods, None, 0.1).longest_rotation == "1h"


def test_wide_interval_is_neither_safe_nor_unsafe():
    assert decide([period(_1h=(0, 0.4))], None, 0.1).verdict == "unsure"
    assert decide([period(_1h=(0.2, 0.4))], None, 0.1).verdict == "linkable"


def test_mildest_change_that_meets_the_target_is_named():
    shares = {"no change": 0.3, "mild": 0.2, "enough": 0.05, "harsh": 0.01}
    variants = [
        Variant("none" if name == "no change" else "coarser", name, {"1h": Rate(share, share, share + 0.01, 100)})
        for name, share in shares.items()
    ]
    sentence = decide([period(_1h=(0.2, 0.4))], WhatIfs(50, variants, {}), 0.1).details[-1]
    assert sentence.startswith("Changes were tried on a sample")
    assert "(enough)" in sentence
    assert "from 30% to 5%, under the target" in sentence


def test_no_change_is_proposed_where_the_target_is_met_without_one():
    variants = [Variant(kind, kind, {"1h": Rate(0.02, 0.01, 0.03, 100)}) for kind in ("none", "coarser")]
    assert len(decide([period(_1h=(0.01, 0.03))], WhatIfs(50, variants, {}), 0.1).details) == 1
