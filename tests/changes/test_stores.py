"""The journal and the shared records, when they are damaged, hostile, large or out of reach."""

import base64
import json
import resource
import sqlite3
import stat
import time
import zlib
from contextlib import closing

import pytest

from tests.driver import shared_records, suggestions


def damage(journal):
    journal.write_bytes(b"not a database" * 100)


def from_the_future(journal):
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 99")


def unwritable(journal):
    journal.parent.rmdir()
    journal.parent.write_text("a file where the folder should be")


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def test_the_journal_is_private(cli, worker):
    cli("kill worker --yes")
    assert stat.S_IMODE(cli.journal.stat().st_mode) == 0o600
    assert stat.S_IMODE(cli.journal.parent.stat().st_mode) == 0o700


def test_the_journal_is_written_before_aws_is(cli, sandbox, worker):
    recorded = []

    def look(call):
        if call.operation == "UpdateEventSourceMapping":
            with closing(sqlite3.connect(cli.journal)) as database:
                recorded.extend(database.execute("SELECT state FROM steps"))

    sandbox.faults.before_call = look
    cli("kill worker --yes")
    assert recorded == [("pending",), ("pending",)]


@pytest.mark.parametrize("spoil", [damage, from_the_future, unwritable])
def test_a_useless_journal_stops_other_changes_but_not_a_kill(cli, worker, state, spoil):
    cli.journal.parent.mkdir(parents=True)
    spoil(cli.journal)
    start, as_found = state(), cli.journal.exists() and cli.journal.read_bytes()
    assert "could not be recorded" in cli("concurrency set worker 5 --yes", exits=1).err
    assert state() == start
    assert "concurrency set worker 20" in cli("kill worker --yes").err
    assert cli("history -o json", exits=5).json[0]["state"] == "open"
    cli("restore worker --yes")
    assert state() == start
    assert (cli.journal.exists() and cli.journal.read_bytes()) == as_found


def test_with_a_locked_journal_and_no_sharing_the_printed_way_back_works(
    cli, teammate, sandbox, worker, state
):
    cli("concurrency set worker 21 --yes --keep")
    start = state()
    sandbox.faults.inject("deny", service="ssm")
    with closing(sqlite3.connect(cli.journal)) as database:
        database.execute("BEGIN EXCLUSIVE")
        result = cli("kill worker --yes")
    assert state()["worker"] == 0
    assert "no machine can undo" in result.err
    for command in suggestions(result.err):
        teammate.paste(command, "--yes")
    assert state() == start


def test_a_full_disk_does_not_stop_a_kill(cli, teammate, worker, state):
    process = cli.start("kill worker --yes", preexec_fn=no_room)
    assert "Save the way back" in process.communicate()[1]
    assert (process.returncode, state()["worker"]) == (0, 0)
    teammate("restore worker --yes")
    assert state()["worker"] == 20


@pytest.mark.parametrize("later", ["history", "concurrency set other 3 --yes"])
def test_sharing_that_failed_is_retried_by_a_later_run(
    cli, teammate, sandbox, build, worker, state, later
):
    build.function("other")
    sandbox.faults.inject("error", "PutParameter")
    assert "only this machine can undo" in cli("kill worker --yes").err
    sandbox.faults.clear()
    cli(later)
    teammate("restore worker --yes")
    assert state()["worker"] == 20


def test_a_large_change_is_split_to_fit(cli, teammate, sandbox, build, state):
    for name in build.functions(110, reserved=2, tags={"team": "x"}):
        build.trigger(name, f"arn:aws:sqs:us-east-1:123456789012:{name}-queue")
    start = state()
    id_ = cli("kill --tag team=x --yes -o json").json["id"]
    assert len(shared_records(sandbox)) > 1
    teammate(f"undo {id_} --yes")
    assert state() == start
    assert shared_records(sandbox) == {}


def test_a_listing_that_lags_does_not_close_a_change(cli, worker, state, monkeypatch):
    cli("kill worker --yes")
    monkeypatch.setattr("throttlectl.aws.parameters.list_parameters", lambda aws, path: {})
    cli("restore worker --yes")
    assert state()["worker"] == 20


def pack(record):
    return "2:" + base64.b64encode(zlib.compress(json.dumps(record).encode())).decode()


def unpack(value):
    return json.loads(zlib.decompress(base64.b64decode(value[2:])))


def only_record(sandbox):
    """On a slow machine, a kill may leave an earlier record that says less. That is removed."""
    *earlier, (name, value) = sorted(shared_records(sandbox).items(), key=lambda item: len(item[1]))
    for other, _ in earlier:
        sandbox.client("ssm").delete_parameter(Name=other)
    return name, value


def with_step(**changed):
    return lambda record: pack(record | {"steps": [record["steps"][-1] | changed]})


