"""No reading command asks AWS the same thing twice."""

from pathlib import Path

import pytest

from tests.watch.test_reads import repeated


@pytest.mark.parametrize(
    "line",
    [
        "audit --table rate-limits --fail-on never",
        "alarms list --table rate-limits",
        "export",
        "concurrency list",
        "concurrency show order-worker",
        "trigger list",
        "trigger list order-worker",
        "stage list --all-methods",
        "stage show shop prod",
        "plan list",
        "plan show starter",
        "plan usage starter",
        "key show acme",
        "size --capacity 100 --function checkout",
    ],
)
def test_each_fact_is_read_once(cli, incident, line):
    incident.calls.clear()
    cli(line)
    assert repeated(incident) == []


@pytest.mark.parametrize("line", ["audit --fail-on never", "export"])
def test_open_changes_add_no_repeated_read(cli, incident, line):
    cli("kill order-worker --yes")
    cli("stage clamp shop prod --rate 5 --yes")
    incident.calls.clear()
    cli(line)
    assert repeated(incident) == []


def test_diff_reads_each_fact_once(cli, incident):
    Path("limits.yaml").write_text(cli("export").out)
    Path("serverless.yml").write_text(
        "service: shop\nprovider: {name: aws, stage: prod, apiName: shop}\nfunctions:\n"
        "  checkout: {name: checkout, events: [{http: POST /checkout}]}\n"
    )
    for file in ("limits.yaml", "serverless.yml"):
        incident.calls.clear()
        assert cli(f"diff {file} -o json", exits=None).json["compared"]
        assert repeated(incident) == []
