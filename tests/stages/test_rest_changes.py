from dataclasses import replace

import pytest

from tests.driver import shared_records, suggestions
from tests.stages.helpers import entries, patch, throttles
from throttlectl.limits.stages.settings import RestThrottle
from throttlectl.sandbox.api_builder import rest_api, set_account_throttle

SEND = "shop prod --method 'POST /send'"


def test_clamp_lowers_what_is_above_raises_nothing_and_undoes_exactly(cli, teammate, sandbox):
    own = {"GET /landing": (2000, 1000), "GET /health": (2, 2), "GET /mixed": (10, 400)}
    api = rest_api(sandbox, "shop", own, default=(1000, 500), throttles=own)
    start = entries(sandbox, api)
    change = cli("stage clamp shop prod --rate 50 --burst 25 --yes -o json").json
    assert throttles(sandbox, api) == {
        "*/*": (50, 25),
        "~1landing/GET": (50, 25),
        "~1health/GET": (2, 2),
        "~1mixed/GET": (10, 25),
    }
    assert (sandbox.count("UpdateStage"), sandbox.count("GetDeployment")) == (1, 0)
    assert "Nothing to change" in cli("stage clamp shop prod --rate 60 --yes").text
    teammate(f"undo {change['id']} --yes")
    assert entries(sandbox, api) == start
    assert shared_records(sandbox) == {}


@pytest.mark.parametrize(("default", "after"), [((1000, 500), (50, 100)), ((10, 5), (10, 5))])
def test_clamp_pins_an_entry_at_minus_one_without_raising_it(cli, sandbox, default, after):
    api = rest_api(sandbox, "shop", default=default, throttles={"GET /": (-1, -1)})
    cli("stage clamp shop prod --rate 50 --yes")
    assert throttles(sandbox, api)["~1/GET"] == after
    cli("undo --yes")
    assert throttles(sandbox, api)["~1/GET"] == (-1, -1)


def test_clamp_of_one_method_starts_from_the_limit_in_force(cli, sandbox):
    api = rest_api(sandbox, "shop", ["POST /send", "GET /"], default=(100, 10))
    cli(f"stage clamp {SEND} --rate 200 --yes")
    assert throttles(sandbox, api) == {"*/*": (100, 10)}
    cli(f"stage clamp {SEND} --rate 20 --yes")
    assert throttles(sandbox, api) == {"*/*": (100, 10), "~1send/POST": (20, 10)}


def test_shutting_a_stage_is_said_plainly_and_so_is_an_undo_that_shuts_it(cli, sandbox):
    api = rest_api(sandbox, "shop")
    assert "answer 429" in cli("stage clamp shop prod --rate 0 --burst 0 --dry-run").text
    assert throttles(sandbox, api) == {}
    cli("stage clamp shop prod --rate 0 --burst 0 --yes")
    cli("stage set shop prod --rate 5 --yes")
    assert throttles(sandbox, api) == {"*/*": (5, 10)}
    assert "answer 429" in cli("undo --yes").text


def test_caching_and_logging_survive_and_no_entry_is_left_behind(cli, teammate, sandbox):
    api = rest_api(
        sandbox,
        "shop",
        ["GET /items", "POST /send"],
        throttles={"GET /items": (20, 10)},
        settings={"*": {"loggingLevel": "INFO"}, "GET /items": {"cachingEnabled": True}},
    )
    cli("stage unset shop prod --method 'GET /items' --yes")
    start = entries(sandbox, api)
    assert start["~1items/GET"]["cachingEnabled"]
    assert throttles(sandbox, api)["~1items/GET"] == (-1, -1)
    change = cli(f"stage set {SEND} --rate 5 --yes -o json").json
    assert entries(sandbox, api)["~1send/POST"]["loggingLevel"] == "INFO"
    teammate(f"undo {change['id']} --yes")
    assert entries(sandbox, api) == start


def test_throttling_a_post_does_not_start_caching_it(cli, sandbox):
    api = rest_api(
        sandbox, "shop", ["POST /send", "GET /send"], settings={"*": {"cachingEnabled": True}}
    )
    cli(f"stage set {SEND} --method 'GET /send' --rate 5 --yes")
    caching = {key: entry["cachingEnabled"] for key, entry in entries(sandbox, api).items()}
    assert caching == {"*/*": True, "~1send/GET": True, "~1send/POST": False}
    cli("undo --yes")
    assert list(entries(sandbox, api)) == ["*/*"]


