"""No row is created, and no limit or time is stated, on a layout that the rows do not bear out."""

import itertools
import time
from datetime import UTC, datetime

import pytest

from tests.driver import shared_records
from tests.tenants.tables import SPAN, WINDOW, Table, window_start
from throttlectl.common.text import iso
from throttlectl.guard import Limiter, connect, rows
from throttlectl.sandbox.services.dynamodb import load_rows

CONTACT = "--table limits --operation contact"
HOUR = 3600


@pytest.fixture
def hour(skip_to):
    """The start of the present hour. It is now 25 minutes and 5 seconds past."""
    start = window_start(1, 86_400) + 5 * HOUR
    skip_to(start + 25 * 60 + 5)
    return start


@pytest.fixture
def bucket(table):
    limiter = Limiter("limits", algorithm="token_bucket", client=connect(30), log=lambda line: None)
    return lambda tenant: limiter.consume(tenant, "contact", 5, HOUR).allowed


def put_window(table, tenant, start, kept, used=5):
    table.put(pk=f"{tenant}#contact#{start}", used=used, expiresAt=start + kept)


def fill(sandbox, size):
    start = window_start()
    plain = (
        {"pk": f"t{n}#op#{start}", "used": 1, "expiresAt": start + WINDOW + 60} for n in range(size)
    )
    with sandbox.region() as region:
        load_rows(region, "limits", [rows.to_wire(row) for row in plain])


@pytest.mark.parametrize("count", ["used", "count"])
@pytest.mark.parametrize("line", ["block U", "grant U 5", "block U --algorithm fixed_window"])
def test_keys_of_another_shape_get_no_row(cli, table, hour, count, line):
    table.put(pk=f"contact#10.0.0.1#{hour // HOUR}", expiresAt=hour + HOUR, **{count: 1})
    assert "no known layout" in cli(f"tenant {line} {CONTACT} --window 1h -y", exits=1).err
    assert "no known layout" in cli(f"tenant show U {CONTACT} --window 1h", exits=1).err
    assert len(table.rows()) == 1


def test_an_earlier_false_block_is_neither_evidence_nor_shown(cli, table, hour):
    cli(f"tenant block U {CONTACT} --window 1h --algorithm fixed_window -y")
    assert "--algorithm" in cli(f"tenant block V {CONTACT} --window 1h -y", exits=2).err
    table.put(pk=f"contact#U#{hour // HOUR}", used=1, expiresAt=hour + HOUR)
    for options in ("--window 1h", ""):
        assert "no known layout" in cli(f"tenant show U {CONTACT} {options}", exits=1).err


@pytest.mark.parametrize(
    ("names", "cause"), [("contact#V", "other way round"), ("T#V#contact", "'T#V'")]
)
def test_a_key_with_the_tenant_elsewhere_gets_no_row(cli, table, hour, names, cause):
    table.put(pk=f"{names}#{hour}", used=1, expiresAt=hour + HOUR + 60)
    assert cause in cli(f"tenant block U {CONTACT} --window 1h -y", exits=1).err
    assert cause in cli(f"tenant show U {CONTACT} --window 1h", exits=5).err
    assert cause in cli(f"tenant reset U {CONTACT} --window 1h -y", exits=1).err
    assert len(table.rows()) == 1


@pytest.mark.parametrize("others", [0, 400])
def test_a_tenant_with_no_bucket_yet_is_really_blocked(cli, sandbox, bucket, others):
    fill(sandbox, others)
    assert bucket("V")
    cli(f"tenant block U {CONTACT} --window 1h -y")
    assert not bucket("U")


def test_a_window_row_that_no_bucket_reads_is_not_a_block(cli, bucket):
    cli(f"tenant block U {CONTACT} --window {SPAN} --algorithm fixed_window -y")
    assert bucket("V")
    assert cli(f"tenant show U {CONTACT} --window {SPAN} -o json").json == []
    cli(f"tenant block U {CONTACT} --window {SPAN} -y")
    assert not bucket("U")


def test_an_empty_table_needs_the_algorithm(cli, table, bucket, flexible):
    line = f"tenant block U {CONTACT} --window 1h -y"
    assert "--algorithm fixed_window or token_bucket" in cli(line, exits=2).err
    assert "not first_use" in cli(f"{line} --algorithm first_use", exits=2).err
    assert table.rows() == {}
    cli(f"{line} --algorithm token_bucket")
    assert not bucket("U")
    line = "tenant block U --table flexible --operation rlflx --for 1h -y"
    assert "--algorithm first_use" in cli(line, exits=2).err
    cli(f"{line} --algorithm first_use")
    assert not flexible.consume("U")


def test_options_that_the_rows_contradict_change_nothing(cli, table, bucket):
    bucket("V")
    table.count("V", 1, "search")
    for options, cause in (
        ("contact --window 1h --algorithm fixed_window", "as a token_bucket"),
        ("search --window 1d", "window of 10d, not 1d"),
        ("export --window 1h", "both windows and buckets"),
    ):
        assert cause in cli(f"tenant block U --table limits --operation {options} -y", exits=2).err
    assert len(table.rows()) == 2


