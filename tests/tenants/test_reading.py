import re
import time
from pathlib import Path

import pytest

from tests.driver import suggestions
from tests.tenants.tables import SPAN, WINDOW, CommonTable, Table, window_start
from throttlectl.aws import counters
from throttlectl.common.text import iso
from throttlectl.guard import rows
from throttlectl.sandbox.services.dynamodb import load_rows

TIERS = f"""
    tables:
      limits:
        operations:
          reports:create: {{window: {SPAN}}}
          search: {{window: {SPAN}, limit: 600}}
    default_tier: Starter
    tiers:
      Starter: {{limit: 60}}
      Enterprise: {{limit: 5000, tenants: [acme-eu]}}
"""


def fill(sandbox, table, size):
    start = window_start()
    items = [
        rows.to_wire({"pk": f"t{n}#op#{start}", "used": n, "expiresAt": start + WINDOW + 60})
        for n in range(size)
    ]
    with sandbox.region() as region:
        load_rows(region, table.name, items)


def test_dead_rows_are_left_out_and_an_empty_page_is_not_the_end(cli, flexible, monkeypatch):
    flexible.count("acme", 61, ends_in=-3600)
    flexible.count("bad", 61, ends_in=None)
    flexible.count("beta", 59)
    scan_page, first = counters.scan_page, {"key": {"S": "start"}}

    def empty_first(aws, table, segment, segments, size, after):
        if after is None:
            return counters.Page([], first, 0.5)
        return scan_page(aws, table, segment, segments, size, None if after is first else after)

    monkeypatch.setattr(counters, "scan_page", empty_first)
    bad, beta = cli("tenant list --table flexible --limit 60 -o json").json
    assert (bad["tenant"], bad["state"], bad["resets_at"]) == ("bad", "blocked", None)
    assert (beta["tenant"], beta["used"], beta["remaining"]) == ("beta", 59, 1)
    assert "blocked with no end" in cli("tenant show bad --table flexible --limit 60").out


@pytest.mark.parametrize("configured", [False, True])
def test_show_gives_only_this_window_of_this_tenant(cli, table, configure, configured):
    table.count("acme", 60)
    table.count("acme", 7, offset=-1)
    table.count("acme-eu", 4100)
    table.count("acme#eu", 9)
    if configured:
        configure(TIERS)
    (row,) = cli("tenant show acme --table limits -o json").json
    assert (row["tenant"], row["operation"], row["used"]) == ("acme", "reports:create", 60)
    assert row["resets_at"] == iso(window_start(1))
    assert row["limit"] == (60 if configured else None)
    assert bool(cli.sandbox.count("Scan")) != configured


def test_an_unknown_limit_is_never_shown_as_healthy(cli, table):
    table.count("acme", 60)
    result = cli("tenant show acme --table limits")
    assert result.out.count("unknown") >= 3
    assert "No counter here is refusing" not in result.out


def test_list_ranks_by_nearness_to_each_tenants_own_limit(cli, table, configure):
    configure(TIERS)
    table.count("acme-eu", 1000)
    table.count("acme", 60)
    table.count("globex", 57)
    table.count("globex", 57, "search")
    table.count("guarded", 5, limit=10)
    found = [(r["tenant"], r["limit"], r["state"]) for r in cli("tenant list -o json").json]
    assert found == [
        ("acme", 60, "at limit"),
        ("globex", 60, "near limit"),
        ("guarded", 10, "ok"),
        ("acme-eu", 5000, "ok"),
        ("globex", 600, "ok"),
    ]


def test_an_hourly_tier_says_nothing_about_another_window(cli, table, configure):
    configure("{default_tier: Starter, tiers: {Starter: {limit: 60, window: 1h}}}")
    table.count("acme", 61)
    assert cli("tenant list --table limits -o json").json[0]["limit"] is None


