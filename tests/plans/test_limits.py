import pytest

from tests.driver import suggestions
from throttlectl.aws import pacing
from throttlectl.limits.keys.settings import Remainder
from throttlectl.limits.plans.settings import PlanMethodThrottle, PlanQuota, PlanThrottle
from throttlectl.output.progress import Activity
from throttlectl.sandbox.api_builder import rest_api, set_account_throttle

# Taken before the `impatient` fixture replaces it.
_WAIT_TURN = pacing.Pacer.wait_turn


def test_list_and_show_give_limits_and_stages_by_name(cli, shop):
    shop.plan("open", stages=[shop.beta])
    shop.plan("fine", (2.5, 5), stages=[shop.prod], methods={"GET /": (1, 1)})
    listed = {plan["name"]: plan for plan in cli("plan list -o json").json}
    assert list(listed) == ["fine", "gold", "open", "starter"]
    assert [listed["open"][field] for field in ("rate", "burst", "quota")] == [None] * 3
    assert listed["starter"]["quota"] == {"limit": 1000, "period": "MONTH", "offset": 0}
    assert listed["fine"]["stages"][0]["methods"] == [{"method": "GET /", "rate": 1, "burst": 1}]
    assert cli("plan show fine -o json").json == listed["fine"]
    assert "shop:prod  GET /" in cli("plan show fine").out


def test_list_reads_every_page(cli, shop):
    for number in range(510):
        shop.plan(f"plan-{number}")
    assert len(cli("plan list -o json").json) == 512
    assert cli.sandbox.count("GetUsagePlans") == 2


def test_unreadable_api_names_leave_ids_and_exit_5(cli, shop):
    cli.sandbox.faults.inject("deny", "GetRestApis")
    assert shop.prod in cli("plan list", exits=5).out


def test_a_plan_is_found_by_id_or_arn_and_never_guessed(cli, shop):
    arn = f"arn:aws:apigateway:us-east-1::/usageplans/{shop.gold}"
    for name in (shop.gold, arn, " gold "):
        assert cli("plan show -o json", name).json["id"] == shop.gold
    assert "eu-west-1" in cli("plan show", arn.replace("us-east-1", "eu-west-1"), exits=3).err
    assert "Did you mean starter?" in cli("plan show startr", exits=1).err
    twin = shop.plan("gold")
    assert twin in cli("plan set gold --rate 1 -y", exits=1).err
    cli("plan show ''", exits=2)


def test_everything_goes_in_one_call_and_comes_back_in_one(cli, teammate, shop):
    before = shop.live(shop.starter)
    line = "plan set starter --method 'post reports' --rate 2.5 --quota 70 --period WEEK"
    change = cli(f"{line} --offset 1 -y -o json").json
    live = shop.live(shop.starter)
    assert live["quota"] == {"limit": 70, "period": "WEEK", "offset": 1}
    assert live["apiStages"][0]["throttle"] == {
        "/reports/POST": {"rateLimit": 2.5, "burstLimit": 5}
    }
    assert cli.sandbox.count("UpdateUsagePlan") == 1
    teammate.paste(change["undo"], "-y")
    assert shop.live(shop.starter) == before
    assert cli.sandbox.count("UpdateUsagePlan") == 2


def test_undo_brings_back_no_throttle_and_no_quota(cli, shop):
    plan = shop.plan("open")
    cli("plan set open --rate 5 --quota 10 --period day -y")
    assert shop.live(plan)["throttle"] == {"rateLimit": 5, "burstLimit": 10}
    cli("undo -y")
    assert not {"throttle", "quota"} & shop.live(plan).keys()


@pytest.mark.parametrize(
    ("options", "quota"),
    [
        ("--quota 5", (5, "MONTH", 14)),
        ("--quota 5 --period month", (5, "MONTH", 14)),
        ("--period week", (900, "WEEK", 0)),
        ("--period day", (900, "DAY", 0)),
        ("--offset 0", (900, "MONTH", 0)),
    ],
)
def test_the_offset_goes_with_its_period_and_undo_restores_it(cli, shop, options, quota):
    plan = shop.plan("billing", quota=900, offset=14)
    cli(f"plan set billing {options} -y")
    assert shop.live(plan)["quota"] == dict(zip(("limit", "period", "offset"), quota, strict=True))
    cli("undo -y")
    assert shop.live(plan)["quota"] == {"limit": 900, "period": "MONTH", "offset": 14}