def test_rows_that_cannot_be_sampled_allow_no_new_row(cli, table, sandbox):
    table.count("acme", 1, "contact")
    sandbox.faults.inject("deny", "Scan")
    place = f"{CONTACT} --window {SPAN}"
    assert "dynamodb:Scan" in cli(f"tenant block U {place} -y", exits=1).err
    assert "unchecked" in cli(f"tenant show U {place}").out
    cli(f"tenant block acme {place} -y")
    assert not table.consume("acme", operation="contact")
    assert len(table.rows()) == 1


def test_show_by_key_reads_one_page_at_most(cli, table, sandbox):
    fill(sandbox, 1000)
    cli(f"tenant show t7 --table limits --operation op --window {SPAN}")
    assert sandbox.count("Scan") == 0
    cli(f"tenant show absent {CONTACT} --window {SPAN}")
    assert [call.params["Limit"] for call in sandbox.calls if call.operation == "Scan"] == [100]


def test_a_block_names_what_it_leaves_out(cli, table):
    table.count("acme", 1, "contact")
    line = f"tenant block acme {CONTACT} --window {SPAN} --dry-run"
    assert "covers contact, and no other operation" in cli(line).text
    table.count("globex", 1, "search")
    assert "does not cover search" in cli(line).text


@pytest.mark.parametrize(("window", "grace"), [*itertools.product([60, 300, HOUR], [0, 300, HOUR])])
def test_another_grace_is_right_with_the_window_and_never_wrong_without(
    cli, table, hour, window, grace
):
    start = window_start(0, window)
    put_window(table, "U", start, window + grace)
    put_window(table, "U", start - window, window + grace)
    (row,) = cli(f"tenant show U {CONTACT} --window {window}s --limit 5 -o json").json
    assert (row["state"], row["resets_at"]) == ("at limit", iso(start + window))

    unsure = cli(f"tenant show U {CONTACT} --limit 5 -o json", exits=5)
    assert [(row["state"], row["resets_at"]) for row in unsure.json] == [("unknown", None)]
    assert "Add --window" in unsure.err
    cli(f"tenant block U {CONTACT} -y", exits=1)
    cli(f"tenant block V {CONTACT} -y", exits=2)
    assert cli.sandbox.count("UpdateItem") == 0

    cli(f"tenant block U {CONTACT} --window {window}s --for {2 * window}s -y")
    held = {key for key, row in table.rows().items() if row["used"] > 5}
    assert held == {f"U#contact#{start + n * window}" for n in range(3)}
    (row,) = cli(f"tenant show U {CONTACT} --window {window}s -o json").json
    assert row["resets_at"] == iso(start + 3 * window)


def test_a_lone_row_with_two_readings(cli, table, hour, configure):
    put_window(table, "U", hour, HOUR + 60)
    assert "is 1h or 1m" in cli(f"tenant show U {CONTACT}").out
    for line in ("block U", "grant U 5", "reset U", "block V"):
        assert "is 1h or 1m" in cli(f"tenant {line} {CONTACT} -y", exits=2).err
    assert cli.sandbox.count("UpdateItem") == 0
    cli(f"tenant block U {CONTACT} --window 1h --dry-run")
    assert "`grace`" in cli(f"tenant block U {CONTACT} --window 1m -y", exits=1).err
    configure("tables: {limits: {grace: 3600}}")
    assert cli(f"tenant show U {CONTACT} -o json").json == []
    cli(f"tenant block U {CONTACT} -y")
    assert table.rows()[f"U#contact#{hour + 25 * 60}"]["used"] == rows.BLOCK_AMOUNT


@pytest.mark.parametrize("grace", [300, HOUR])
def test_rows_of_a_minute_that_has_just_begun_prove_no_longer_window(
    cli, table, hour, skip_to, grace
):
    skip_to(hour + HOUR + 1)
    for tenant in "UV":
        put_window(table, tenant, hour + HOUR, 60 + grace)
    (row,) = cli(f"tenant show U {CONTACT} --limit 5 -o json", exits=5).json
    assert row["resets_at"] is None
    assert "Add --window" in cli(f"tenant block U {CONTACT} -y", exits=1).err


def test_several_rows_on_the_hour_settle_it_until_one_is_off_the_hour(cli, table, hour):
    for tenant in "UV":
        put_window(table, tenant, hour, HOUR + 60)
    assert "cannot tell" not in cli(f"tenant block U {CONTACT} --dry-run").text
    table.put(pk=f"W#search#{hour + 420}", used=1, expiresAt=hour + 420 + HOUR + 60)
    assert "Add --window" in cli(f"tenant block U {CONTACT} -y", exits=1).err


def test_another_row_shows_that_limits_are_whole_tokens(cli, sandbox, configure):
    buckets = Table(sandbox, "buckets", "id")
    for tenant, tokens in (("A", 0), ("M", 4_000_000), ("Z", 0)):
        buckets.put(id=tenant, milli=tokens, size=5000, at=int(time.time()))
    configure("""
        tables:
          buckets:
            window: 1h
            layout:
              {type: token-bucket, key: {id: "{tenant}"}, count: milli, scale: 1000,
               limit: size, last_refill: at}
    """)
    for line in ("list", "show A"):
        result = cli(f"tenant {line} -o json")
        assert {row["limit"] for row in result.json} == {5000}
        assert "limit_scale" not in result.err