def test_a_count_above_the_given_limit_casts_doubt_on_it(cli, table):
    table.count("acme", 4100)
    table.count("globex", 60)
    assert "real limit is probably higher" in cli("tenant list --table limits --limit 60").out
    ranked = cli("tenant list --table limits --limit 60 -o json").json
    assert [(r["tenant"], r["state"]) for r in ranked] == [
        ("acme", "doubtful"),
        ("globex", "at limit"),
    ]
    assert "gets 429s" not in cli("tenant show acme --table limits --limit 60").out


@pytest.mark.parametrize("given", ["1m", "2h", "1d"])
def test_a_wrong_window_does_not_hide_the_row(cli, table, skip_to, given):
    skip_to(window_start(1, 86_400) + 5400)
    table.count("acme", 7, window=3600, offset=-1)
    key = table.count("acme", 60, window=3600)
    line = f"acme --table limits --operation reports:create --window {given}"
    result = cli(f"tenant show {line} -o json")
    assert [(row["used"], row["window_seconds"]) for row in result.json] == [(60, 3600)]
    assert f"window of 1h, not {given}" in result.err
    cli(f"tenant block {line} -y")
    assert [pk for pk, row in table.rows().items() if row["used"] > 60] == [key]


def test_a_read_by_key_says_what_it_looked_for(cli, table, configure):
    configure(f"tables: {{limits: {{window: {SPAN}, limit: 60, operations: [search, export]}}}}")
    table.count("acme", 60)
    table.count("acme", 1, "search")
    assert "looked up only search and export" in cli("tenant show acme").out
    assert cli.sandbox.count("Scan") == 0


def test_a_key_that_splits_two_ways_is_named_and_never_passes_for_all_clear(cli, table):
    table.count("acme", 60, "GET#/a")
    assert "the operation GET#/a" in cli("tenant block acme --table limits -y", exits=1).err
    table.count("acme", 1)
    labels = rows.window_labels("acme#eu", "search", window_start(1))
    table.put(pk=f"acme#eu#search#{window_start()}", used=1, **labels)
    shown = cli("tenant show acme --table limits --limit 60").out
    assert "the operation GET#/a." in shown
    assert "No counter here is refusing" not in shown
    assert "the operation GET#/a." in cli("tenant reset acme --table limits -y").err


def test_a_described_key_that_splits_two_ways(cli, table, configure):
    start = window_start()
    table.put(pk=f"acme:reports:create:{start}", hits=60, ttl=start + WINDOW)
    configure("""
        tables:
          limits:
            layout:
              {type: fixed-window, key: {pk: "{tenant}:{operation}:{start}"}, count: hits,
               expires: ttl}
    """)
    assert "the operation reports:create" in cli("tenant show acme").out
    assert cli("tenant show acme --operation reports:create -o json").json[0]["used"] == 60


@pytest.mark.parametrize("tenant", ["a#b", "a:b", "[red]é😀", "-x", "=1+1", "a b'c", "\x1b[2J"])
def test_a_tenant_is_any_text(cli, table, tenant):
    table.count(tenant, 60)
    result = cli("tenant show --table limits --limit 60 --", tenant)
    assert "\x1b" not in result.text
    if tenant.isprintable():
        (grant,) = suggestions(result.out)
        cli.paste(grant.replace(" grant ", " grant --yes "))
        assert table.admits(tenant, 16) == 15


def test_a_known_operation_may_hold_a_hash(cli, table):
    table.count("acme", 3, "GET#/a")
    (row,) = cli("tenant show acme --table limits --operation GET#/a -o json").json
    assert row["used"] == 3


def test_a_typo_gets_a_suggestion(cli, table):
    table.count("globex", 1)
    assert "Did you mean globex?" in cli("tenant show globx --table limits").out
    assert "Did you mean globex?" in cli("tenant block globx --table limits -y", exits=1).err
    assert len(table.rows()) == 1


