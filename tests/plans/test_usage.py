from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driver import suggestions
from throttlectl.aws.api_keys import KeyName
from throttlectl.aws.usage_plans import Counts, Quota
from throttlectl.limits.plans.periods import MOST_OFFSET, period_on
from throttlectl.limits.plans.usage import usage_of
from throttlectl.sandbox.incident import populate

DAY = 86400


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("day", "length", "offset", "first", "next_first"),
    [
        ("2024-02-29", "DAY", 0, "2024-02-29", "2024-03-01"),
        ("2024-12-31", "MONTH", 0, "2024-12-01", "2025-01-01"),
        ("2024-01-14", "MONTH", 14, "2023-12-15", "2024-01-15"),
        ("2023-02-28", "MONTH", 27, "2023-02-28", "2023-03-28"),
        ("2024-06-02", "WEEK", 0, "2024-06-02", "2024-06-09"),
        ("2024-06-02", "WEEK", 1, "2024-05-27", "2024-06-03"),
    ],
)
def test_periods(day, length, offset, first, next_first):
    period = period_on(date.fromisoformat(day), length, offset)
    assert (str(period.first_day), str(period.next_first_day)) == (first, next_first)


@given(st.dates(date(2000, 1, 1), date(2100, 1, 1)), st.sampled_from(list(MOST_OFFSET)), st.data())
def test_periods_cover_the_calendar_without_gaps(day, length, data):
    offset = data.draw(st.integers(0, MOST_OFFSET[length]))
    period = period_on(day, length, offset)
    assert period.first_day <= day < period.next_first_day <= period.first_day + timedelta(31)
    assert period_on(period.next_first_day, length, offset).first_day == period.next_first_day


@pytest.mark.parametrize(
    ("now", "daily", "remaining", "days_left"),
    [
        ("2024-06-11", [100] * 10 + [0], 2000, None),
        ("2024-06-11", [100] * 10 + [0], 1900, 19),
        # A flood that began yesterday is not averaged away, nor is a quiet spell trusted.
        ("2024-06-11", [0] * 9 + [500, 0], 2500, 5),
        ("2024-06-11", [2000] + [0] * 10, 1000, 5),
        # One nightly job is not a flood.
        ("2024-06-01T00:30", [90], 2910, None),
        ("2024-06-11", [300] * 10 + [0], 0, None),
    ],
)
def test_running_out_is_judged_by_pace(now, daily, remaining, days_left):
    usage = usage_of(KeyName("k", "k"), Quota(3000, "MONTH"), Counts(daily, remaining), at(now))
    assert usage.runs_out_at == (days_left and pytest.approx(at(now) + days_left * DAY, abs=1))
    assert usage.resets_at == at("2024-07-01")
    assert usage.exhausted == (remaining == 0)


def test_keys_come_nearest_to_exhaustion_first(cli, shop):
    shop.key("idle", shop.starter)
    shop.key(None, shop.starter, used=10)
    shop.key("busy", shop.starter, used=900)
    shop.key("elsewhere", shop.gold, used=5)
    rows = cli("plan usage starter -o json").json
    assert [(row["name"], row["used"], row["remaining"]) for row in rows] == [
        ("acme", 1000, 0),
        ("busy", 900, 100),
        (None, 10, 990),
        ("idle", 0, 1000),
    ]
    assert rows[0]["key_id"] == shop.acme
    assert "exhausted" in cli("plan usage starter").out.splitlines()[2]


def test_only_this_period_counts(cli, shop):
    shop.key("daily", shop.plan("daily", quota=100, period="DAY"), used=[100, 100, 30])
    [row] = cli("plan usage daily -o json").json
    assert (row["used"], row["remaining"]) == (30, 70)


def test_without_a_quota_nothing_is_made_up(cli, shop):
    plan = shop.plan("open")
    shop.key("idle", plan)
    shop.key("busy", plan, used=7)
    rows = cli("plan usage open -o json").json
    assert [(row["used"], row["remaining"], row["resets_at"]) for row in rows] == [
        (None, None, None),
        (None, None, None),
    ]


def test_unreadable_usage_is_never_shown_as_idle(cli, shop):
    cli.sandbox.faults.inject("deny", "GetUsage")
    assert cli("plan usage starter -o json", exits=1).out == ""
    [plan] = cli("key show acme -o json", exits=5).json["plans"]
    assert (plan["used"], plan["remaining"]) == (None, None)
    assert "Access denied" in plan["error"]
    assert "unknown" in cli("key show acme", exits=5).out


def test_five_thousand_keys_take_at_most_25_calls(cli, shop):
    shop.keys(5000, shop.gold, used=3)
    rows = cli("plan usage gold -o json").json
    assert len({row["key_id"] for row in rows if row["used"] == 3}) == 5000
    assert len(cli.sandbox.calls) <= 25


@pytest.mark.parametrize("now", ["2031-03-01T00:01", "2032-02-29T23:50", "2031-12-17T12:00"])
def test_the_incident_holds_on_any_date(cli, sandbox, monkeypatch, now):
    monkeypatch.setattr("time.time", lambda: at(now))
    populate(sandbox)
    acme, initech, *others = cli("plan usage starter -o json").json
    assert (acme["name"], acme["remaining"]) == ("acme", 0)
    assert initech["name"] == "initech"
    assert initech["runs_out_at"]
    assert not any(row["runs_out_at"] for row in others + cli("plan usage enterprise -o json").json)


def test_a_disabled_key_is_marked_and_does_not_run_out(cli, shop):
    shop.keys(600, shop.gold)
    shop.key("off", shop.starter, used=999, enabled=False)
    rows = cli("plan usage starter -o json").json
    assert [(row["name"], row["enabled"], row["runs_out_at"]) for row in rows] == [
        ("acme", True, None),
        ("off", False, None),
    ]
    assert cli("plan usage starter").out.splitlines()[3].endswith("disabled")
    assert cli("key show off -o json").json["plans"][0]["runs_out_at"] is None


def test_unreadable_states_are_unknown_and_the_figures_stay(cli, shop):
    cli.sandbox.faults.inject("deny", "GetApiKeys")
    [row] = cli("plan usage starter -o json", exits=5).json
    assert (row["enabled"], row["used"]) == (None, 1000)


def test_a_large_plan_reads_states_on_request(cli, shop, monkeypatch):
    monkeypatch.setattr("throttlectl.cli.commands.plan._MOST_KEYS_WITH_STATES", 0)
    assert cli("plan usage starter -o json").json[0]["enabled"] is None
    [command] = suggestions(cli("plan usage starter").out)
    assert cli.paste(command, "-o", "json").json[0]["enabled"] is True