@pytest.mark.parametrize(("target", "key"), [(SEND, "~1send/POST"), ("shop prod", "*/*")])
@pytest.mark.parametrize("during_the_question", [False, True])
def test_undo_keeps_an_entry_that_has_gained_logging(
    cli, sandbox, target, key, during_the_question
):
    api = rest_api(sandbox, "shop", ["POST /send"])
    cli(f"stage set {target} --rate 5 --yes")

    def add_logging():
        patch(sandbox, api, f"/{key}/logging/loglevel", "ERROR")
        return "y"

    if during_the_question:
        cli("undo", answers=[add_logging])
    else:
        add_logging()
        assert "keeps its entry" in cli("undo --yes").text
    assert throttles(sandbox, api) == {key: (-1, -1)}
    assert entries(sandbox, api)[key]["loggingLevel"] == "ERROR"
    assert cli("history --open -o json").json == []


def test_undo_removes_our_entry_although_the_default_has_moved_on(cli, sandbox):
    api = rest_api(sandbox, "shop", ["POST /send"], default=(100, 50))
    cli(f"stage set {SEND} --rate 5 --yes")
    patch(sandbox, api, "/*/*/logging/loglevel", "INFO")
    cli("undo --yes")
    assert list(entries(sandbox, api)) == ["*/*"]


def test_an_entry_that_was_removed_comes_back_as_it_was(cli, sandbox):
    api = rest_api(
        sandbox, "shop", ["POST /send"], default=(9, 9), throttles={"POST /send": (5, 5)}
    )
    start = entries(sandbox, api)["~1send/POST"]
    cli(f"stage unset {SEND} --yes")
    assert list(entries(sandbox, api)) == ["*/*"]
    patch(sandbox, api, "/*/*/logging/dataTrace", "true")
    cli("undo --yes")
    assert entries(sandbox, api)["~1send/POST"] == start


