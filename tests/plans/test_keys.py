import pytest

from tests.driver import suggestions

ODD_NAMES = [
    "[red]x[/red]",
    "=1+1",
    "a b; $(rm) 'q\"",
    "-dash",
    "名前\x1b[2J\nx",
    "{{ssm}}",
    "a&b=c#d",
]


def test_show_gives_state_plans_and_use(cli, shop):
    key = shop.key(
        "two", shop.starter, shop.plan("beta", stages=[shop.beta]), used=4, enabled=False
    )
    shown = cli("key show two -o json").json
    assert (shown["key_id"], shown["enabled"]) == (key, False)
    assert [(p["name"], p["used"], p["remaining"]) for p in shown["plans"]] == [
        ("beta", None, None),
        ("starter", 4, 996),
    ]
    shop.key("loose")
    assert "in no usage plan" in cli("key show loose").out


def test_a_key_is_found_by_exact_name_id_or_arn(cli, shop):
    shop.key("acme-eu")
    ten_letters = shop.key("production")
    long = shop.key("a partner with a rather long name")
    for name, id_ in [
        ("acme", shop.acme),
        ("acme\n", shop.acme),
        (shop.acme, shop.acme),
        (f"arn:aws:apigateway:us-east-1::/apikeys/{shop.acme}", shop.acme),
        ("production", ten_letters),
        ("a partner with a rather long name", long),
    ]:
        assert cli("key show -o json", name).json["key_id"] == id_


def test_a_typo_or_a_shared_name_is_never_guessed(cli, shop):
    assert "Did you mean acme?" in cli("key disable Acme -y", exits=1).err
    cli("key disable '' -y", exits=2)
    cli("key disable -y", "\udcff", exits=1)
    twin = shop.key("acme")
    assert f"{shop.acme} and {twin}" in cli("key disable acme -y", exits=1).err
    assert cli.sandbox.count("UpdateApiKey") == 0


def test_disable_says_what_it_does_and_a_teammate_can_undo_it(cli, teammate, shop):
    result = cli("key disable acme -y")
    assert "403" in result.err
    assert "minutes" in result.out
    assert shop.client.get_api_key(apiKey=shop.acme)["enabled"] is False
    assert "disabled already" in cli("key disable acme -y").err
    teammate.paste(suggestions(result.out)[0], "-y")
    assert shop.client.get_api_key(apiKey=shop.acme)["enabled"] is True


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_are_arbitrary_text(cli, teammate, shop, name):
    key = shop.key(name, shop.starter, used=1)
    assert cli("key show -o json --", name).json["name"] == name
    for format_ in ("table", "tsv", "markdown"):
        out = cli(f"plan usage starter -o {format_}").out
        assert "\x1b" not in out
        assert format_ != "tsv" or "\n=" not in out
    teammate.paste(cli("key move -y -o json --", name, "gold").json["undo"], "-y")
    assert shop.plans_of(key) == ["starter"]


def test_tsv_holds_the_use_of_each_plan(cli, shop):
    loose = shop.key("loose")
    assert cli("key show acme -o tsv").out.splitlines() == [
        "key\tid\tstate\tplan\tused\ttoday\tremaining\toutlook",
        f"acme\t{shop.acme}\tenabled\tstarter\t1000\t1000\t0\texhausted",
    ]
    assert cli("key show loose -o tsv").out.splitlines()[1].split() == ["loose", loose, "enabled"]
