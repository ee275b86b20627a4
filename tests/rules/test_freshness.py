from datetime import UTC, datetime, timedelta

import pytest

from headwater.model.assets import AllOf, AnyOf, ByAlias, ByName, ByUri
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from headwater.model.errors import InvalidError
from headwater.model.events import StoredAsset
from headwater.model.freshness import Alert, FreshnessChange, FreshnessState
from headwater.model.options import AssetFunction, AssetPolicy, CronTime
from headwater.rules import alerts, freshness
from headwater.rules.asset_options import with_asset_options
from headwater.rules.hold_ups import Flow

BY_SIX = CronTime("0 6 * * *")


def at(day, hour=0, minute=0):
    return datetime(2024, 3, day, hour, minute, tzinfo=UTC)


def hear(state, moment):
    return freshness.after_event(freshness.before_event(state, moment), moment)


@pytest.mark.parametrize(
    ("rule", "last_event", "due"),
    [
        (timedelta(hours=2), None, at(5, 14)),
        (timedelta(hours=2), at(1), at(1, 2)),
        (BY_SIX, None, at(6, 6)),
        (BY_SIX, at(5, 2), at(6, 6)),
        (BY_SIX, at(5, 6), at(6, 6)),
        (BY_SIX, at(5, 11), at(7, 6)),
        (CronTime("0 6 * * mon"), at(4, 5), at(11, 6)),
    ],
)
def test_when_an_asset_is_first_due(rule, last_event, due):
    assert freshness.begin(rule, last_event, at(5, 12)).due_at == due


def test_a_cron_time_follows_its_zone_through_a_clock_change():
    policy = with_asset_options(AssetPolicy(), {"timezone": "Europe/Paris", "freshness": "06:00"})
    state = freshness.begin(policy.freshness, None, at(29, 12))
    assert state.due_at == at(30, 5)
    assert hear(state, at(30, 3)).due_at == at(31, 4)


def test_data_that_came_late_today_does_not_count_for_tomorrow():
    state = hear(freshness.begin(BY_SIX, None, at(1)), at(1, 6, 30))
    assert (state.state, state.due_at) == ("recovered", at(2, 6))


def test_after_a_missed_day_data_just_before_the_next_deadline_meets_it():
    state = hear(freshness.begin(BY_SIX, None, at(1)), at(2, 5))
    assert (state.state, state.due_at) == ("recovered", at(3, 6))


def test_an_event_on_the_dot_is_in_time():
    assert hear(freshness.begin(BY_SIX, None, at(1)), at(1, 6)).state == "fresh"


def test_an_old_event_heard_again_changes_nothing():
    late = freshness.at_time(freshness.begin(timedelta(hours=1), at(1), at(1)), at(2))
    assert hear(late, at(1)) == late


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"freshness": "2h", "timezone": "UTC"}, "needs a freshness that is a time"),
        ({"freshness": "06:00", "timezone": "Paris"}, "'Paris' is not known"),
        ({"alerts": ["hunter2"]}, "entry 1 is neither"),
        ({"alerts": {"url": "hunter2"}}, "must be an Apprise URL"),
    ],
)
def test_bad_options_are_refused_without_repeating_a_secret(given, complaint):
    with pytest.raises(InvalidError, match=complaint) as refusal:
        with_asset_options(AssetPolicy(), given)
    assert "hunter2" not in str(refusal.value)


def dag(dag_id, condition, *outlets):
    tasks = (TaskDefinition("make", outlets=outlets),)
    return DagDefinition(dag_id, "f.py", tasks=tasks, schedule=Schedule(condition=condition))


def test_hold_ups_follow_names_aliases_and_cycles_but_not_alternatives():
    a, b, c, d, other = assets = [StoredAsset(1, uri, uri.upper()) for uri in "abcdo"]
    dags = [
        dag("first", AllOf((ByUri(a.uri), ByUri(other.uri))), ByUri(b.uri), ByUri(d.uri)),
        dag("second", ByName(b.name), ByAlias("exports"), ByAlias("unused")),
        dag("third", ByUri(c.uri), ByUri(a.uri)),
        dag("on_alias", ByAlias("unused")),
        dag("both_ways_shut", AnyOf((ByUri(a.uri), ByUri(c.uri)))),
        dag("has_another_input", AnyOf((ByUri(a.uri), ByUri(other.uri)))),
        dag("other_maker", None, ByUri(d.uri)),
        dag("has_another_maker", ByUri(d.uri)),
    ]
    held = Flow(dags, assets, {"exports": [c]}).held_up_by(a.uri)
    assert held == ("first", "second", "on_alias", "both_ways_shut", "third")


def test_urls_take_values_from_the_environment_and_show_none():
    url = "mailto://me:${PASS}@$MAIL_HOST/$lower"
    assert alerts.expanded(url, {"PASS": "p", "MAIL_HOST": "h"}) == "mailto://me:p@h/$lower"
    with pytest.raises(InvalidError, match="MAIL_HOST is not set"):
        alerts.expanded(url, {"PASS": "p"})
    assert alerts.label_of("$SLACK_URL") == "$SLACK_URL"
    first, second = alerts.label_of("slack://T1/tok"), alerts.label_of("slack://T2/tok")
    assert first != second and first[:-6] == "slack://***"


def test_callbacks_of_one_name_are_separate_destinations():
    callbacks = [AssetFunction("<lambda>", origin) for origin in "ab"]
    assert list(alerts.labelled(callbacks)) == ["<lambda>()", "<lambda>() #2"]


def test_an_alert_backs_off_and_is_given_up_after_about_a_day():
    change = FreshnessChange("a", "a", FreshnessState.LATE, at(1), BY_SIX, at(1))
    alert, times = Alert(1, change, "x", next_attempt_at=at(1)), []
    while alert.state == "pending":
        times.append(alert.next_attempt_at)
        alert = alerts.after_attempt(alert, "down", alert.next_attempt_at)
    assert [(each - at(1)).seconds for each in times[:4]] == [0, 2, 6, 14]
    assert (alert.state, alert.error) == ("failed", "down")
    assert at(2) < times[-1] < at(2, 2)
