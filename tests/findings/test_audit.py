"""The command: exit codes, formats, regions, waivers and what it costs."""

import re
import shlex
import shutil
import subprocess
import time
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.driver import THROTTLECTL
from tests.findings.scenes import alarm, configure, found, report
from tests.tenants.tables import CommonTable
from throttlectl.aws.operations import OPERATIONS
from throttlectl.findings import report as audit_report
from throttlectl.findings.registry import AUDITED, RULES
from throttlectl.findings.section import AuditSection, read_audit_section
from throttlectl.limits.alarms import needs, playbooks
from throttlectl.sandbox.api_builder import http_api, rest_api
from throttlectl.sandbox.plan_builder import PlanBuilder

ROOT = Path(__file__).parents[2]
TODAY = datetime.now(UTC).date()


@pytest.fixture
def healthy(sandbox, build):
    """Ordinary rather than perfect."""
    build.functions(20)
    build.function("db", vpc=True)
    build.trigger("db")
    for name, cap, peak in (("api", 50, 30), ("cron", 1, 1), ("worker", 10, 10), ("spare", 99, 2)):
        build.function(name, cap)
        report(sandbox, "ConcurrentExecutions", peak, name)
        report(sandbox, "Throttles", 0, name)
    build.trigger("worker", max_concurrency=10)
    report(sandbox, "ClaimedAccountConcurrency", 420)
    for function in (None, "fn-00000", "fn-00001"):
        report(sandbox, "AsyncEventsDropped", 0, function)
    http_api(sandbox, "web")
    plans = PlanBuilder(sandbox)
    stage = f"{rest_api(sandbox, 'shop', default=(100, 50))}:prod"
    plans.key("acme", plans.plan("starter", (5, 5), 10**6, stages=[stage]), used=900)
    plans.plan("internal")
    alarm(sandbox, "dashboard only", "Duration", AlarmActions=[])


def test_a_healthy_account_has_nothing_above_info(cli, healthy):
    assert {finding["severity"] for finding in cli("audit -o json").json["findings"]} == {"info"}
    for format_ in ("table", "json", "tsv", "markdown"):
        assert cli(f"audit --quiet -o {format_}").text == ""
    assert len(cli("audit").out.splitlines()) < 20
    cli("audit --fail-on info", exits=4)


def test_only_capped_and_exposed_functions_cost_metrics(cli, sandbox, healthy):
    cli("audit")
    account, capped, large, in_a_vpc = 5, 4, 2, 1
    triggers = len(sandbox.client("lambda").list_event_source_mappings()["EventSourceMappings"])
    assert sandbox.metrics_requested == account + 2 * capped + large + in_a_vpc + triggers


def test_it_only_reads(cli, incident):
    cli("kill order-worker --yes")
    incident.faults.policy = cli("iam-policy --read-only --table rate-limits").json
    journal = cli.journal.read_bytes()
    incident.calls.clear()
    cli("audit --table rate-limits", exits=4)
    assert not any(OPERATIONS[call.service, call.operation].writes for call in incident.calls)
    assert cli.journal.read_bytes() == journal


@pytest.mark.parametrize(
    ("fail_on", "exits"), [("info", 4), ("warning", 4), ("critical", 0), ("never", 0)]
)
def test_fail_on_decides_the_exit_code_and_what_quiet_prints(cli, sandbox, fail_on, exits):
    report(sandbox, "ClaimedAccountConcurrency", 750)
    out = cli(f"audit --quiet --fail-on {fail_on}", exits=exits).out
    assert ("pool-claimed" in out, "alarm-missing" in out) == (exits == 4, fail_on == "info")


def test_l7_it_paces_itself_and_does_not_starve_a_kill(cli, sandbox, build):
    build.functions(300)
    build.function("stopped", 0)
    sandbox.faults.inject("deny", when=lambda call: call.params.get("FunctionName") == "fn-00007")
    sandbox.faults.rate_limits = True
    audit = cli.start("audit -o json")
    while sandbox.count("GetFunction") < 110 and audit.poll() is None:
        time.sleep(0.01)
    cli("kill fn-00000 --yes")
    out, err = audit.communicate()
    assert audit.returncode == 5, err
    assert '"resource": "function fn-00007"' in out
    assert "function-stopped" in out
    assert sandbox.faults.throttled == 0


@pytest.mark.parametrize(
    "operation",
    [
        *("GetAccountSettings", "ListFunctions", "ListEventSourceMappings", "GetAccount"),
        *("GetStages", "GetUsagePlans", "GetUsage", "GetUsagePlanKeys", "GetMetricData"),
        *("DescribeAlarms", "GetParametersByPath", "DescribeTable", "BatchGetItem"),
        *("ListProvisionedConcurrencyConfigs", "DescribeStreamSummary", "GetApiKeys"),
    ],
)
def test_what_cannot_be_read_is_unknown_and_invents_no_finding(warm_cli, incident, operation):
    incident.build.function("spare", 100)
    incident.build.trigger("spare", incident.build.stream("old"), enabled=False)
    whole = {(f["rule"], f["resource"]) for f in found(warm_cli, options="--table rate-limits")}
    incident.faults.inject("deny", operation)
    result = warm_cli("audit --table rate-limits -o json", exits=5)
    assert "Access denied" in result.json["unknown"][0]["error"]
    assert "Incomplete" in result.err
    assert set() < {(f["rule"], f["resource"]) for f in result.json["findings"]} <= whole


