import pytest

from tests.driver import suggestions
from throttlectl.sandbox.services.functions import Lambda


def test_list_tells_unset_from_stopped_and_shows_the_pool(cli, build):
    build.function("a")
    build.function("b", 0)
    build.function("c", 745)
    assert cli("concurrency list -o json").json == [
        {"name": "a", "reserved": None},
        {"name": "b", "reserved": 0},
        {"name": "c", "reserved": 745},
    ]
    assert "limit 1,000, reserved 745, can still reserve 155" in cli("concurrency list").out
    assert cli("concurrency list -o tsv").out == "name\treserved\na\t\nb\t0\nc\t745\n"


def test_list_reads_every_page_and_marks_what_it_could_not_read(cli, sandbox, build):
    names = build.functions(120, reserved=1)
    sandbox.faults.inject("deny", when=lambda call: call.params.get("FunctionName") == names[60])
    rows = cli("concurrency list -o json", exits=5).json
    assert [row["name"] for row in rows] == names
    assert [row["name"] for row in rows if "error" in row] == [names[60]]
    assert "unknown" in cli("concurrency list", exits=5).out


def test_list_works_without_get_function(cli, sandbox, worker):
    sandbox.faults.inject("deny", "GetFunction")
    assert cli("concurrency list -o json").json == [{"name": "worker", "reserved": 20}]


def test_show(cli, worker):
    shown = cli("concurrency show worker -o json").json
    assert (shown["name"], shown["reserved"], shown["provisioned"]) == ("worker", 20, {})
    assert [trigger["source"] for trigger in shown["triggers"]] == ["jobs"]


def test_set_lowers_the_trigger_too_but_not_below_two(cli, worker, state):
    cli("concurrency set worker 5 --yes")
    assert state() == {"worker": 5, "jobs": ("Enabled", 5)}
    warning = cli("concurrency set worker 1 --yes").err
    assert "cannot go below 2" in warning
    assert "dead-letter" in warning
    assert state() == {"worker": 1, "jobs": ("Enabled", 2)}


@pytest.mark.parametrize(
    ("before", "cap", "after"),
    [
        ([None], 10, [10]),
        ([None], 1500, [None]),
        ([20, 20], 10, [5, 5]),
        ([2, None], 10, [2, 8]),
        ([3, 4], 10, [3, 4]),
        ([None, None, None], 10, [3, 3, 4]),
    ],
)
def test_queues_share_the_cap(cli, sandbox, build, state, before, cap, after):
    sandbox.set_account_limit(5000)
    build.function("f")
    for position, maximum in enumerate(before):
        build.trigger("f", build.queue(f"q{position}"), max_concurrency=maximum)
    cli(f"concurrency set f {cap} --yes")
    assert [state()[f"q{position}"][1] for position in range(len(before))] == after


def test_a_small_account_can_reserve_nothing(cli, sandbox, build, state):
    sandbox.set_account_limit(10)
    build.function("f")
    build.trigger("f", build.queue("jobs"))
    refusal = cli("concurrency set f 2 --yes", exits=1).err
    assert "can reserve nothing" in refusal
    assert "limit is 10" in refusal
    assert state() == {"f": None, "jobs": ("Enabled", None)}


def test_the_largest_reservation_counts_the_functions_own(cli, worker):
    assert "at most 900" in cli("concurrency set worker 901 --yes", exits=1).err
    cli("concurrency set worker 900 --yes")


@pytest.mark.parametrize("number", ["-5", "1.5", "many", "99999999999"])
def test_a_bad_number_is_named(cli, worker, writes, number):
    assert "Invalid value for 'N'" in cli(f"concurrency set worker {number} --yes", exits=2).err
    assert writes() == []


def test_provision(cli, build, state):
    build.function("f", 10)
    build.alias("f", "live")
    assert "f:ALIAS" in cli("concurrency provision f 5 --yes", exits=2).err
    assert "no alias" in cli("concurrency provision f:lvie 5 --yes", exits=1).err
    assert "Raise the reservation" in cli("concurrency provision f:live 11 --yes", exits=1).err
    assert "$LATEST is throttled" in cli("concurrency provision f:live 10 --yes").err
    assert "concurrency provision f:live 4" in cli("concurrency set f 5 --yes", exits=1).err
    cli("concurrency provision f:live 0 --yes")
    assert state() == {"f": 10}