def with_header(**changed):
    return lambda record: pack(record | {"change": record["change"] | changed})


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda record: "hello", "malformed"),
        (lambda record: "1:!!!", "malformed"),
        (lambda record: pack([record]), "malformed"),
        (lambda record: pack(" " * 2_000_000), "malformed"),
        (lambda record: "3" + pack(record)[1:], "newer"),
        (with_step(events=[["sudo", 1, None, None]]), "malformed"),
        (with_step(events=[["undone", 1, None, None]]), "malformed"),
        (with_step(eases={"step": "abcdefgh", "original": -1}), "malformed"),
        (with_step(before="20"), "malformed"),
        (with_step(before=-1), "malformed"),
        (with_step(before=True), "malformed"),
        (with_step(address={"function": 7}), "malformed"),
        (with_step(mode="sudo"), "malformed"),
        (with_step(undoes=["something"]), "malformed"),
        (with_header(at=float("nan")), "malformed"),
        (with_header(account="999999999999"), "another account"),
        (with_header(id="zzzzzzzz"), "another name"),
    ],
)
def test_a_bad_shared_record_is_reported_and_neither_used_nor_deleted(
    cli, teammate, sandbox, worker, state, forge, cause
):
    cli("kill worker --yes")
    name, value = only_record(sandbox)
    forged = forge(unpack(value))
    sandbox.client("ssm").put_parameter(Name=name, Value=forged, Type="String", Overwrite=True)
    assert cause in teammate("history", exits=5).err
    teammate("restore worker --yes", exits=1)
    cli("restore worker --yes", exits=3)
    assert state()["worker"] == 0
    assert shared_records(sandbox) == {name: forged}


def spoil_records(sandbox, holding):
    for name, value in shared_records(sandbox).items():
        if f'"function":"{holding}"' in zlib.decompress(base64.b64decode(value[2:])).decode():
            spoil_record(sandbox, name)


def spoil_record(sandbox, name):
    sandbox.client("ssm").put_parameter(Name=name, Value="3:abc", Type="String", Overwrite=True)


def test_an_undo_of_only_the_readable_parts_is_incomplete(cli, teammate, sandbox, build, state):
    build.function("plain", 5, tags={"team": "x"})
    build.function("thumbs", 7, tags={"team": "x"})
    build.caller("thumbs", "s3.amazonaws.com")

    def once_the_first_is_shared():
        """The second function then gets a record of its own."""
        while not any("applied" in str(unpack(v)) for v in shared_records(sandbox).values()):
            time.sleep(0.05)
        return "y"

    id_ = cli("kill plain thumbs -o json", answers=["y", once_the_first_is_shared]).json["id"]
    spoil_records(sandbox, holding="thumbs")
    assert "newer" in teammate(f"undo {id_} --dry-run", exits=1).out
    assert "newer" in teammate(f"undo {id_} --yes", exits=5).err
    assert state() == {"plain": 5, "thumbs": 0}


def test_restoring_a_group_says_when_a_kill_may_be_hidden(cli, teammate, sandbox, build):
    for name in ("a", "b"):
        build.function(name, tags={"team": "x"})
        cli(f"kill {name} --yes")
    spoil_records(sandbox, holding="b")
    assert "no open kill on record: b" in teammate("restore --tag team=x --yes", exits=5).err


def test_keep_says_when_it_leaves_an_unreadable_record(cli, sandbox, worker):
    id_ = cli("kill worker --yes -o json").json["id"]
    spoil_records(sandbox, holding="worker")
    assert "newer" in cli(f"keep {id_}", exits=5).err


def test_a_strangers_parameter_stops_nothing(cli, teammate, sandbox, worker, state):
    spoil_record(sandbox, "/throttlectl/notes")
    start = state()
    cli("kill worker --yes")
    teammate("restore worker --yes")
    assert state() == start
    assert list(shared_records(sandbox)) == ["/throttlectl/notes"]


def test_a_reason_that_is_not_utf8_does_not_spoil_the_record(cli, teammate, worker, state):
    cli("kill worker --yes --reason", "caf\udce9")
    teammate("restore worker --yes")
    assert state()["worker"] == 20


def truncate(journal):
    journal.write_bytes(journal.read_bytes()[:5000])


def rewrite(statement):
    def spoil(journal):
        with closing(sqlite3.connect(journal)) as database, database:
            database.execute(statement)

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        damage,
        truncate,
        rewrite("DROP TABLE steps"),
        rewrite("UPDATE steps SET step = '{'"),
        rewrite("UPDATE changes SET header = '[]'"),
    ],
)
def test_a_journal_damaged_after_a_kill_loses_nothing(cli, sandbox, worker, state, spoil):
    start = state()
    cli("kill worker --yes")
    spoil(cli.journal)
    assert "Move it aside" in cli("history", exits=5).err
    cli("restore worker --yes")
    assert (state(), shared_records(sandbox)) == (start, {})
    cli.journal.rename(cli.journal.with_suffix(".damaged"))
    cli("concurrency set worker 5 --yes")


def test_a_full_disk_stops_neither_a_restore_nor_its_exit_code(
    cli, sandbox, worker, state, tmp_path
):
    start = state()
    with (tmp_path / "cron.log").open("w") as log:
        for line, code, reserved in [
            ("concurrency set worker 5", 1, 20),
            ("kill worker", 0, 0),
            ("restore worker", 0, 20),
        ]:
            process = cli.start(f"{line} --yes", preexec_fn=no_room, stdout=log, stderr=log)
            assert (process.wait(), state()["worker"]) == (code, reserved)
    assert (state(), shared_records(sandbox)) == (start, {})


def test_keep_refuses_when_the_record_is_the_only_way_back(cli, sandbox, worker):
    id_ = cli("kill worker --yes -o json").json["id"]
    damage(cli.journal)
    cli(f"keep {id_}", exits=1)
    assert shared_records(sandbox)
