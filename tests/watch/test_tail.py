import json
import signal

import pytest

from tests.watch.scenes import claim, line_with, publish, row

ONCE = "tail --once -o json"


def test_the_incident_shows_victims_worst_first_and_names_the_culprit(cli, incident):
    seen = cli(ONCE).json
    assert (seen["account"]["limit"], seen["account"]["claimed"]) == (1000, 1000)
    throttles = [each["throttles"] for each in seen["functions"]]
    assert throttles == sorted(throttles, reverse=True)
    assert seen["culprit"] == "order-worker"
    assert (row(seen, "reports")["reserved"], row(seen, "reports")["state"]) == (20, "at cap")
    assert (row(seen, "checkout")["reserved"], row(seen, "checkout")["throttling"]) == (None, True)
    assert (row(seen, "billing")["throttles"], row(seen, "billing")["throttling"]) == (0, False)
    assert incident.count("PutParameter") == 0


def test_a_runaway_without_any_throttle_is_named(cli, sandbox):
    names = sandbox.build.functions(60)
    publish(sandbox, "Throttles", {name: [50, 50] for name in names[1:]})
    publish(sandbox, "ConcurrentExecutions", {names[0]: [900, 900], names[1]: [5, 5]})
    seen = cli(ONCE).json
    assert (seen["culprit"], row(seen, names[0])["throttles"]) == (names[0], None)
    assert seen["account"]["other_throttling_functions"] == 40
    assert "4,000 more throttles in 40 other functions" in cli("tail --once").out


@pytest.mark.parametrize(("claimed", "named"), [(699, False), (700, True)])
def test_consumers_are_named_from_seventy_percent(cli, sandbox, claimed, named):
    sandbox.build.function("hog")
    publish(sandbox, "ConcurrentExecutions", {"hog": [claimed]})
    claim(sandbox, claimed)
    text = cli("tail --once").out
    assert ("Top users  hog" in text, "HIGH" in text) == (named, named)


def test_old_partial_and_missing_points_are_told_apart(cli, sandbox):
    for name in ("old", "partial", "idle"):
        sandbox.build.function(name)
    publish(sandbox, "Throttles", {"old": [9] + [None] * 12, "partial": [40, 0, None]})
    seen = cli(ONCE).json
    assert [(f["name"], f["throttles"], f["throttling"]) for f in seen["functions"]] == [
        ("partial", 40, True),
        ("old", None, False),
        ("idle", None, False),
    ]
    assert seen["account"]["claimed"] is None
    assert line_with(cli("tail --once").out, "idle").split()[-5:] == ["-", "-", "-/none", "-", "-"]


@pytest.mark.parametrize(("since", "total"), [("5m", None), ("1h", 3), ("6h", 10), ("14d", 10)])
def test_since_looks_back(cli, sandbox, since, total):
    sandbox.build.function("nightly")
    publish(sandbox, "Throttles", {"nightly": [7] + [None] * 200 + [3]}, ending_minutes_ago=40)
    seen = row(cli(ONCE, "--since", since).json, "nightly")
    assert (seen["throttles"], seen["throttling"]) == (total, False)


def test_a_function_listed_late_is_tracked_down_when_that_is_cheap(cli, sandbox):
    names = sandbox.build.functions(60)
    publish(sandbox, "Throttles", {names[0]: [5], names[1]: [70]}, unlisted=[names[1]])
    seen = cli(ONCE).json
    assert (seen["functions"][0]["name"], seen["account"]["unaccounted_throttles"]) == (names[1], 0)


def test_in_a_large_account_it_is_shown_as_unaccounted_for(cli, sandbox):
    names = sandbox.build.functions(201)
    publish(sandbox, "Throttles", {names[0]: [5], names[1]: [70]}, unlisted=[names[1]])
    assert "70 throttles unaccounted for" in cli("tail --once").out
    assert (sandbox.count("ListFunctions"), sandbox.count("GetFunction")) == (0, 1)


def test_stopped_functions_show_without_metrics(cli, teammate, sandbox):
    sandbox.build.function("by-hand", 0)
    assert "STOPPED" in line_with(cli("tail --once").out, "by-hand ")
    killed = sandbox.build.functions(60)[7]
    teammate(f"kill {killed} -y --reason loop")
    text = cli("tail --once").out
    assert "STOPPED" in line_with(text, f"{killed}*")
    assert "by teammate" in line_with(text, "* kill")


