"""A kill of many functions asks once, stops each as its checks come in, and sums up."""

import pytest

RESERVE = "PutFunctionConcurrency"


@pytest.fixture
def fleet(build):
    names = build.functions(40, reserved=2, tags={"team": "x"})
    for name in names:
        build.trigger(name, f"arn:aws:sqs:us-east-1:123456789012:{name}-queue")
    return names


def stopped_in_order(sandbox):
    return [call.params["FunctionName"] for call in sandbox.calls if call.operation == RESERVE]


def test_it_asks_before_it_checks_and_stops_the_busiest_first(cli, sandbox, build, fleet, state):
    start = state()
    build.metric("AWS/Lambda", "ConcurrentExecutions", {"FunctionName": fleet[-1]}, [400])
    checks_at_the_question = []

    def answer():
        checks_at_the_question.append(sandbox.count("ListAliases"))
        return "y"

    result = cli("kill --tag team=x", answers=[answer])
    assert checks_at_the_question == [0]
    assert f"the busiest first: {fleet[-1]}, " in result.err
    assert fleet[-1] in stopped_in_order(sandbox)[:20]
    operations = [call.operation for call in sandbox.calls]
    assert "ListAliases" in operations[operations.index(RESERVE) :]
    assert "40 x reserved concurrency  2 -> 0 (stopped)  done" in result.out
    assert len(result.text.splitlines()) < 40
    cli("restore --tag team=x --yes")
    assert state() == start


def test_each_function_takes_three_of_lambdas_scarce_calls_and_two_to_restore(
    cli, teammate, sandbox, fleet
):
    def scarce_calls():
        plentiful = ("GetFunction", "GetPolicy")
        calls = [c for c in sandbox.calls if c.service == "lambda" and c.operation not in plentiful]
        sandbox.calls.clear()
        return len(calls)

    assert len(cli("kill --tag team=x --yes -o json").json["steps"]) == 80
    assert scarce_calls() <= 3 * 40 + 5
    teammate("restore --tag team=x --yes")
    assert scarce_calls() <= 2 * 40 + 5


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("n", 5)])
def test_those_that_would_lose_events_share_one_question(cli, build, fleet, state, answer, code):
    for name in fleet[:6]:
        build.caller(name, "s3.amazonaws.com")
    told = cli("kill --tag team=x", answers=["y", answer], exits=code).err
    assert "S3 invokes it" in told
    assert "Go ahead with all 6" in told
    assert [state()[name] for name in fleet[5:7]] == [2 if code else 0, 0]


def test_provisioned_concurrency_is_cleared_where_it_is_in_the_way(cli, build, fleet, state):
    build.alias(fleet[3], "live")
    build.provision(fleet[3], "live", 1)
    start = state()
    id_ = cli("kill --tag team=x --yes -o json").json["id"]
    assert state()[fleet[3]] == 0
    cli(f"undo {id_} --yes")
    assert state() == start


def test_a_typo_among_many_names_stops_nothing(cli, fleet, writes):
    cli("kill --yes nonesuch", *fleet, exits=1)
    assert writes() == []


def test_a_dry_run_makes_every_check(cli, build, fleet, writes):
    build.caller(fleet[7], "s3.amazonaws.com")
    rehearsed = cli("kill --tag team=x --dry-run -o json", exits=3).json
    assert [held["resource"] for held in rehearsed["held"]] == [fleet[7]]
    assert (len(rehearsed["steps"]), writes()) == (80, [])
