"""The account model's memory."""

import shlex
import subprocess
import sys
import threading

import pytest

from throttlectl.account import fleet as fleet_module
from throttlectl.account.fleet import fleet, reservations
from throttlectl.account.model import Account
from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.metrics import lambda_metric
from throttlectl.findings.finding import Remedy
from throttlectl.findings.registry import CHECKS, RULES


@pytest.fixture
def account(aws):
    return Account(aws)


def test_a_refresh_forgets_what_is_old_or_failed(sandbox, account):
    sandbox.faults.inject("deny", "ListFunctions")
    pool, listing = account.pool(), account.functions()
    assert isinstance(listing.outcome(), Denied)
    assert account.functions() is listing
    pool.get()
    account.refresh(older_than=600)
    assert account.pool() is pool
    assert account.functions() is not listing
    account.functions().outcome()
    account.refresh()
    assert account._facts == {}


def test_each_metric_is_billed_once_for_a_window(sandbox, account):
    a, b, c = (lambda_metric("Throttles", "Sum", name) for name in "abc")
    assert account.series([a, b], 600).get().keys() == {a, b}
    assert account.series([b, c], 600).get().keys() == {b, c}
    assert account.series([a], 600).get().keys() == {a}
    assert (sandbox.metrics_requested, sandbox.count("GetMetricData")) == (3, 2)
    account.series([a], 1200).get()
    assert sandbox.metrics_requested == 4


def test_a_sweep_shares_its_reads_and_starts_few_threads(sandbox, account, monkeypatch):
    sandbox.build.functions(120)
    sandbox.build.function("capped", 7)
    readers, read = set(), fleet_module.functions.get_function

    def noting_thread(aws, name):
        readers.add(threading.current_thread())
        return read(aws, name)

    monkeypatch.setattr(fleet_module.functions, "get_function", noting_thread)
    assert fleet(account).get()["capped"].reserved == 7
    assert len(readers) <= 24
    assert account.function("capped").get()[1] == 7
    assert len(account.functions().get()) == 121
    assert (sandbox.count("GetFunction"), sandbox.count("ListFunctions")) == (121, 3)
    assert isinstance(reservations(account, ["absent"])["absent"], Missing)


def test_a_listing_that_is_cut_short_is_no_fleet(sandbox, account):
    sandbox.build.functions(60)
    sandbox.faults.inject("deny", "ListFunctions", when=lambda call: "Marker" in call.params)
    assert isinstance(fleet(account).outcome(), Denied)


def test_a_remedy_runs_as_it_prints(cli, sandbox, aws):
    sandbox.build.function("worker")
    remedy = Remedy.of(aws, "Cap it.", "concurrency set", "worker", 5, yes=True, keep=False)
    assert shlex.split(str(remedy))[1:-2] == remedy.argument_list()  # All but --endpoint-url.
    cli("", *remedy.argument_list())
    assert cli("concurrency show worker -o json").json["reserved"] == 5


def test_a_rule_that_meets_a_failure_makes_the_audit_incomplete(cli, sandbox, monkeypatch):
    def careless(evidence):
        yield from evidence.account.pipes().get()

    cli("audit")
    monkeypatch.setitem(CHECKS, "pool-reserved", careless)
    sandbox.faults.inject("deny", "ListPipes")
    (unknown,) = cli("audit -o json", exits=5).json["unknown"]
    assert unknown["resource"] == "what pool-reserved checks"


def test_status_reports_only_rules_that_are_about_now(cli, incident):
    reported = {each["rule"] for each in cli("status --table rate-limits -o json").json["findings"]}
    assert reported
    assert all(RULES[rule].is_about_now for rule in reported)


def test_the_model_loads_no_adapter_that_a_kill_does_not_need():
    code = "import sys, throttlectl.account.model; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"throttlectl.aws.apis", "throttlectl.aws.alarms", "pydantic"} & set(loaded)