def test_resume_brings_back_only_what_was_paused(cli, build, worker, state):
    build.trigger("worker", build.queue("retired"), enabled=False)
    start = state()
    cli("trigger pause worker --yes")
    assert [t["enabled"] for t in cli("trigger list worker -o json").json] == [False, False]
    assert "retired stays off" in cli("trigger resume worker --yes").err
    assert state() == start
    cli("trigger resume worker --source retired --yes")
    assert state()["retired"][0] == "Enabled"


def test_trigger_set_applies_to_queues_only(cli, build, worker, state):
    build.function("reader")
    build.trigger("reader", build.stream("ledger"))
    assert "Only SQS" in cli("trigger set reader --max-concurrency 5 --yes", exits=1).err
    cli("trigger set worker --max-concurrency 1 --yes", exits=2)
    assert "It has: jobs" in cli("trigger pause worker --source job --yes", exits=1).err
    assert "more than worker's reservation" in cli("trigger set worker --max-concurrency 30 -y").err
    assert state()["jobs"] == ("Enabled", 30)


def test_resuming_twice_leaves_a_retired_trigger_off(cli, build, worker, state):
    build.trigger("worker", build.queue("retired"), enabled=False)
    start = state()
    for line in ("trigger pause", "trigger resume", "trigger resume"):
        cli(f"{line} worker --yes")
    assert state() == start


def test_resume_does_not_guess_when_the_records_cannot_be_read(
    cli, teammate, sandbox, build, worker, writes
):
    build.trigger("worker", build.queue("retired"), enabled=False)
    teammate("trigger pause worker --yes")
    sandbox.faults.inject("deny", service="ssm")
    assert f"--source {worker}" in cli("trigger resume worker --yes", exits=1).err
    assert len(writes()) == 1


@pytest.mark.parametrize("original", [None, 50])
@pytest.mark.parametrize(
    ("line", "highest"), [("set mail 200", 200), ("set mail 30", 30), ("unset mail", None)]
)
def test_what_a_cap_lowered_comes_back_with_it(
    cli, teammate, build, state, original, line, highest
):
    build.function("mail")
    build.trigger("mail", build.queue("outbox"), max_concurrency=original)
    cli("concurrency set mail 5 --yes")
    cli("concurrency set mail 3 --yes")
    teammate(f"concurrency {line} --yes")
    assert state()["outbox"][1] == min(filter(None, [original, highest]), default=None)
    teammate("undo --yes")
    assert state() == {"mail": 3, "outbox": ("Enabled", 3)}


@pytest.mark.parametrize("line", ["set worker 200", "unset worker"])
def test_any_other_maximum_below_the_new_cap_stays_and_is_named(cli, worker, state, line):
    cli("trigger set worker --max-concurrency 7 --yes")
    assert "jobs still drives at most 7" in cli(f"concurrency {line} --yes").err
    assert state()["jobs"] == ("Enabled", 7)


def test_kafka_triggers_are_told_apart_by_topic(cli, sandbox, build):
    build.function("f")
    for topic in ("clicks", "views"):
        sandbox.client("lambda").create_event_source_mapping(
            FunctionName="f",
            EventSourceArn="arn:aws:kafka:us-east-1:123456789012:cluster/events/0a1b",
            Topics=[topic],
        )
    assert "events/clicks" in cli("trigger list").out
    cli("trigger pause f --source clicks --yes")
    listed = cli("trigger list -o json").json
    assert [(t["topic"], t["enabled"]) for t in listed] == [("clicks", False), ("views", True)]


def test_failed_provisioned_concurrency_is_shown_and_can_be_retried(cli, sandbox, build):
    build.function("f")
    build.alias("f", "live")
    build.provision("f", "live", 10)
    with sandbox.region() as region:
        region.state(Lambda).functions["f"].provisioned["live"] |= {
            "Status": "FAILED",
            "StatusReason": "FUNCTION_ERROR_INIT_FAILURE",
            "AllocatedProvisionedConcurrentExecutions": 0,
        }
    shown = cli("concurrency show f").out
    assert "10 on live (failed, 0 allocated)" in shown
    assert "FUNCTION_ERROR_INIT_FAILURE" in shown
    cli.paste(suggestions(shown)[0], "--yes")
    assert cli("concurrency show f -o json").json["provisioning"]["live"]["status"] == "READY"
    assert cli("history --open -o json").json == []
