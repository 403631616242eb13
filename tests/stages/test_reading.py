import time

import pytest

from tests.stages.helpers import throttles
from throttlectl.account.model import Account
from throttlectl.aws.apis import Api, Kind
from throttlectl.aws.metrics import read_metrics
from throttlectl.common.errors import UsageError
from throttlectl.limits.stages.names import find_api, split_stage
from throttlectl.limits.stages.view import stage_metrics
from throttlectl.sandbox.api_builder import http_api, rest_api, websocket_api
from throttlectl.sandbox.services.apigateway_stages import RestApis

ARN = "arn:aws:apigateway:us-east-1::"


def limits(document):
    return {m["method"]: (m["rate"], m["burst"], m["source"]) for m in document["methods"]}


@pytest.mark.parametrize(
    ("default", "limit", "said"),
    [
        (None, (10_000, 5_000, "account"), "no limit of its own"),
        ((10_000, 5_000), (10_000, 5_000, "account"), "no limit of its own"),
        ((-1, -1), (10_000, 5_000, "account"), "no limit of its own"),
        ((200, 100), (200, 100, "stage"), "stage default"),
        ((0, 0), (0, 0, "stage"), "blocking everything"),
    ],
)
def test_how_a_default_reads(cli, sandbox, default, limit, said):
    rest_api(sandbox, "shop", default=default)
    assert limits(cli("stage show shop prod -o json").json) == {"GET /": limit}
    assert said in cli("stage show shop prod").out


def test_each_method_has_a_limit_and_a_source(cli, sandbox):
    own = {"GET /own": (5, 5), "GET /off": (-1, -1), "GET /free": (10_000, 5_000)}
    methods = [*own, "GET /plain"]
    rest_api(sandbox, "shop", methods, default=(200, 100), throttles=own | {"GET /typo": (0, 0)})
    shown = cli("stage show shop prod -o json").json
    assert limits(shown) == {
        "GET /own": (5, 5, "method"),
        "GET /off": (200, 100, "stage"),
        "GET /free": (10_000, 5_000, "account"),
        "GET /plain": (200, 100, "stage"),
    }
    assert [m["method"] for m in shown["methods"] if m["uncertain"]] == ["GET /off"]
    assert shown["unused_entries"] == [{"method": "GET /typo", "rate": 0, "burst": 0}]
    assert cli("stage list -o json").json == [shown]


def test_any_is_one_row_until_its_verbs_differ(cli, sandbox):
    rest_api(sandbox, "shop", ["ANY /{proxy+}"])
    assert len(cli("stage show shop prod -o tsv").out.splitlines()) == 3
    cli("stage set shop prod --method 'PUT /{proxy+}' --rate 5 --yes")
    rows = cli("stage show shop prod -o tsv").out.splitlines()
    assert len(rows) == 9
    assert "PUT /{proxy+}\t5.0\t10\tmethod" in rows


def test_list_reads_every_page_and_one_call_for_each_plain_api(cli, sandbox):
    for index in range(30):
        rest_api(sandbox, f"rest-{index}", default=(9, 9), more_stages=["dev"])
        http_api(sandbox, f"http-{index}")
    websocket_api(sandbox, "chat")
    assert len(cli("stage list -o json").json) == 91
    assert sum(call.service.startswith("apigateway") for call in sandbox.calls) == 61 + 3
    assert "$connect" in cli("stage list --all-methods").out


def test_an_unreadable_api_is_unknown(cli, sandbox):
    rest_api(sandbox, "fine")
    hidden = rest_api(sandbox, "hidden")
    sandbox.faults.inject("deny", "GetStages", when=lambda call: hidden in call.path)
    rows = cli("stage list -o json", exits=5).json
    assert [(row["api"], "error" in row) for row in rows] == [("fine", False), ("hidden", True)]
    assert "unknown" in cli("stage list", exits=5).out


def test_an_api_is_found_by_name_id_or_arn(cli, sandbox):
    api = rest_api(sandbox, "shop")
    invoked = f"arn:aws:execute-api:us-east-1:{sandbox.account}:{api}/*/GET/"
    for typed in (
        " shop",
        api,
        f"{ARN}/restapis/{api}",
        f"{ARN}/restapis/{api}/stages/prod",
        invoked,
    ):
        assert cli("stage show -o json", typed, "prod").json["api_id"] == api