def test_a_scan_keeps_only_the_fullest_and_says_so(cli, table, sandbox):
    fill(sandbox, table, 3000)
    result = cli("tenant list --table limits --limit 2990 --rows 3 -o json")
    assert [row["used"] for row in result.json] == [2999, 2998, 2997]
    assert "3 of 3,000 counters, of which 1 is" in result.err
    assert {call.params["Segment"] for call in sandbox.calls if call.operation == "Scan"} == {
        *range(8)
    }


def test_a_small_table_is_scanned_gently_and_a_capped_scan_is_partial(cli, sandbox, monkeypatch):
    fill(sandbox, CommonTable(sandbox, capacity=20), 5000)
    scan_page, spent = counters.scan_page, []

    def metered(*args):
        page = scan_page(*args)
        spent.append(page.read_units)
        return page

    monkeypatch.setattr(counters, "scan_page", metered)
    result = cli("tenant list --table limits --scan-seconds 1 -o json", exits=5)
    assert "partial" in result.err
    assert result.json
    assert sum(spent) <= 5 * 2  # a quarter of the capacity for a second, and a page either side


def test_a_failed_segment_makes_the_scan_partial(cli, table, sandbox):
    fill(sandbox, table, 100)
    sandbox.faults.inject("error", "Scan", when=lambda call: call.params["Segment"] == 3)
    assert "partial" in cli("tenant list --table limits", exits=5).err
    sandbox.faults.clear()
    sandbox.faults.inject("deny", "Scan")
    assert "dynamodb:Scan" in cli("tenant list --table limits", exits=1).err


def test_unprocessed_keys_are_asked_for_again(aws, table, monkeypatch):
    keys = [rows.to_wire({"pk": table.count(name, 1)}) for name in ("a", "b")]
    client = aws.client("dynamodb")
    send = client.batch_get_item

    def one_at_a_time(RequestItems):
        first, *rest = RequestItems["limits"]["Keys"]
        reply = send(RequestItems={"limits": {"Keys": [first]}})
        return reply | {"UnprocessedKeys": {"limits": {"Keys": rest}} if rest else {}}

    monkeypatch.setattr(client, "batch_get_item", one_at_a_time)
    items = counters.get_items(aws, "limits", [*keys, keys[0]])
    assert [item["pk"] for item in items] == [key["pk"] for key in [*keys, keys[0]]]


def test_a_damaged_row_is_reported(cli, table):
    table.count("acme", 1)
    table.count("odd", "many")
    result = cli("tenant list --table limits -o json", exits=5)
    assert [row["tenant"] for row in result.json] == ["acme"]
    assert "is not a number" in result.err


@pytest.mark.parametrize("key", ["pk", "id"])
def test_an_unknown_layout_shows_a_key_and_the_setting(cli, sandbox, key):
    Table(sandbox, "other", key).put(**{key: "acme/123", "hits": 4})
    error = cli("tenant list --table other", exits=1).err
    assert all(part in error for part in ("'acme/123'", "hits", "layout:", "throttlectl.yaml"))


def test_a_described_fixed_window_is_read_and_steered(cli, sandbox, configure):
    table = Table(sandbox, "single", "PK", ("SK", "N"))
    start = window_start()
    table.put(PK="RATE/acme/a:b", SK=start * 1000, hits=75, ttl=start + WINDOW + 300)
    table.put(PK="ORDER/1", SK=1)
    configure("""
        tables:
          single:
            limit: 60
            layout:
              type: fixed-window
              key: {PK: "RATE/{tenant}/{operation}", SK: "{start}"}
              time_unit: ms
              count: hits
              expires: ttl
              grace: 300
    """)
    (row,) = cli("tenant list -o json").json
    assert (row["operation"], row["used"], row["resets_at"]) == ("a:b", 75, iso(start + WINDOW))
    cli("tenant grant acme 10 -y")
    assert table.rows()[start * 1000]["hits"] == 50
    cli(f"tenant block acme --for {SPAN} -y")
    assert table.rows()[(start + WINDOW) * 1000]["ttl"] == start + 2 * WINDOW + 300