@pytest.mark.parametrize(
    ("options", "throttle"),
    [
        ("--rate 30", (30, 60)),
        ("--rate 0.2", (0.2, 1)),
        ("--rate 9", (9, 12)),
        ("--rate 4000", (4000, 5000)),
        ("--burst 7", (10, 7)),
    ],
)
def test_rate_and_burst_are_written_together(cli, shop, options, throttle):
    plan = shop.plan("tight", (10, 12))
    cli(f"plan set tight {options} -y")
    live = shop.live(plan)["throttle"]
    assert (live["rateLimit"], live["burstLimit"]) == throttle


@pytest.mark.parametrize(
    ("line", "exits", "cause"),
    [
        ("set starter --rate 501", 3, "account"),
        ("set starter --rate 5 --burst 251", 3, "account"),
        ("set starter --method 'GET /' --rate 501", 3, "account"),
        ("set starter --rate 5 --burst 0", 2, "0"),
        ("set starter --rate nan", 2, "--rate"),
        ("set starter --rate inf", 2, "--rate"),
        ("set starter --rate -1", 2, "--rate"),
        ("set starter --quota 0", 2, "--quota"),
        ("set starter --quota 99999999999", 2, "--quota"),
        ("set starter --period year", 2, "--period"),
        ("set starter --period week --offset 7", 2, "at most 6"),
        ("set starter", 2, "Say what to set"),
        ("unset starter", 2, "Say what to remove"),
        ("set starter --stage shop:prod --rate 1", 2, "needs --method"),
        ("set starter --method 'GET /' --quota 5", 2, "whole plan"),
        ("set starter --method 'POST /reprots' --rate 1", 1, "Did you mean POST /reports"),
        ("unset starter --method 'POST /reprots'", 1, "Did you mean POST /reports"),
        ("set starter --method 'GET /files/{proxy+}' --rate 1", 1, "ANY /files/{proxy+}"),
        ("set starter --stage shop:beta --method 'GET /' --rate 1", 1, "covers shop:prod"),
        ("set both --method 'GET /' --rate 1", 2, "Choose one with --stage"),
        ("set both --quota 5", 2, "--period"),
        ("set both --burst 5", 2, "--rate"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(cli, shop, line, exits, cause):
    set_account_throttle(cli.sandbox, 500, 250)
    shop.plan("both", stages=[shop.prod, shop.beta])
    assert cause in cli(f"plan {line} -y", exits=exits).err
    assert cli.sandbox.count("UpdateUsagePlan") == 0


@pytest.mark.parametrize(
    ("method", "key"),
    [
        ("get /", "//GET"),
        ("GET /a/{id}", "/a/{id}/GET"),
        ("ANY /files/{proxy+}", "/files/{proxy+}/ANY"),
    ],
)
def test_method_paths_are_not_escaped(cli, shop, method, key):
    cli("plan set starter --stage shop:prod --rate 1 -y --method", method)
    assert list(shop.live(shop.starter)["apiStages"][0]["throttle"]) == [key]
    cli("plan unset starter -y --method", method)
    assert "throttle" not in shop.live(shop.starter)["apiStages"][0]
    assert "throttle" in shop.live(shop.starter)


def test_a_method_limit_on_an_unthrottled_plan_suggests_the_way(cli, shop):
    shop.plan("open", stages=[shop.prod])
    line = "plan set open --method 'GET /' --rate 1 -y"
    cli.paste(suggestions(cli(line, exits=3).err)[0], "-y")
    cli(line)


def test_a_stage_takes_twenty_method_limits(cli, shop):
    methods = [f"GET /m{number}" for number in range(21)]
    api = rest_api(cli.sandbox, "big", methods)
    shop.plan("big", (9, 9), stages=[f"{api}:prod"], methods=dict.fromkeys(methods[:20], (1, 1)))
    assert "Unset one first" in cli("plan set big --method 'GET /m20' --rate 2 -y", exits=3).err
    assert "requires no API key" in cli("plan set big --method 'GET /m0' --rate 2 -y").err


def test_unsetting_the_throttle_takes_method_limits_along_and_undo_restores_all(cli, shop):
    methods = {"GET /": (1, 2), "POST /reports": (0.5, 1)}
    plan = shop.plan("fine", (5, 5), 10, stages=[shop.prod, shop.beta], methods=methods)
    before = shop.live(plan)
    assert "go too" in cli("plan unset fine --throttle -y").err
    assert "rateLimit" not in str(shop.live(plan))
    cli("undo -y")
    assert shop.live(plan) == before


def test_undo_skips_a_stage_that_has_left_the_plan(cli, shop):
    plan = shop.plan("fine", (5, 5), stages=[shop.prod], methods={"GET /": (1, 2)})
    cli("plan unset fine --throttle -y")
    detach = {"op": "remove", "path": "/apiStages", "value": shop.prod}
    shop.client.update_usage_plan(usagePlanId=plan, patchOperations=[detach])
    assert "no longer covers" in cli("undo -y").err
    assert shop.live(plan)["throttle"] == {"rateLimit": 5, "burstLimit": 5}
    assert cli("history --open -o json").json == []


def test_the_preview_says_who_is_cut_off(cli, shop):
    shop.key("light", shop.starter, used=499)
    shop.key("heavy", shop.starter, used=500)
    assert ": acme and heavy." in cli("plan set starter --quota 500 --dry-run").out
    assert "refused" not in cli("plan set starter --quota 1001 --dry-run").out
    assert "blocks everything" in cli("plan set starter --rate 0 --burst 0 --dry-run").out


def test_lowering_the_plan_names_methods_with_a_higher_limit(cli, shop):
    methods = {"GET /": (50, 50), "POST /reports": (1, 1)}
    shop.plan("fine", (60, 60), stages=[shop.prod], methods=methods)
    assert "holds them too: GET /." in cli("plan set fine --rate 5 --dry-run").out


def test_an_unchanged_plan_spends_no_update(cli, shop):
    assert "Nothing to change" in cli("plan set starter --rate 10 --quota 1000 -y").out
    assert "Nothing to change" in cli("plan unset starter --method 'GET /' -y").out
    assert cli.sandbox.count("UpdateUsagePlan") == 0


@pytest.mark.parametrize("refusal", ["throttle", "conflict"])
def test_a_refused_update_waits_with_a_countdown(cli, shop, monkeypatch, refusal):
    waits = []
    monkeypatch.setattr(Activity, "countdown", lambda _, *wait: waits.append(wait))
    monkeypatch.setattr(pacing.Pacer, "wait_turn", _WAIT_TURN)
    cli.sandbox.faults.inject(refusal, "UpdateUsagePlan", times=1)
    cli("plan set starter --rate 1 -y")
    assert waits == [("AWS allows one UpdateUsagePlan every 20 s", pytest.approx(20, abs=5))]
    assert shop.live(shop.starter)["throttle"]["rateLimit"] == 1


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        (PlanThrottle("p", "p"), {"rate": float("nan"), "burst": 1}),
        (PlanQuota("p", "p"), {"limit": 1, "period": "YEAR", "offset": 0}),
        (PlanQuota("p", "p"), {"limit": 1, "period": "DAY", "offset": 1}),
        (PlanMethodThrottle("p", "p", "api", "prod/throttle", "GET /", "shop"), None),
        (Remainder("k", "k", "p", "p"), {"remaining": -1, "extra": 0}),
    ],
)
def test_a_shared_record_cannot_hold_an_impossible_limit(setting, value):
    assert not setting.accepts(value)


@pytest.mark.parametrize(
    ("path", "exits", "rate"), [("/throttle/rateLimit", 3, 7), ("/quota/limit", 0, 1)]
)
def test_an_edit_made_during_the_wait_is_not_overwritten(cli, shop, monkeypatch, path, exits, rate):
    def edit(*_):
        patch = {"op": "replace", "path": path, "value": "7"}
        shop.client.update_usage_plan(usagePlanId=shop.starter, patchOperations=[patch])

    monkeypatch.setattr(Activity, "countdown", edit)
    monkeypatch.setattr(pacing.Pacer, "wait_turn", _WAIT_TURN)
    cli.sandbox.faults.inject("throttle", "UpdateUsagePlan", times=1)
    result = cli("plan set starter --rate 1 -y", exits=exits)
    assert shop.live(shop.starter)["throttle"]["rateLimit"] == rate
    assert ("Someone changed it to rate 7" in result.err) == bool(exits)
    assert len(cli("history --open -o json").json) == (0 if exits else 1)


@pytest.mark.parametrize("line", ["plan list", "plan show shut", "plan usage shut", "key show k"])
def test_a_limit_of_0_reads_as_blocking(cli, shop, line):
    shop.key("k", shop.plan("shut", (0, 0), stages=[shop.prod], methods={"GET /": (0, 0)}))
    assert "blocking everything for shut and GET / in shut" in cli(line).out


def test_tsv_holds_method_limits(cli, shop):
    plan = shop.plan("fine", (5, 5), 9, stages=[shop.prod], methods={"GET /": (1, 2)})
    assert cli("plan show fine -o tsv").out.splitlines()[1:] == [
        f"fine\t{plan}\t5.0\t5\t9\tmonth\tshop:prod\t",
        f"fine\t{plan}\t1.0\t2\t\t\tshop:prod\tGET /",
    ]