def test_an_audit_that_could_read_nothing_fails(cli, sandbox):
    sandbox.faults.inject("expired")
    result = cli("audit --quiet", exits=1)
    assert (result.out, "Sign in" in result.err) == ("", True)
    for options in ("", "--profile absent", "--account 123456789012"):
        out = cli(f"audit -o prometheus {options}", exits=1).out
        assert re.findall(r"^throttlectl_audit_(\w+)\{.*\} 0$", out, re.MULTILINE) == ["complete"]


def test_a_region_that_fails_does_not_hide_the_others(cli, sandbox, build):
    build.function("worker", 0, region="eu-west-1")
    sandbox.faults.inject("deny", when=lambda call: call.region == "ap-south-1")
    result = cli("audit -q --regions ap-south-1,us-east-1 --regions eu-west-1 -o json", exits=5)
    (finding,) = result.json["findings"]
    assert (finding["region"], [each["region"] for each in result.json["unknown"]]) == (
        "eu-west-1",
        ["ap-south-1"],
    )
    cli.paste(finding["fix"], "--yes")
    assert cli("audit -q --regions 'us-east-1, eu-west-1'", env={"AWS_REGION": None}).text == ""


def test_a_table_need_only_be_in_one_region(cli, sandbox):
    CommonTable(sandbox)
    cli("audit --table limits --regions eu-west-1,us-east-1")
    assert "no table limts" in cli("audit --table limts --regions eu-west-1,us-east-1", exits=5).err


@pytest.mark.parametrize(
    ("options", "exits", "said"),
    [
        ("--regions ''", 2, "not a region"),
        ("--regions all", 2, "not a region"),
        ("--regions us-east-1 --region us-east-1", 2, "not both"),
        ("--regions us-east-1,eu-west-1 --account 999999999999", 3, "not 999999999999"),
        ("--fail-on high", 2, "critical"),
        ("--config -", 2, "cannot be a pipe"),
        ("--table a", 2, "no table's name"),
    ],
)
def test_bad_options(cli, options, exits, said):
    assert said in cli(f"audit {options}", exits=exits).err


def waive(resource="old-*", until=TODAY, more=""):
    configure(
        "audit:\n  waivers:\n    - rule: function-stopped\n"
        f"      resource: {resource}\n      reason: retired\n      until: {until}\n      {more}\n"
    )


