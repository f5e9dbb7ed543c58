"""An early look must not settle a figure over strata while a rare one is still to come."""

import pytest

from support.looks import at_least, finish, freeze, pack


@pytest.mark.parametrize(
    ("analysis", "name"), [("macro", "macro(correct by kind)"), ("gap", "smallest_ratio(correct by kind)")]
)
def test_a_rare_stratum_that_fails_is_not_missed(sandbox, analysis, name):
    # The failing stratum comes last in the order, which is by this hash.
    rare = "__import__('hashlib').sha256(f\"{params['part']['order']}:q{n:03}\".encode()).digest()[0] > 244"
    item = f"{{'stratum': {{'kind': 'rare' if {rare} else 'ab'[n % 2]}}}}"
    entry = pack(sandbox, 960, f"not {rare}", item=item, strata=["kind"])
    run = freeze(sandbox, [entry], at_least(0.7, name=name), analysis={analysis: ["kind"]})
    looks, grade = finish(run)
    assert (looks[-1]["share"], grade["level"]) == (1, "fail")
