import time

import pytest

from tests.changes.test_stores import only_record, pack, unpack
from tests.findings.scenes import found, mend

RULE = "change-overridden"


def deploy(sandbox, name, reserved):
    sandbox.client("lambda").put_function_concurrency(
        FunctionName=name, ReservedConcurrentExecutions=reserved
    )


def in_status(cli):
    findings = cli("status -o json", exits=None).json["findings"]
    return [finding for finding in findings if finding["rule"] == RULE]


@pytest.mark.parametrize("revived", [37, 5])
def test_a_deploy_that_revives_a_killed_function_is_critical(cli, teammate, sandbox, revived):
    sandbox.build.function("f", 37)
    id_ = cli("kill f --yes -o json").json["id"]
    assert in_status(teammate) == []
    deploy(sandbox, "f", revived)
    (now,) = in_status(teammate)
    assert (now["severity"], now["resource"]) == ("critical", id_)
    assert "no longer holds" in teammate("status", exits=None).out
    (audited,) = mend(teammate, RULE)
    assert (audited["severity"], audited["fix"]) == ("critical", now["fix"])
    assert in_status(cli) == []


def test_killing_again_ends_it(cli, teammate, sandbox):
    sandbox.build.function("f", 37)
    cli("kill f --yes")
    deploy(sandbox, "f", 5)
    teammate("kill f --yes")
    assert in_status(cli) == found(cli, RULE) == []


def test_a_replaced_cap_is_only_mentioned(cli, sandbox):
    sandbox.build.function("f", 37)
    cli("concurrency set f 5 --yes")
    deploy(sandbox, "f", 60)
    assert [finding["severity"] for finding in mend(cli, RULE)] == ["info"]


@pytest.mark.parametrize(("is_kill", "offered"), [(False, "history"), (True, "restore")])
def test_no_finding_offers_an_undo_that_stops_something(cli, teammate, sandbox, is_kill, offered):
    sandbox.build.function("checkout", 7)
    teammate("concurrency set checkout 50 --yes")
    name, value = only_record(sandbox)
    record = unpack(value)
    record["steps"][0]["before"] = 0
    record["change"] |= {"stop": is_kill, "at": time.time() - 9 * 86400}
    sandbox.client("ssm").put_parameter(Name=name, Value=pack(record), Overwrite=True)
    (finding,) = found(cli, "change-forgotten")
    assert finding["fix"].split()[1] == offered