def test_a_described_bucket_is_refilled_and_never_written(cli, sandbox, configure):
    table = Table(sandbox, "buckets", "id")
    table.put(id="acme", milli=5000, at=int((time.time() - 630) * 1000))
    section = """
        tables:
          buckets:
            limit: 60
            window: 1h
            layout:
              {type: token-bucket, key: {id: "{tenant}"}, count: milli, scale: 1000,
               last_refill: at, time_unit: ms}
    """
    configure(section)
    (row,) = cli("tenant show acme -o json").json
    assert (row["operation"], row["used"], row["remaining"]) == (None, 45, 15)
    assert "not the guard's" in cli("tenant reset acme -y", exits=1).err
    configure(section.replace("time_unit: ms", "time_unit: s"))
    assert "no time in epoch seconds" in cli("tenant show acme", exits=5).err


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("tables: {limits: {window: soon}}", "not a length of time"),
        ("tables: {limits: {window: 0}}", "out of range"),
        ("tables: {limits: {limit: -1}}", "greater than or equal to 0"),
        ("tables: {limits: {limt: 1}}", "Did you mean limit?"),
        ("tables: {one: {}, two: {}}", "Choose one with --table"),
        ("tiers: {A: {limit: 1}}\ndefault_tier: a", "line 3: tenants.default_tier: 'a' is not"),
        ("tiers: {A: {limit: 1, tenants: [x]}, B: {limit: 2, tenants: [x]}}", "on both A and B"),
        ("tables: {abc: {layout: {type: first-use, key: {k: '{user}'}, count: n}}}", "{user}"),
    ],
)
def test_a_mistake_in_the_file_names_its_cause(cli, configure, section, cause):
    configure(section)
    assert cause in cli("tenant list", exits=2).err


def test_a_heading_whose_last_entry_was_deleted_is_empty(cli, table, configure):
    configure("""
        tables:
          limits:
            operations:
        default_tier: Starter
        tiers:
          Starter:
            limit: 60
            tenants:
    """)
    table.count("acme", 1)
    assert cli("tenant list -o json").json[0]["limit"] == 60


@pytest.mark.parametrize("action", ["show acme", "block acme -y"])
def test_a_misspelt_count_is_not_taken_for_a_missing_row(cli, table, configure, action):
    table.put(pk=f"acme/{window_start()}", hits=60, ttl=window_start(1))
    configure(f"""
        tables:
          limits:
            window: {SPAN}
            layout:
              type: fixed-window
              key: {{pk: "{{tenant}}/{{start}}"}}
              count: Hits
              expires: ttl
    """)
    assert "the attributes hits, ttl" in cli(f"tenant {action}", exits=1).err
    assert cli.sandbox.count("UpdateItem") == 0


def test_a_missing_table_is_named(cli):
    assert "no table absent" in cli("tenant list --table absent", exits=1).err
    assert "--table" in cli("tenant list", exits=2).err


def test_the_manuals_examples_work(cli, incident):
    manual = (Path(__file__).parents[2] / "docs/tenants.md").read_text()
    tiers, layout = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    Path("throttlectl.yaml").write_text(tiers)
    limits = {(r["tenant"], r["operation"]): r["limit"] for r in cli("tenant list -o json").json}
    assert limits["acme", "reports:create"] == 60
    assert limits["acme", "search:query"] == 3000
    assert limits["acme-eu", "reports:create"] == 5000
    assert limits["hooli", "search:query"] == 20_000
    Path("throttlectl.yaml").write_text(layout.replace("1m", SPAN))
    Table(incident, "app-data", "PK", "SK").put(PK="RATE#acme", SK=f"x#{window_start()}", hits=99)
    assert cli("tenant show acme -o json").json[0]["remaining"] == 1
