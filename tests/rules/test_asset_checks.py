from datetime import timedelta

import pytest

from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.errors import CheckFailedError
from headwater.model.events import NewEvent
from headwater.model.loading import FileLoad
from headwater.model.options import AssetFunction, AssetPolicy, Bound
from headwater.model.settings import RunnerSettings, Settings
from headwater.project import policy_findings
from headwater.rules import policies
from headwater.rules.asset_options import with_asset_options
from headwater.rules.checks import breach, vetted


def policy(**options):
    return with_asset_options(AssetPolicy(), options)


def load(file, source="", **options):
    asset = AssetDefinition("a", "a", line=3, policy=policy(**options))
    return FileLoad(file, source=source, unused_assets=(asset,))


@pytest.mark.parametrize(
    ("extra", "found"),
    [
        ({"n.rows": 1}, None),
        ({"n": {"rows": 9.0}}, None),
        ({"n.rows": 0}, "is 0"),
        ({"n.rows": 10**400}, "is 1000"),
        ({"n.rows": float("nan")}, "is nan"),
        ({"n.rows": "5"}, "is '5', not a number"),
        ({"n.rows": True}, "is True, not a number"),
        ({"n.rows": None}, "is None, not a number"),
        ({"n": 5}, "is missing"),
        ({}, "is missing"),
    ],
)
def test_a_bound_needs_a_number_within_it(extra, found):
    why = breach(Bound("n.rows", 1, 9), extra)
    assert why is None if found is None else why.startswith(f"n.rows {found}")


def test_every_broken_bound_is_named():
    event = NewEvent(ByUri("a"), extra={"rows": 0, "nulls": 4})
    with pytest.raises(CheckFailedError) as failure:
        vetted(event, "a", policy(min={"rows": 1}, max={"nulls": 0}), from_task=True)
    assert str(failure.value) == (
        "Asset 'a' failed a check: nulls is 4, and must be at most 0; "
        "rows is 0, and must be at least 1."
    )


def test_a_function_that_cannot_run_on_an_outside_event_is_a_warning_on_it():
    checked = AssetPolicy(checks=(AssetFunction("has_header", "m"),))
    [warning] = vetted(NewEvent(ByUri("a")), "a", checked, from_task=False).warnings
    assert warning.startswith("has_header was not run")


def test_a_date_taken_from_the_extra_must_be_one():
    def vet(**extra):
        return vetted(
            NewEvent(ByUri("a"), extra=extra), "a", policy(from_extra=True), from_task=True
        )

    assert str(vet(data_date="2024-03-01").data_date) == "2024-03-01"
    with pytest.raises(CheckFailedError, match="data_date"):
        vet(data_date="soon")


def test_policies_add_up_and_a_bare_mention_takes_nothing_away():
    first = policy(freshness="1h", min={"rows": 1}, alerts=[])
    second = policy(freshness="2h", min={"rows": 5}, external=True)
    both = policies.merged([AssetPolicy(), first, second, AssetPolicy()])
    assert (both.freshness, both.external, both.alerts) == (timedelta(hours=1), True, ())
    assert [bound.minimum for bound in both.bounds] == [1, 5]


def findings(*loads, default=()):
    settings = Settings("", "", RunnerSettings("", ""), alerts=default)
    return policy_findings.policy_findings(settings, loads)


def test_files_that_disagree_are_both_named():
    agreeing = load("c.py", freshness="60m", warn_min={"rows": 7})
    [found] = findings(load("b.py", freshness="2h"), load("a.py", freshness="1h"), agreeing)
    assert (found.code, found.file, found.line) == ("policy-conflict", "b.py", 3)
    assert "at most 1h old (in a.py) and at most 2h old (in b.py). The first" in found.message


def test_alerts_that_cannot_work_are_findings(monkeypatch):
    def codes(*loads, **more):
        found = findings(*loads, **more)
        assert "hunter2" not in repr(found)
        return [finding.code for finding in found]

    url = "json://localhost/hunter2"
    monkeypatch.delenv("NO_SUCH_URL", raising=False)
    assert codes(load("a.py", freshness="1h", alerts=url)) == []
    assert codes(load("a.py", url, freshness="1h", alerts=url)) == ["alert-url-in-file"]
    assert codes(load("a.py", alerts=url)) == ["alerts-without-freshness"]
    assert codes(load("a.py", freshness="1h", alerts="$NO_SUCH_URL")) == ["alert-variable-unset"]
    monkeypatch.setattr(policy_findings.importlib.util, "find_spec", lambda name: None)
    assert codes(load("a.py", freshness="1h"), default=(url,)) == ["alerts-need-apprise"]
    assert codes(load("a.py", freshness="1h")) == []