@pytest.mark.parametrize(
    ("tokens", "limit", "more", "used", "is_assumed"),
    [
        (0, 5000, "", 5, True),
        (0, 5000, ", limit_scale: 1000", 5, False),
        (2000, 5, "", 3, False),
        (0, 5, "", 5, False),
    ],
)
def test_a_scaled_limit(cli, sandbox, configure, tokens, limit, more, used, is_assumed):
    Table(sandbox, "buckets", "id").put(id="U", milli=tokens, size=limit, at=int(time.time()) - 31)
    configure(f"""
        tables:
          buckets:
            window: 1h
            layout:
              {{type: token-bucket, key: {{id: "{{tenant}}"}}, count: milli, scale: 1000,
               limit: size, last_refill: at{more}}}
    """)
    result = cli("tenant show U -o json")
    assert [(r["used"], r["limit"], r["remaining"]) for r in result.json] == [(used, 5, 5 - used)]
    assert ("limit_scale" in result.err) == is_assumed


def dated(format_, window="1m"):
    return f"""
        tables:
          limits:
            window: {window}
            limit: 5
            layout:
              type: fixed-window
              key: {{pk: "{{tenant}}:{{operation}}:{{start:{format_}}}"}}
              count: hits
              expires: ttl
    """


def dated_key(tenant, start):
    return f"{tenant}:contact:{datetime.fromtimestamp(start, UTC):%Y-%m-%dT%H:%M}"


def test_a_key_that_holds_a_date(cli, table, hour, configure):
    start = window_start(0, 60)
    table.put(pk=dated_key("U", start), hits=5, ttl=start + 60)
    table.put(pk=dated_key("U", start - 60), hits=2, ttl=start)
    configure(dated("%Y-%m-%dT%H:%M"))
    for line in ("list", "show U --operation contact"):
        (row,) = cli(f"tenant {line} -o json").json
        assert (row["tenant"], row["state"], row["resets_at"]) == ("U", "at limit", iso(start + 60))
    cli("tenant block V --operation contact --for 1m -y")
    held = {key for key, row in table.rows().items() if row["hits"] > 5}
    assert held == {dated_key("V", start), dated_key("V", start + 60)}


def test_a_described_window_that_the_rows_contradict(cli, table, hour, configure):
    table.put(pk=dated_key("U", hour), hits=5, ttl=hour + HOUR)
    configure(dated("%Y-%m-%dT%H:%M"))
    assert "window of 1h, not 1m" in cli("tenant block U --operation contact -y", exits=2).err
    assert "may have been missed" in cli("tenant show U --operation contact", exits=5).err


@pytest.mark.parametrize("format_", ["%Y-%m", "%Y%m%d%M", "%c", "%Y%m%d%d", "%Y%m%d"])
def test_a_date_that_cannot_hold_the_window(cli, table, hour, configure, format_):
    configure(dated(format_))
    assert format_ in cli("tenant show U --operation contact", exits=2).err


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("second", ["reset U", "block U --for 20d"])
@pytest.mark.parametrize("kind", ["window", "first-use", "bucket"])
def test_an_undone_block_never_comes_back(cli, table, flexible, bucket, kind, second, together):
    if kind == "window":
        table.count("U", 3, "contact")
    elif kind == "bucket":
        bucket("U")
    else:
        flexible.count("U", 3)
    place = "--table flexible --operation rlflx" if kind == "first-use" else CONTACT
    (before,) = cli(f"tenant show U {place} -o json").json
    block = cli(f"tenant block U {place} --for 2h -y -o json").json["id"]
    later = cli(f"tenant {second} {place} -y -o json").json["id"]
    for ids in [f"{block} {later}"] if together else [block, later]:
        cli(f"undo {ids} -y")
    (after,) = cli(f"tenant show U {place} -o json").json
    assert (after["blocked"], after["used"]) == (False, before["used"])
    if kind != "bucket":
        assert after["resets_at"] == before["resets_at"]
    assert shared_records(cli.sandbox) == {}


def test_undoing_only_the_reset_brings_back_a_block_that_is_on_record(cli, table):
    table.count("U", 3, "contact")
    block = cli(f"tenant block U {CONTACT} -y -o json").json["id"]
    cli(f"tenant reset U {CONTACT} -y")
    cli("undo -y")
    assert not table.consume("U", operation="contact")
    assert block in cli("history --open").out


def test_undoing_a_lifted_block_leaves_a_later_block_alone(cli, table):
    key = table.count("U", 3, "contact")
    first, reset, second = (
        cli(f"tenant {action} U {CONTACT} -y -o json").json["id"]
        for action in ("block", "reset", "block")
    )
    cli(f"undo {first} -y")
    assert not table.consume("U", operation="contact")
    cli(f"undo {second} {reset} -y")
    assert table.rows()[key] == {"used": 3, "expiresAt": window_start(1) + 60}
