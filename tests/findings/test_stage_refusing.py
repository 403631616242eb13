import pytest

from tests.driver import suggestions
from throttlectl.sandbox.api_builder import http_api, rest_api, set_account_throttle
from throttlectl.sandbox.services.metrics import Sample


def traffic(sandbox, requests, refused, api="shop", **method):
    """Rates are requests a second."""
    dimensions = {"ApiName": api, "Stage": "prod", **method}
    for name, value in (("Count", Sample.of(1, 60 * requests)), ("4XXError", 60 * refused)):
        sandbox.build.metric("AWS/ApiGateway", name, dimensions, [value] * 5)


def refusing(cli, exits=0):
    found = cli("status -o json", exits=exits).json["findings"]
    return [finding for finding in found if finding["rule"] == "stage-refusing"]


def severities(cli, exits=0):
    return [finding["severity"] for finding in refusing(cli, exits)]


@pytest.mark.parametrize(
    ("limit", "requests", "refused", "expected"),
    [
        ((100, 200), 2000, 1900, ["critical"]),
        ((100, 200), 130, 30, ["warning"]),
        ((100, 200), 105, 5, []),
        ((0, 0), 2, 2, ["critical"]),
        ((100, 200), 50, 20, []),
        ((100, 200), 50, 45, ["info"]),
        (None, 2000, 1900, ["info"]),
    ],
)
def test_needs_a_load_that_fits_a_limit(cli, sandbox, limit, requests, refused, expected):
    rest_api(sandbox, "shop", default=limit)
    traffic(sandbox, requests, refused)
    assert severities(cli) == expected


def test_a_low_method_limit_does_not_make_scanners_an_alarm(cli, sandbox):
    rest_api(sandbox, "shop", ["GET /", "POST /reports"], throttles={"POST /reports": (50, 50)})
    traffic(sandbox, 70, 20)
    assert severities(cli) == ["info"]


@pytest.mark.parametrize(("own", "expected"), [((70, 20), ["warning"]), ((3, 0), [])])
def test_a_methods_own_metrics_settle_the_doubt(cli, sandbox, own, expected):
    rest_api(sandbox, "shop", ["GET /", "POST /reports"], throttles={"POST /reports": (50, 50)})
    traffic(sandbox, 170, 20)
    traffic(sandbox, *own, Method="POST", Resource="/reports")
    assert severities(cli) == expected


def test_the_accounts_limit_is_over_all_apis(cli, sandbox):
    set_account_throttle(sandbox, 1000, 500)
    for api, refused in (("shop", 300), ("other", 0)):
        rest_api(sandbox, api)
        traffic(sandbox, 500 + refused, refused, api)
    assert severities(cli) == ["warning"]
    assert "the account's limit" in cli("status").out


def test_an_http_api_is_found_by_its_id(cli, sandbox):
    dimensions = {"ApiId": http_api(sandbox, "store", default=(10, 10)), "Stage": "$default"}
    for name, value in (("Count", 6000), ("4xx", 5400)):
        sandbox.build.metric("AWS/ApiGateway", name, dimensions, [value] * 5)
    assert "why store '$default' --logs" in suggestions(cli("status").out)[0]


def test_a_clamp_is_no_alarm_but_a_lowered_limit_offers_its_undo(cli, sandbox):
    rest_api(sandbox, "shop", default=(5000, 500))
    traffic(sandbox, 2000, 1900)
    cli("stage clamp shop prod --rate 100 --yes")
    assert severities(cli) == ["info"]
    cli("undo --yes", cli("history --open -o json").json[0]["id"])
    cli("stage set shop prod --rate 100 --burst 100 --yes")
    assert "throttlectl undo" in suggestions(cli("status").out)[0]


def test_limits_that_cannot_be_read_are_not_taken_for_healthy(cli, sandbox):
    rest_api(sandbox, "shop", default=(100, 200))
    traffic(sandbox, 2000, 1900)
    sandbox.faults.inject("deny", "GetStage")
    assert severities(cli, exits=5) == ["warning"]


@pytest.mark.parametrize(("refused", "stages_read"), [(0, 0), (90, 4)])
def test_reads_few_stages_and_names_the_rest(cli, sandbox, refused, stages_read):
    for index in range(30):
        rest_api(sandbox, f"api{index}", default=(10, 10))
        traffic(sandbox, 100, refused, f"api{index}")
    found = refusing(cli)
    assert sandbox.count("GetStage") == stages_read
    assert ("were checked" in str(found)) == bool(refused)
