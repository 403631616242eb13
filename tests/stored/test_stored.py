"""What users stored with a release must open whole in every later one. See record.py."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.worlds import functions
from throttlectl.changes.journal import Journal
from throttlectl.changes.kinds import CLASSES, setting_class
from throttlectl.changes.shared_reader import decode
from throttlectl.changes.stored_steps import store_step
from throttlectl.common.config import read_section
from throttlectl.findings.section import AuditSection
from throttlectl.guard import rows
from throttlectl.limits.tenants.section import TenantsSection

ACCOUNT, REGION = "123456789012", "us-east-1"
FOLDERS = sorted(file.parent for file in Path(__file__).parent.glob("*/journal.sql"))
FIRST = Path(__file__).with_name("0.1")

each_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def lay_journal(folder, path):
    """Its steps as they were stored, by id."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as journal:
        journal.executescript((folder / "journal.sql").read_text())
        return {
            id_: json.loads(step) for id_, step in journal.execute("SELECT id, step FROM steps")
        }


def shared(folder):
    return json.loads((folder / "shared.json").read_text())


def steps(changes):
    return {entry.step.id: store_step(entry.step) for change in changes for entry in change.entries}


@each_release
def test_every_step_opens_whole(folder, cli):
    stored = lay_journal(folder, cli.journal)
    assert steps(Journal(cli.journal.parent).load(ACCOUNT, REGION, 1000, [])) == stored
    decoded = steps(decode(*record, ACCOUNT, REGION) for record in shared(folder).items())
    assert decoded
    for id_, step in decoded.items():
        # An alarm from a shared record is shown, but never written.
        can_be_undone = stored[id_]["reversible"] and step["kind"] != "alarms.definition"
        assert step == stored[id_] | {"reversible": can_be_undone}


@each_release
@pytest.mark.parametrize("has_journal", [True, False], ids=["same machine", "teammate"])
def test_a_stored_kill_is_restored(folder, cli, sandbox, has_journal):
    functions.build(sandbox)
    start, client = functions.snapshot(sandbox), sandbox.client("lambda")
    client.delete_provisioned_concurrency_config(FunctionName="billing", Qualifier="live")
    for name in ("billing", "plain"):
        client.put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=0)
    last_change = [*shared(folder)][-1].rpartition("/")[0]
    for name, value in shared(folder).items():
        if name.startswith(last_change):
            sandbox.client("ssm").put_parameter(Name=name, Value=value, Type="String")
    if has_journal:
        lay_journal(folder, cli.journal)
    assert [c["reason"] for c in cli("history --open -o json").json] == ["retry storm {{é}}"]
    cli("restore billing plain --yes")
    assert functions.snapshot(sandbox) == start


def test_every_kind_of_setting_is_stored_somewhere(tmp_path):
    assert {kind: setting_class(kind).kind for kind in CLASSES} == {kind: kind for kind in CLASSES}
    journals = [lay_journal(folder, tmp_path / folder.name) for folder in FOLDERS]
    assert {step["kind"] for journal in journals for step in journal.values()} == {*CLASSES}


def test_the_first_releases_counters_and_shed_policy():
    bucket, window, policy = json.loads((FIRST / "rows.json").read_text())
    tokens, granted = rows.parse_bucket(bucket), rows.parse_window(window)
    assert (tokens.tenant, tokens.operation, tokens.tokens, tokens.limit) == (
        "acme",
        "export",
        7,
        10,
    )
    assert (granted.tenant, granted.operation, granted.used) == ("acme", "reports:create", -7)
    assert (granted.limit, granted.end - granted.start) == (60, 3600)
    assert rows.parse_policy(policy) == rows.ShedPolicy("observe", (300, 400, 800), 0.3)


def test_the_first_releases_settings():
    tenants = read_section(FIRST / "throttlectl.yaml", "tenants", TenantsSection)
    audit = read_section(FIRST / "throttlectl.yaml", "audit", AuditSection)
    assert [*tenants.tables] == ["rate-limits", "app-data"]
    assert tenants.table("rate-limits").tiers["hooli"].limit == 5000
    assert tenants.table("app-data").columns.count == "hits"
    assert [waiver.resource for waiver in audit.waivers] == ["legacy-*"]
