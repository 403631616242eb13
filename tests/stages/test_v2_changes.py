import pytest

from tests.driver import shared_records, suggestions
from tests.stages.helpers import delete_route, route_throttles, routes, update_route
from throttlectl.sandbox.api_builder import http_api, websocket_api

STAGE = "store '$default'"
ROUTE = f"{STAGE} --method 'GET /a'"
METERED = {"DetailedMetricsEnabled": True}


def test_a_first_default_says_what_cannot_be_had_back(cli, teammate, sandbox):
    api = http_api(sandbox, "store")
    preview = cli(f"stage set {STAGE} --rate 100 --burst 50 --dry-run").text
    assert "cannot unset" in preview
    assert "Terraform" in preview
    change = cli(f"stage set {STAGE} --rate 100 --burst 50 --yes -o json").json
    assert "the account's limit" in teammate(f"undo {change['id']} --yes").text
    assert route_throttles(sandbox, api) == {"*": (10_000, 5_000)}
    assert cli("history --open -o json").json == []
    assert "Nothing to change" in cli(f"stage unset {STAGE} --yes").text


def test_neither_unset_nor_a_rate_alone_writes_zero(cli, sandbox):
    limited, bare = http_api(sandbox, "a", default=(100, 100)), http_api(sandbox, "c")
    http_api(sandbox, "b", default=(0, 0))
    cli("stage unset a '$default' --yes")
    cli("stage set c '$default' --rate 30 --yes")
    assert route_throttles(sandbox, limited) == {"*": (10_000, 5_000)}
    assert route_throttles(sandbox, bare) == {"*": (30, 60)}
    assert [row["default"]["blocked"] for row in cli("stage list -o json").json] == [0, 1, 0]


def test_any_stays_any(cli, sandbox):
    api = http_api(sandbox, "store", ["ANY /{proxy+}"])
    cli(f"stage set {STAGE} --method 'any /{{proxy+}}' --rate 5 --yes")
    assert route_throttles(sandbox, api)["ANY /{proxy+}"] == (5, 10)
    refusal = cli(f"stage set {STAGE} --method 'GET /{{proxy+}}' --rate 5 --yes", exits=1)
    assert "Did you mean ANY /{proxy+}?" in refusal.text


def test_a_new_route_entry_keeps_the_stages_logging_and_metrics(cli, sandbox):
    options = METERED | {"LoggingLevel": "INFO"}
    api = websocket_api(sandbox, "chat", settings={"*": options})
    cli("stage set chat prod --method '$connect' --rate 5 --yes")
    assert routes(sandbox, api, "prod")["$connect"].items() >= options.items()
    cli("undo --yes")
    assert list(routes(sandbox, api, "prod")) == ["*"]


def test_unset_keeps_a_routes_metrics_and_its_undo_spares_later_choices(cli, sandbox):
    api = http_api(
        sandbox, "store", ["GET /a"], throttles={"GET /a": (5, 5)}, settings={"GET /a": METERED}
    )
    cli(f"stage unset {ROUTE} --yes")
    assert routes(sandbox, api)["GET /a"] == METERED
    update_route(sandbox, api, "GET /a", DetailedMetricsEnabled=False)
    cli("undo --yes")
    assert route_throttles(sandbox, api)["GET /a"] == (5, 5)
    assert not routes(sandbox, api)["GET /a"]["DetailedMetricsEnabled"]


def test_undo_keeps_metrics_that_our_entry_has_gained(cli, sandbox):
    api = http_api(sandbox, "store", ["GET /a"])
    cli(f"stage set {ROUTE} --rate 5 --yes")

    def add_metrics():
        update_route(sandbox, api, "GET /a", **METERED)
        return "y"

    assert "after the preview" in cli("undo", answers=[add_metrics], exits=3).text
    cli("undo --yes")
    assert routes(sandbox, api)["GET /a"] == METERED


def test_a_rebuild_that_is_cut_off_is_finished_by_undoing_again(cli, sandbox):
    api = http_api(sandbox, "store", ["GET /a"], settings={"GET /a": METERED})
    cli(f"stage set {ROUTE} --rate 5 --yes")
    sandbox.faults.inject("deny", "UpdateStage")
    assert "could not be put back" in cli("undo --yes", exits=5).text
    sandbox.faults.clear()
    cli("undo --yes")
    assert routes(sandbox, api)["GET /a"] == METERED


