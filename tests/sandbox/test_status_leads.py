"""In each incident, `status` alone leads to the right command, and that command helps."""

from tests.driver import suggestions
from throttlectl.sandbox.incident import populate


def next_command(cli, incident):
    populate(cli.sandbox, incident)
    return suggestions(cli("status").out)[0]


def alarming(cli):
    found = cli("status -o json").json["findings"]
    return [finding["rule"] for finding in found if finding["severity"] != "info"]


def test_a_runaway_is_capped(cli):
    assert next_command(cli, "runaway").startswith("throttlectl concurrency set order-worker ")


def test_a_backlog_gets_a_higher_maximum(cli):
    command = next_command(cli, "backlog")
    assert command.startswith("throttlectl trigger set order-worker --max-concurrency 40 ")
    cli.paste(command, "--yes")
    queue = cli.sandbox.client("sqs").get_queue_attributes(
        QueueUrl="orders", AttributeNames=["All"]
    )
    assert int(queue["Attributes"]["ApproximateNumberOfMessages"]) < 2_400_000


def test_a_loop_is_capped(cli):
    command = next_command(cli, "loop")
    assert command.startswith("throttlectl concurrency set thumbnails ")
    headline = cli("status").out.splitlines()[1]
    assert "fed by S3 bucket shop-uploads" in headline
    assert "just after the function was modified" in headline
    cli.paste(command, "--yes")
    assert "function-surging" not in alarming(cli)


def test_a_flood_is_traced_to_its_address(cli):
    command = next_command(cli, "flood")
    assert command.startswith("throttlectl why shop prod --logs ")
    assert alarming(cli) == ["stage-refusing"]
    answer = cli.paste(command).out
    assert "203.0.113.66" in answer
    assert not any("stage set" in each for each in suggestions(answer))


def test_a_busy_healthy_account_raises_nothing(cli):
    populate(cli.sandbox, "healthy")
    assert alarming(cli) == []
    cli("audit --fail-on warning", exits=0)
