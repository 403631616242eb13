"""Names, reasons and tenant ids that look like markup, escapes, formulas or shell stay text."""

import io
import json
import os
import re
import subprocess

import pytest

from tests import driver
from tests.tenants.tables import CommonTable
from throttlectl.common.text import printable
from throttlectl.sandbox.api_builder import rest_api
from throttlectl.sandbox.plan_builder import PlanBuilder

MARKUP = "[bold]x[/bold] [/] :smile:"
ODD = f"={MARKUP} \x1b[2J\x1b]0;t\x07\x9b\u202e'\"\t\r\n|a|$(touch run)`touch run`;{{{{b}}}}"

TENANT = ["--table", "limits", "--limit", "60"]
READS = [
    ["status"],
    ["tail", "--once", "--api", f"{ODD}:prod"],
    ["history"],
    ["stage", "list"],
    ["stage", "show", ODD, "prod"],
    ["plan", "list"],
    ["plan", "show", ODD],
    ["plan", "usage", ODD],
    ["key", "show", ODD],
    ["tenant", "list", *TENANT],
    ["tenant", "show", ODD, *TENANT],
    ["why", ODD, "prod", "--method", "GET /", "--key", ODD, "--tenant", ODD, *TENANT],
    ["audit"],
    ["alarms", "list"],
    ["export"],
]
WRITES = [
    ["stage", "clamp", ODD, "prod", "--rate", "0", "--burst", "0"],
    ["plan", "set", ODD, "--rate", "1"],
    ["key", "grant", ODD, "5"],
    ["key", "disable", ODD],
    ["tenant", "grant", ODD, "5", *TENANT],
    ["shed", "off", "--table", "limits"],
]
REFUSED = [["kill", ODD], ["undo", ODD], ["stage", "show", ODD, ODD], ["diff", ODD]]


@pytest.fixture(autouse=True)
def odd_account(cli, sandbox):
    sandbox.build.function("worker", 20)
    api = rest_api(sandbox, ODD, {"GET /": "worker"}, default=(5, 5), key_required=["GET /"])
    plans = PlanBuilder(sandbox)
    plans.key(ODD, plans.plan(ODD, (10, 20), 100, stages=[f"{api}:prod"]), used=100)
    CommonTable(sandbox).count(ODD, 60)
    cloudwatch = sandbox.client("cloudwatch")
    cloudwatch.put_metric_alarm(
        AlarmName=ODD,
        Namespace="AWS/Lambda",
        MetricName="Throttles",
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=0,
        ComparisonOperator="GreaterThanThreshold",
    )
    cloudwatch.set_alarm_state(AlarmName=ODD, StateValue="ALARM", StateReason=ODD)
    cli("kill worker --yes --reason", ODD)


def everything(cli, format_, **options):
    """Each command, and what it printed."""
    for words in READS + [[*words, "--yes", "--reason", ODD] for words in WRITES] + READS:
        result = cli("", *words, "-o", format_, exits=None, **options)
        assert result.code in (0, 4), result.text
        yield words, result
    for words in REFUSED:
        result = cli("", *words, exits=None, **options)
        assert result.code in (1, 2), result.text
        yield words, result


def assert_printable(text):
    assert [line for line in text.split("\n") if not line.isprintable()] == []


def test_in_a_pipe_and_in_suggested_commands(cli, tmp_path):
    commands = []
    for _, result in everything(cli, "table"):
        assert_printable(result.text)
        commands += driver.suggestions(result.text)
    script = "\n".join(["throttlectl() { printf '%s\\0' \"$@\"; }", *commands])
    pasted = subprocess.run(["bash", "-e"], input=script.encode(), capture_output=True, check=True)
    assert {word for word in pasted.stdout.decode().split("\0") if "touch" in word} == {ODD}
    assert not (tmp_path / "run").exists()


def test_in_a_terminal(cli, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def fileno(self):
            return -1

    monkeypatch.setattr(driver, "Stream", Terminal)
    monkeypatch.setattr(os, "get_terminal_size", lambda *_: os.terminal_size((500, 50)))
    for words, result in everything(cli, "table", env={"COLUMNS": "500", "NO_COLOR": "1"}):
        text = re.sub(
            r"\x1b\[(\d*[mK]|\?25[hl]|1A)|\r", "", result.text
        )  # our own bold and progress
        assert_printable(text)
        assert text.count("x[/bold]") == text.count("[bold]x[/bold]"), words
        assert "\N{SMILING FACE WITH OPEN MOUTH AND SMILING EYES}" not in text
    assert printable(ODD) in cli("plan list", env={"COLUMNS": "500"}).out


def test_in_json(cli):
    for _, result in everything(cli, "json"):
        assert_printable(result.text)
        json.loads(result.out or "null")
    assert cli("history -o json").json[0]["reason"] == ODD
    assert cli("plan list -o json").json[0]["name"] == ODD


def test_in_tsv(cli):
    for words, result in everything(cli, "tsv"):
        rows = [line.split("\t") for line in result.out.splitlines()]
        assert len({len(row) for row in rows}) <= 1, words
        assert_printable(result.err + result.out.replace("\t", ""))
        assert [field for row in rows for field in row if field.startswith(("=", '"'))] == []


def test_in_markdown(cli):
    for words, result in everything(cli, "markdown"):
        assert_printable(result.text)
        for block in result.out.split("\n\n"):
            prose = [re.sub(r"\\.", "", line) for line in block.splitlines() if line[:4] != "    "]
            assert len({line.count("|") for line in prose}) <= 1, words
            assert [line for line in prose if "[" in line or "`" in line] == [], words