@pytest.mark.parametrize(
    ("api", "stage", "exits", "said"),
    [
        ("shpo", "prod", 1, "Did you mean shop?"),
        ("shop", "prd", 1, "It has prod."),
        ("shop", "../..", 1, "It has prod."),
        ("store", "", 1, "single quotes"),
        ("", "prod", 2, "empty"),
        ("arn:aws:apigateway:eu-west-1::/restapis/abc", "prod", 3, "--region eu-west-1"),
        ("arn:aws:execute-api:us-east-1:999999999999:abc", "prod", 3, "account 999999999999"),
        (f"{ARN}/restapis/abc/stages/dev", "prod", 2, "for stage dev"),
        ("arn:aws:s3:::shop", "prod", 2, "not an API's ARN"),
    ],
)
def test_nothing_is_guessed(cli, sandbox, api, stage, exits, said):
    rest_api(sandbox, "shop")
    http_api(sandbox, "store")
    assert said in cli("stage show", api, stage, exits=exits).text


def test_namesakes_are_listed_and_then_known_by_id(cli, sandbox):
    ids = rest_api(sandbox, "shop"), http_api(sandbox, "shop")
    refusal = cli("stage clamp shop prod --rate 5 --yes", exits=2).text
    assert all(id_ in refusal for id_ in ids)
    assert all(id_ in cli("stage list").out for id_ in ids)


def test_an_id_works_for_a_role_that_cannot_list_every_api(cli, sandbox):
    api = rest_api(sandbox, "shop")
    sandbox.faults.inject("deny", "GetApis")
    assert api in cli("stage show shop prod", exits=1).text
    sandbox.faults.inject("deny", "GetRestApis")
    assert cli(f"stage show {api} prod -o json").json["api"] == "shop"


def test_api_and_stage_in_one_word():
    assert split_stage("team:shop:prod") == ("team:shop", "prod")
    assert split_stage(f"{ARN}/apis/abc/stages/$default")[1] == "$default"
    for typed in ("shop", "shop:", f"{ARN}/restapis/abc"):
        with pytest.raises(UsageError):
            split_stage(typed)


@pytest.mark.parametrize(("name", "known_as"), [("café", "caf"), ("商店", "abc")])
def test_rest_metrics_go_by_the_ascii_part_of_the_name(name, known_as):
    metric = stage_metrics(Api("abc", name, Kind.REST), "prod").requests
    assert metric.dimensions == (("ApiName", known_as), ("Stage", "prod"))


@pytest.mark.parametrize(("api", "stage"), [("shop", "prod"), ("storefront", "$default")])
def test_a_clamp_shows_in_the_incidents_metrics(cli, incident, aws, api, stage):
    metrics = stage_metrics(find_api(Account(aws), api), stage)

    def shares():
        wanted = [metrics.requests, metrics.client_errors, metrics.server_errors]
        series = read_metrics(aws, wanted, time.time() - 180, time.time() - 60)
        requests, *errors = (sum(series[metric].values()) for metric in wanted)
        return [error / requests for error in errors]

    refused, failed = shares()
    assert (refused < 0.05, failed > 0.1) == (True, api == "shop")
    cli("stage clamp --rate 0 --burst 0 --yes", api, stage)
    assert shares() == [1, 0]


def test_a_stage_can_be_typed_as_it_is_printed(cli, sandbox):
    api = rest_api(sandbox, "shop")
    cli("stage clamp shop:prod --rate 5 --yes")
    assert cli(f"stage show {ARN}/restapis/{api}/stages/prod -o json").json["default"]["rate"] == 5
    assert "names no stage" in cli("stage unset shop --yes", exits=2).err


def test_a_deployment_with_no_summary_does_not_hide_entries_from_a_clamp(cli, sandbox):
    api = rest_api(sandbox, "shop", ["GET /a"], throttles={"GET /a": (500, 500)})
    with sandbox.region() as region:
        deployments = region.state(RestApis)[api].deployments
        deployments.update({id_: {} for id_ in deployments})
    cli("stage clamp shop prod --rate 5 --yes")
    assert throttles(sandbox, api)["~1a/GET"] == (5, 10)
