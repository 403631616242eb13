"""The team's closed changes: who can see them, for how long, and how they read."""

import json
import re
from pathlib import Path

import pytest

from tests.driver import shared_records
from throttlectl.changes import sharing
from throttlectl.changes.records import person_of
from throttlectl.sandbox.services.parameters import Parameters

CLOSED = "/throttlectl-closed"
RELEASED_POLICY = Path(__file__).parent.parent / "stored/0.1/iam-policy.json"


def age_records(sandbox, days):
    with sandbox.region() as region:
        for parameter in region.state(Parameters).values():
            parameter["LastModifiedDate"] -= days * 86400


@pytest.mark.parametrize(("days", "left"), [(29, 2), (31, 0)])
def test_closed_changes_are_pruned_after_30_days(cli, teammate, sandbox, worker, days, left):
    cli("kill worker --yes")
    cli("restore worker --yes")
    age_records(sandbox, days)
    teammate("history")
    assert len(shared_records(sandbox, CLOSED)) == left
    assert len(cli("history -o json").json) == 2


def test_a_team_that_never_reads_its_history_does_not_fill_the_store(
    cli, sandbox, worker, monkeypatch
):
    monkeypatch.setattr(sharing, "MOST_CLOSED_RECORDS", 3)
    monkeypatch.setattr(sharing, "_PRUNE_ONE_IN", 1)
    ids = [cli(f"concurrency set worker {n} -y --keep -o json").json["id"] for n in range(21, 27)]
    assert {name.split("/")[2] for name in shared_records(sandbox, CLOSED)} == set(ids[-3:])


def test_a_role_from_the_first_release_only_deletes_and_says_so(cli, teammate, sandbox, worker):
    sandbox.faults.policy = json.loads(RELEASED_POLICY.read_text())
    id_ = cli("kill worker --yes -o json").json["id"]
    assert "missing from your teammates' history" in teammate("restore worker --yes").err
    assert shared_records(sandbox) == shared_records(sandbox, CLOSED) == {}
    result = cli("history -o json")
    assert "closed on other machines are not shown" in result.err
    assert [(c["id"], c["state"]) for c in result.json] == [(id_, "closed-elsewhere")]


def test_open_records_stay_until_the_closed_copy_is_written(cli, teammate, sandbox, worker):
    cli("kill worker --yes")
    sandbox.faults.inject("error", "PutParameter", when=lambda c: CLOSED in c.params["Name"])
    cli("restore worker --yes")
    sandbox.faults.clear()
    assert shared_records(sandbox)
    assert [change["state"] for change in teammate("history -o json").json] == ["undone"]
    assert shared_records(sandbox) == {}


def test_since_keeps_what_is_open_or_recent(cli, build):
    build.functions(2)
    cli("concurrency set fn-00000 5 --yes")
    cli("concurrency set fn-00001 5 --yes --keep")
    for since, rows in [("1h", 2), ("2000-01-01", 2), ("2999-01-01 09:00 UTC", 1)]:
        assert len(cli("history -o json --since", since).json) == rows


@pytest.mark.parametrize("since", ["yesterday", "2027-13-01", ""])
def test_a_bad_since_says_how_to_write_it(cli, since):
    assert "Write it like" in cli("history --since", since, exits=2).err


@pytest.mark.parametrize("format_", ["table", "markdown"])
def test_files_get_utc_times(cli, worker, format_):
    cli("kill worker --yes")
    shown = cli(f"history -o {format_}").out
    assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC", shown.replace("\\", ""))
    assert "ago" not in shown


@pytest.mark.parametrize(
    ("who", "person"),
    [
        ("arn:aws:iam::123456789012:user/ops/ana", "ana"),
        ("arn:aws:sts::123456789012:assumed-role/AWSReservedSSO_Ops_1a/ana@x.test", "ana@x.test"),
        ("arn:aws:sts::123456789012:assumed-role/deployer/botocore-session-17", "deployer"),
        ("arn:aws:iam::123456789012:root", "root"),
        ("ana@laptop", "ana"),
    ],
)
def test_people_are_named_by_their_aws_identity(who, person):
    assert person_of(who) == person