def test_clamp_leaves_a_route_with_no_throttle_to_follow_the_default(cli, sandbox):
    api = http_api(
        sandbox,
        "store",
        ["GET /a", "GET /b"],
        throttles={"GET /b": (900, 9)},
        settings={"GET /a": METERED},
    )
    cli(f"stage clamp {STAGE} --rate 50 --yes")
    assert route_throttles(sandbox, api) == {
        "*": (50, 100),
        "GET /b": (50, 9),
        "GET /a": (None,) * 2,
    }
    assert sandbox.count("UpdateStage") == 1


def test_dead_route_settings_are_named_and_removed_first(cli, sandbox):
    api = http_api(sandbox, "store", default=(90, 90), throttles={"GET /gone": (1, 1)})
    cli(f"stage clamp {STAGE} --rate 100 --yes")
    assert "GET /gone" in routes(sandbox, api), "with nothing to write, nothing is removed"
    result = cli(f"stage clamp {STAGE} --rate 5 --yes")
    assert "GET /gone" in result.err
    assert "cannot be undone" in result.err
    assert "cannot be put back" in cli("undo --yes").text
    assert route_throttles(sandbox, api) == {"*": (90, 90)}


def test_show_gives_the_command_that_removes_dead_route_settings(cli, sandbox):
    api = http_api(sandbox, "store", throttles={"GET /gone": (1, 1)})
    cli.paste(*suggestions(cli(f"stage show {STAGE}").text), "--yes")
    assert list(routes(sandbox, api)) == ["*"]


@pytest.mark.parametrize("deleted", ["GET /a", "GET /b"])
def test_undo_gets_past_routes_deleted_since(cli, sandbox, deleted):
    own = {"GET /a": (80, 80), "GET /b": (1, 1)}
    api = http_api(sandbox, "store", own, default=(90, 90), throttles=own)
    cli(f"stage clamp {STAGE} --rate 5 --yes")
    delete_route(sandbox, api, deleted)
    assert "no longer exist" in cli("undo --yes").text
    del own[deleted]
    assert route_throttles(sandbox, api) == {"*": (90, 90), **own}
    assert shared_records(sandbox) == {}


def test_undo_does_not_bring_back_settings_for_a_deleted_route(cli, sandbox):
    api = http_api(sandbox, "store", ["GET /a"], throttles={"GET /a": (5, 5)})
    cli(f"stage unset {ROUTE} --yes")
    delete_route(sandbox, api, "GET /a")
    assert "no longer exists" in cli("undo --yes").text
    assert list(routes(sandbox, api)) == ["*"]
    assert cli("history --open -o json").json == []


def test_a_quick_create_stage_is_tried_with_a_warning(cli, sandbox):
    http_api(sandbox, "store", managed=True)
    assert "may refuse" in cli(f"stage set {STAGE} --rate 5 --yes").text


def test_every_write_works_with_least_privilege(cli, sandbox):
    api = http_api(sandbox, "store", ["GET /a/{id}"], throttles={"GET /gone/{id}": (1, 1)})
    sandbox.faults.policy = cli("iam-policy").json
    cli(f"stage set {STAGE} --method 'GET /a/{{id}}' --rate 5 --yes")
    cli("undo --yes")
    assert list(routes(sandbox, api)) == ["*"]


def test_a_retry_does_not_raise_the_limit_that_it_conflicted_with(cli, sandbox):
    api = http_api(sandbox, "store", ["GET /a"], throttles={"GET /a": (90, 90)})
    sandbox.faults.inject("conflict", "UpdateStage", times=1)
    sandbox.faults.after_call = lambda call: (
        call.operation == "UpdateStage"
        and update_route(sandbox, api, "GET /a", ThrottlingRateLimit=1)
    )
    assert "Someone changed it" in cli(f"stage clamp {ROUTE} --rate 50 --yes", exits=3).err
    assert route_throttles(sandbox, api)["GET /a"] == (1, 90)