def test_dropped_events_earn_a_row(cli, sandbox):
    names = sandbox.build.functions(60)
    publish(sandbox, "Throttles", {names[0]: [0]})
    publish(sandbox, "AsyncEventsDropped", {names[9]: [4, 4]})
    first = cli(ONCE).json["functions"][0]
    assert (first["name"], first["state"], first["dropped"]) == (names[9], "dropping", 8)


def test_named_functions_are_the_only_rows_but_the_culprit_is_still_named(cli, incident):
    seen = cli(ONCE, "search", "billing:live").json
    assert [each["name"] for each in seen["functions"]] == ["search", "billing"]
    assert seen["culprit"] == "order-worker"
    assert "Did you mean search?" in cli("tail serach --once", exits=1).err


def test_a_stage_shows_lambdas_throttles_as_5xx(cli, incident):
    (stage,) = cli(ONCE, "--stage", "shop:prod").json["stages"]
    assert stage["name"] == "shop:prod"
    assert 0 < stage["5xx"] < stage["requests"]
    assert "has no stage" in cli("tail --once --api shop:dev", exits=1).err


@pytest.mark.parametrize(
    "words", ["--since soon", "--since 1m", "--since 15d", "--api shop", "--interval 0", "'a b'"]
)
def test_bad_usage_reads_no_metric(cli, sandbox, words):
    cli(f"tail --once {words}", exits=2)
    assert sandbox.metrics_requested == 0


def test_denied_metrics_are_unknown_not_quiet(cli, incident):
    cli("kill order-worker -y")
    incident.faults.inject("deny", service="cloudwatch")
    result = cli(ONCE, exits=5)
    killed = row(result.json, "order-worker")
    assert (killed["reserved"], killed["throttling"]) == (0, None)
    assert "cloudwatch:GetMetricData" in killed["error"]
    assert "unknown" in line_with(cli("tail --once", exits=5).out, "checkout")


def test_without_list_metrics_the_functions_are_still_found(cli, incident):
    incident.faults.inject("deny", "ListMetrics")
    assert cli(ONCE, exits=5).json["culprit"] == "order-worker"


def test_an_unreadable_cap_is_not_shown_as_none(cli, incident):
    for operation in ("GetFunction", "GetFunctionConcurrency"):
        incident.faults.inject("deny", operation)
    text = cli("tail --once", exits=5).out
    assert "20/?" in line_with(text, "reports")
    assert "no cap" not in text


def test_nothing_readable_is_a_failure(cli, incident):
    incident.faults.inject("expired")
    assert "Sign in" in cli("tail", exits=1).err


def test_tsv_and_markdown(cli, incident):
    header, *rows = [line.split("\t") for line in cli("tail --once -o tsv").out.splitlines()]
    reports = dict(zip(header, next(each for each in rows if each[0] == "reports"), strict=True))
    assert (reports["cap"], reports["dropped"]) == ("20", "")
    assert "| order-worker | TOP USER" in cli("tail --once -o markdown").out


def test_a_pipe_gets_a_document_a_line_and_ctrl_c_is_no_error(cli, incident):
    with cli.start("tail -o json --interval 1") as process:
        frames = [json.loads(process.stdout.readline()) for _ in range(2)]
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
    assert [(frame["culprit"], frame["stale"]) for frame in frames] == [("order-worker", False)] * 2


def test_it_stops_paying_when_its_reader_leaves(cli, incident):
    with cli.start("tail --interval 1") as process:
        assert "\x1b" not in process.stdout.readline()
        process.stdout.close()
        assert process.wait(20) == 0


@pytest.mark.parametrize(
    ("values", "word"), [([9] + [None] * 7 + [0], "earlier"), ([9] + [0] * 8, "recovered")]
)
def test_a_recovery_needs_a_settled_minute(cli, sandbox, values, word):
    sandbox.build.function("api")
    publish(sandbox, "Throttles", {"api": values})
    assert row(cli(ONCE).json, "api")["state"] == word


def test_metrics_that_have_stopped_arriving_are_flagged(cli, sandbox):
    sandbox.build.function("api")
    publish(sandbox, "Throttles", {"api": [9]}, ending_minutes_ago=8)
    assert "NOT CURRENT" in line_with(cli("tail --once").out, "Data")
    publish(sandbox, "Throttles", {"api": [9]}, ending_minutes_ago=3)
    assert "NOT CURRENT" not in cli("tail --once").out


def test_a_calm_table_says_that_it_does_not_watch_apis(cli, sandbox):
    sandbox.build.function("api")
    publish(sandbox, "Throttles", {"api": [0]})
    assert "APIs are not watched here" in cli("tail --once").out
    publish(sandbox, "Throttles", {"api": [9]})
    assert "APIs are not watched here" not in cli("tail --once").out