def test_waived_findings_are_counted_not_hidden(cli, build):
    build.function("old-report", 0)
    waive()
    (waived,) = cli("audit -o json").json["waived"]
    assert (waived["resource"], waived["reason"]) == ("old-report", "retired")
    assert "1 waived" in cli("audit").out
    assert cli("audit --quiet").text == ""
    waive(until=TODAY - timedelta(1))
    assert "Its waiver ended on" in cli("audit", exits=4).out
    for other in ({"resource": "old"}, {"resource": "old-repor?"}, {"more": "region: eu-west-1"}):
        waive(**other)
        cli("audit", exits=4)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("thresholds: {pool_warning: 0.7}", "such as 70%"),
        ("thresholds: {pool_warning: 170}", "such as 70%"),
        ("thresholds: {pool_warning: 95}", "above pool_critical"),
        ("thresholds: {pool_warnig: 60}", "Did you mean pool_warning"),
        ("thresholds: {look_back: 24}", "such as 12h"),
        ("thresholds: {look_back: 30d}", "5m to 14d"),
        ("thresholds: false", "key: value"),
        ("waivers: [{rule: function-stoped}]", "Did you mean function-stopped"),
        ("waivers: [{rule: pool-claimed, resource: a, reason: b}]", "lacks the key 'until'"),
        ("waivers: [{rule: pool-claimed, resource: a, reason: ' ', until: 2030-01-01}]", "empty"),
        ("waivers: [{rule: pool-claimed, resource: a, reason: b, until: 1/2/2030}]", "YYYY-MM-DD"),
        ("alarms: {topic: 'on call'}", "not an SNS topic"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_aws_is_asked(cli, sandbox, section, said):
    configure(f"audit:\n  {section}\n")
    err = cli("audit", exits=2).err
    assert ("line 2" in err, said in err, sandbox.calls) == (True, True, [])


def test_thresholds_come_from_the_file(cli, sandbox):
    report(sandbox, "ClaimedAccountConcurrency", 500, ago=3 * 86400)
    configure(
        "audit:\n  waivers:\n  thresholds: {look_back: 7d, pool_warning: 40, pool_critical: 50%}"
    )
    assert [finding["severity"] for finding in found(cli, "pool-claimed")] == ["critical"]


def test_the_documented_defaults_are_the_defaults(tmp_path):
    (text,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.DOTALL)
    (file := tmp_path / "documented.yaml").write_text(text)
    section = read_audit_section(file)
    assert section.thresholds.model_fields_set == set(type(section.thresholds).model_fields)
    assert (section.thresholds.model_dump(), section.tuning.refusals_a_minute) == (
        AuditSection().thresholds.model_dump(),
        AuditSection().tuning.refusals_a_minute,
    )


def test_every_rule_and_alarm_has_a_playbook_and_is_documented():
    assert sorted(audit_report.CHECKS) == sorted(AUDITED)
    index = (ROOT / "playbooks/README.md").read_text()
    for page in {*(rule.playbook for rule in RULES.values()), *needs.PLAYBOOKS.values()}:
        assert f"({page}.md)" in index
        assert (ROOT / f"playbooks/{page}.md").exists()
    manual = (ROOT / "docs/audit.md").read_text()
    assert [rule for rule in AUDITED if f"| `{rule}` |" not in manual] == []


def test_a_finding_links_to_a_page_that_exists_from_any_folder(cli, monkeypatch, tmp_path):
    assert Path(found(cli)[0]["playbook"]) == ROOT / "playbooks/nightly-audit.md"
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    for source, target in build["targets"]["wheel"]["force-include"].items():
        shutil.copytree(ROOT / source, tmp_path / target)
    monkeypatch.setattr(playbooks, "_PACKAGE", tmp_path / "throttlectl")
    page = Path(found(cli)[0]["playbook"])
    assert page.is_relative_to(tmp_path)
    links = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert {(page.parent / link).exists() for link in links} == {True}


def test_playbooks_can_live_elsewhere(cli):
    configure("audit: {playbooks: 'https://wiki.example/ops/'}")
    assert found(cli)[0]["playbook"] == "https://wiki.example/ops/nightly-audit.md"


def test_prometheus(cli, sandbox, build):
    build.function("worker", 0)
    for _ in range(2):
        PlanBuilder(sandbox).plan('a"\\\n} 1')
    lines = cli("audit -o prometheus --fail-on never").out.splitlines()
    label = r'\w+="(?:[^"\\]|\\["\\n])*"'
    series = [
        re.fullmatch(rf"(\w+\{{{label}(?:,{label})*\}}) (\d+)", x) for x in lines if x[0] != "#"
    ]
    samples = {sample[1].removeprefix("throttlectl_audit_"): int(sample[2]) for sample in series}
    assert len(samples) == len(series)
    where = 'account="123456789012",region="us-east-1"'
    assert samples[f"complete{{{where}}}"] == 1
    counts = [
        samples[f'findings{{{where},severity="{s}"}}'] for s in ("critical", "warning", "info")
    ]
    assert counts == [1, 0, 4]  # Two plans, and the two alarms that an account needs.
    sandbox.faults.inject("deny", "GetMetricData")
    assert 'severity="warning"' not in cli("audit -o prometheus", exits=5).out


@pytest.mark.parametrize("format_", ["table", "tsv", "markdown"])
def test_names_stay_text(cli, sandbox, format_):
    name = "=x\x1b[2J\t$(id) <b>"
    http_api(sandbox, name, default=(0, 0))
    out = cli(f"audit -o {format_}", exits=4).out
    assert "\x1b" not in out
    assert "\t=x" not in out
    fix = found(cli, "stage-blocked")[0]["fix"]
    echoed = subprocess.run(["bash", "-c", f"printf '%s\\0' {fix}"], capture_output=True, text=True)
    assert echoed.stdout.split("\0")[3] == name


def test_the_playbooks_crontab_line_needs_nothing_from_the_environment(cli, build, tmp_path):
    page = (ROOT / "playbooks/nightly-audit.md").read_text()
    (line,) = re.findall(r"^(?:[0-9*]+ ){5}(.*)", page, re.MULTILINE)
    assert "%" not in line  # cron would end the command there
    program, *words = shlex.split(line)
    config = words[words.index("--config") + 1]
    assert Path(program).is_absolute()
    assert Path(config).is_absolute()
    (tmp_path / "config.yaml").write_text("")
    (tmp_path / ".aws").mkdir()
    profile = words[words.index("--profile") + 1]
    (tmp_path / ".aws/config").write_text(
        f"[profile {profile}]\naws_access_key_id = cron\naws_secret_access_key = dummy\n"
    )
    line = line.replace(program, THROTTLECTL).replace(config, str(tmp_path / "config.yaml"))
    to_the_sandbox = {"AWS_ENDPOINT_URL": cli.sandbox.endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
    bare = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "LOGNAME": "ops"} | to_the_sandbox

    def cron():
        done = subprocess.run(["/bin/sh", "-c", line], env=bare, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert cron() == (0, "")
    build.function("worker", 0)
    code, mail = cron()
    assert (code, "worker is stopped" in mail) == (4, True)


def test_a_slow_list_of_pipes_is_waited_for(cli, sandbox, monkeypatch):
    monkeypatch.setattr("throttlectl.account.own_triggers.LOOKUP_SECONDS", 0)
    sandbox.build.function("f")
    sandbox.build.pipe("feed", sandbox.build.queue("jobs"), "f")
    sandbox.faults.inject("hang", "ListPipes", seconds=1)
    assert "Incomplete" not in cli("audit --fail-on never").err
