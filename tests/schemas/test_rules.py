import pyarrow as pa
import pytest
from pandera.errors import SchemaError

from browseflow.schemas.outcome_rules import OUTCOME_RULES
from browseflow.schemas.outcomes import OutcomeSpace
from browseflow.schemas.rules import check_sessions, pandera_schema
from tests.made_datasets import sessions

NO_CLICKS = {"click_ranks": [], "click_positions": [], "click_events": []}
FREE = OutcomeSpace()
STRICT = OutcomeSpace(depth_varies=False, positions_vary=False, order_varies=False)
FULL = {"depth": 5, "click_positions": [2, 3]}

PLANTED = [
    ("no_nulls", {"user_id": None}),
    ("no_nulls", {"feed": None}),
    ("no_nulls", {"click_ranks": [2, None]}),
    ("page_from_zero", {"page": -1}),
    ("feed_length", {"feed": [0] * 201}),
    ("feed_items_known", {"feed": [0, 1, 2, 3, 5]}),
    ("feed_items_known", {"feed": [-1, 1, 2, 3, 4]}),
    ("history_items_known", {"history_items": [5]}),
    ("history_length", {"history_items": [0] * 51}),
    ("history_length", {"history_depths": [1] * 21, "history_clicks": [0] * 21}),
    ("history_lists_align", {"history_depths": [1]}),
    ("history_outcomes", {"history_depths": [2], "history_clicks": [3]}),
    ("history_outcomes", {"history_depths": [0], "history_clicks": [0]}),
    ("depth_in_feed", {"depth": 6}),
    ("depth_in_feed", {"depth": 0, **NO_CLICKS}),
    ("continues_at_end", {"continues": True}),
    ("click_lists_align", {"click_events": [1]}),
    ("click_lists_align", {"click_positions": [2]}),
    ("rank_from_one", {"click_ranks": [0, 3]}),
    ("rank_once", {"click_ranks": [2, 2]}),
    ("rank_within_position", {"click_ranks": [3, 4]}),
    ("position_within_depth", {"click_positions": [2, 5]}),
    ("positions_never_fall", {"click_positions": [4, 3]}),
    ("events_known", {"click_events": [1, 0]}),
    ("events_known", {"click_events": [1, 2]}),
]
PLANTED_IN_STRICT = [
    ("depth_assumed", {"depth": 4}),
    ("positions_derived", {"click_positions": [2, 4]}),
    ("clicks_in_feed_order", {"click_ranks": [3, 2], "click_positions": [3, 3]}),
]


def broken(table, space=FREE):
    """The broken rules, once pandera is seen to stop at the first of them."""
    found = [(each.rule, each.examples) for each in check_sessions(table, space, 5)]
    try:
        pandera_schema(space, 5).validate(table)
        stopped_at = []
    except SchemaError as error:
        stopped_at = [error.check.name]
    assert stopped_at == [rule for rule, _ in found[:1]]
    return found


@pytest.mark.parametrize(("rule", "change"), PLANTED)
def test_a_rule_names_its_planted_record_and_no_other(rule, change):
    assert broken(sessions({}, NO_CLICKS, change, {})) == [(rule, ["s2"])]


@pytest.mark.parametrize(("rule", "change"), PLANTED_IN_STRICT)
def test_a_rule_of_the_outcome_space_holds_only_there(rule, change):
    table = sessions(FULL, FULL | change)
    assert broken(table, STRICT) == [(rule, ["s1"])]
    assert broken(table) == []


def test_every_rule_has_a_planted_record():
    rules = {check.name for check in pandera_schema(STRICT, 5).checks}
    assert rules > set(OUTCOME_RULES)
    assert rules - {"columns"} == {rule for rule, _ in PLANTED + PLANTED_IN_STRICT}


def test_times_and_profiles_may_be_absent():
    table = sessions({"timestamp": None, "profile": None}, {"profile": {"group": None}})
    assert broken(table) == broken(table.drop_columns("profile")) == []


def test_wrong_columns_are_named():
    table = sessions({}).drop_columns("page").append_column("dwell", pa.array([1.0]))
    table = table.set_column(table.column_names.index("depth"), "depth", pa.array([4]))
    lines = [
        "page is missing, not int32",
        "depth is int64, not int16",
        "dwell is double, not absent",
    ]
    assert broken(table) == [("columns", lines)]