@pytest.mark.parametrize(
    ("typed", "keys"),
    [
        ("get /", ["~1/GET"]),
        (" GET  a/{id}/ ", ["~1a~1{id}/GET"]),
        ("GET /~me", ["~1~0me/GET"]),
        ("PUT /{proxy+}", ["~1{proxy+}/PUT"]),
        (
            "ANY /{proxy+}",
            [f"~1{{proxy+}}/{verb}" for verb in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")],
        ),
    ],
)
def test_methods_are_taken_as_people_type_them(cli, sandbox, typed, keys):
    methods = ["GET /", "GET /a/{id}", "GET /~me", "ANY /{proxy+}", "OPTIONS /{proxy+}"]
    api = rest_api(sandbox, "shop", methods)
    cli("stage set shop prod --rate 2.5 --yes --method", typed)
    assert throttles(sandbox, api) == dict.fromkeys(keys, (2.5, 5))
    cli("stage unset shop prod --yes --method", typed)
    assert throttles(sandbox, api) == {}


def test_existing_keys_are_written_in_their_own_spelling(cli, sandbox):
    api = rest_api(
        sandbox, "shop", ["POST /send"], throttles={"send/POST": (9, 9), "POST /send": (8, 8)}
    )
    assert "two entries" in cli("stage show shop prod").text
    cli(f"stage set {SEND} --rate 1 --yes")
    assert throttles(sandbox, api) == {"send/POST": (1, 2), "~1send/POST": (1, 2)}


@pytest.mark.parametrize(
    ("before", "rate", "after"),
    [
        ((100, 10), "50", (50, 10)),
        ((100, 10), "100", (100, 10)),
        ((100, 500), "50", (50, 100)),
        ((100, 10), "200", (200, 400)),
        ((100, 10), "0.2", (0.2, 1)),
        ((100, 0), "50", (50, 100)),
        ((100, 10), "2000", (2000, 1250)),
    ],
)
def test_the_burst_for_a_rate_alone(cli, sandbox, before, rate, after):
    set_account_throttle(sandbox, 2500, 1250)
    api = rest_api(sandbox, "shop", default=before)
    cli(f"stage set shop prod --rate {rate} --yes")
    assert throttles(sandbox, api) == {"*/*": after}


@pytest.mark.parametrize(
    ("arguments", "exits", "said"),
    [
        ("--rate 10001", 3, "account's limit"),
        ("--rate 5 --burst 5001", 3, "account's limit"),
        ("--rate 0 --burst 5", 2, "Only one"),
        ("--rate 5 --burst 0", 2, "Only one"),
        ("--rate -1", 2, "stage unset"),
        ("--rate nan", 2, "--rate must be"),
        ("--rate inf", 2, "--rate must be"),
        ("--rate 5 --method 'POST /reprots'", 1, "Did you mean POST /reports?"),
        ("--rate 5 --method 'GET /a/17'", 1, "Did you mean GET /a/{id}?"),
        ("--rate 5 --method /reports", 2, "a verb and a path"),
        ("--rate 5 --method ''", 2, "empty"),
    ],
)
@pytest.mark.parametrize("verb", ["set", "clamp"])
def test_bad_input_changes_nothing(cli, sandbox, verb, arguments, exits, said):
    rest_api(sandbox, "shop", ["POST /reports", "GET /a/{id}", "ANY /{proxy+}"])
    assert said in cli(f"stage {verb} shop prod {arguments} --yes", exits=exits).text
    assert sandbox.count("UpdateStage") == 0


def test_setting_the_default_names_the_methods_that_escape_it(cli, sandbox):
    api = rest_api(
        sandbox,
        "shop",
        ["GET /", "GET /logged"],
        settings={"GET /logged": {"loggingLevel": "INFO"}},
    )
    result = cli("stage set shop prod --rate 50 --yes")
    assert "GET /logged (rate 10,000, burst 5,000)" in result.text
    cli.paste(suggestions(result.text)[0], "--yes")
    assert set(throttles(sandbox, api).values()) == {(50, 100)}


@pytest.fixture
def sixty(sandbox):
    own = {f"GET /r{index}": (500, 500) for index in range(60)}
    return rest_api(sandbox, "shop", own, default=(1000, 500), throttles=own)


def test_a_long_clamp_is_batched_and_a_conflict_is_retried(cli, sandbox, sixty):
    sandbox.faults.inject("conflict", "UpdateStage", times=1)
    cli("stage clamp shop prod --rate 50 --yes")
    assert set(throttles(sandbox, sixty).values()) == {(50, 100)}
    updates = [call for call in sandbox.calls if call.operation == "UpdateStage"]
    assert [len(call.params["patchOperations"]) for call in updates] == [80, 80, 42]


def test_a_partly_applied_clamp_can_be_undone(cli, teammate, sandbox, sixty):
    start = entries(sandbox, sixty)
    sandbox.faults.inject("deny", "UpdateStage", when=lambda _: sandbox.count("UpdateStage") > 1)
    change = cli("stage clamp shop prod --rate 50 --yes -o json", exits=5).json
    assert list(throttles(sandbox, sixty).values()).count((50, 100)) == 40
    sandbox.faults.clear()
    teammate(f"undo {change['id']} --yes")
    assert entries(sandbox, sixty) == start


def test_setting_one_method_makes_no_spare_calls(cli, sandbox):
    rest_api(sandbox, "shop", ["POST /send"])
    cli(f"stage set {SEND} --rate 5 --yes")
    made = [call.operation for call in sandbox.calls if call.service.startswith("apigateway")]
    assert sorted(made[:3]) == ["GetAccount", "GetApis", "GetRestApis"]
    assert made[3:] == ["GetStage", "GetDeployment", "UpdateStage", "GetStage"]


@pytest.mark.parametrize(
    "forged",
    [{"key": "variables/A"}, {"key": "deploymentId"}, {"stage": ""}, {"options": {"other": 1}}],
)
def test_a_shared_record_can_describe_only_an_entry(forged):
    honest = RestThrottle("abc", "REST", "prod", "~1send/POST", "shop", {})
    assert honest.accepts({"rate": 5.0, "burst": 5})
    assert not honest.accepts({"rate": float("nan"), "burst": 5})
    assert not replace(honest, **forged).accepts({"rate": 5.0, "burst": 5})


def test_a_retry_does_not_raise_the_limit_that_it_conflicted_with(cli, sandbox):
    api = rest_api(sandbox, "shop", default=(1000, 500))
    sandbox.faults.inject("conflict", "UpdateStage", times=1)
    sandbox.faults.after_call = lambda call: (
        call.operation == "UpdateStage" and patch(sandbox, api, "/*/*/throttling/rateLimit", "10")
    )
    assert "Someone changed it" in cli("stage clamp shop prod --rate 50 --yes", exits=3).err
    assert throttles(sandbox, api) == {"*/*": (10, 500)}
    assert sandbox.count("UpdateStage") == 1


def test_only_a_clamp_to_0_is_said_to_shut_the_whole_stage(cli, sandbox):
    own = {"GET /off": (-1, -1), "GET /open": (90, 90)}
    rest_api(sandbox, "shop", own, default=(0, 0), throttles=own)
    assert "every request for GET /off." in cli("stage clamp shop prod --rate 50 --dry-run").text
