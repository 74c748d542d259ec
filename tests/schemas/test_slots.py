import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from browseflow.schemas.outcomes import Outcomes, OutcomeSpace
from browseflow.schemas.record import MAX_FEED, OUTCOME_SCHEMA
from browseflow.schemas.rules import outcome_violations
from browseflow.schemas.slots import decode, encode


@st.composite
def outcome(draw):
    depth = draw(st.integers(1, MAX_FEED))
    ranks = draw(st.lists(st.integers(1, depth), unique=True, max_size=12))
    positions = [0]
    for rank in ranks:
        positions.append(draw(st.integers(max(rank, positions[-1]), depth)))
    return row(depth, ranks, positions[1:], [draw(st.integers(1, 255)) for _ in ranks])


def row(depth, ranks, positions, events):
    return dict(zip(OUTCOME_SCHEMA.names, (depth, False, ranks, positions, events), strict=True))


def outcomes(rows):
    return Outcomes.from_table(pa.Table.from_pylist(rows, OUTCOME_SCHEMA))


def spelled_out(depth, continues, click_ranks, click_positions, click_events):
    actions = []
    for position in range(1, depth + 1):
        clicks = zip(click_ranks, click_positions, click_events, strict=True)
        actions += [1, *(1 + r + 200 * (e - 1) for r, p, e in clicks if p == position)]
    return [*actions, *[0] * (400 - len(actions)), depth]


def test_the_documented_example():
    slots = encode(outcomes([row(4, [2, 3], [2, 4], [1, 1])]))
    assert slots.tolist() == [[1, 1, 3, 1, 1, 4, *[0] * 394, 4]]


@given(st.lists(outcome(), max_size=4))
def test_encoding_follows_the_definition_and_decodes_exactly(rows):
    every_rank = list(range(MAX_FEED, 0, -1))
    rows = [*rows, row(MAX_FEED, every_rank, [MAX_FEED] * MAX_FEED, [255] * MAX_FEED)]
    space = OutcomeSpace(events=tuple("abcdefgh"))
    assert not outcome_violations(outcomes(rows), np.full(len(rows), MAX_FEED), space)
    slots = encode(outcomes(rows))
    assert slots.tolist() == [spelled_out(**each) for each in rows]
    assert decode(slots).to_table().to_pylist() == rows
