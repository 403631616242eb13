import time
from unittest.mock import patch

from tests.driver import shared_records


def test_a_repeated_undo_never_reaches_an_unrelated_change(cli, build, worker, state):
    build.function("other")
    cli("concurrency set other 9 --yes")
    cli("kill worker --yes")
    cli("undo --yes")
    assert "not open" in cli("undo --yes", exits=1).err
    assert (state()["other"], state()["worker"]) == (9, 20)


def test_a_bare_undo_takes_neither_an_old_change_nor_a_teammates(cli, teammate, worker, state):
    id_ = cli("kill worker --yes -o json").json["id"]
    teammate("undo --yes", exits=1)
    with patch("throttlectl.aws.session.Aws.now", return_value=time.time() + 12 * 3600 + 1):
        assert f"undo {id_}" in cli("undo --yes", exits=3).err
    assert state()["worker"] == 0


def test_changes_belong_to_their_region(cli, build, worker, state):
    build.function("worker", 0, region="eu-west-1")
    cli("kill worker --yes")
    cli("undo --yes --region eu-west-1", exits=1)
    cli("restore worker --yes --region eu-west-1", exits=1)
    assert state()["worker"] == 0


def test_a_value_changed_since_is_left_alone_unless_forced(cli, build, deploy, state):
    build.function("f", 20)
    id_ = cli("concurrency set f 5 --yes -o json").json["id"]
    deploy("f", 7)
    assert "changed it to 7" in cli("undo --yes", exits=3).err
    deploy("f", 5)
    cli(f"undo {id_} --yes", exits=1)
    assert state()["f"] == 5
    cli(f"undo {id_} --yes --force")
    assert state()["f"] == 20


def test_a_change_under_a_later_one_stays_open(cli, teammate, build, state):
    build.function("f", 20)
    first = cli("concurrency set f 5 --yes -o json").json["id"]
    second = teammate("concurrency set f 8 --yes -o json").json["id"]
    assert f"undo {second}" in cli("undo --yes", exits=3).err
    cli(f"undo {second} --yes")
    cli(f"undo {first} --yes")
    assert state()["f"] == 20


def test_a_slow_clock_does_not_reorder_changes(cli, teammate, build):
    build.function("f", 20)
    cli("concurrency set f 5 --yes")
    with patch("throttlectl.aws.session.time") as slow:
        slow.monotonic = time.monotonic
        slow.time.return_value = time.time() - 200
        time.sleep(1)  # AWS tells the time to the second
        teammate("concurrency set f 8 --yes")
    assert [change["state"] for change in cli("history -o json").json] == ["open", "open"]


def test_what_could_not_be_put_back_stays_open_for_a_second_run(cli, sandbox, worker, state):
    cli("kill worker --yes")
    sandbox.faults.inject("deny", "UpdateEventSourceMapping")
    assert "Run this again" in cli("undo --yes", exits=5).out
    sandbox.faults.clear()
    cli("undo --yes")
    assert state() == {"worker": 20, "jobs": ("Enabled", 20)}


def test_keep_closes_a_change_that_can_still_be_undone_by_id(cli, teammate, sandbox, worker, state):
    id_ = cli("kill worker --yes -o json").json["id"]
    cli(f"keep {id_} --dry-run")
    assert shared_records(sandbox)
    teammate(f"keep {id_}")
    assert shared_records(sandbox) == {}
    assert cli("history --open -o json").json == []
    assert f"undo {id_}" in teammate("restore worker --yes", exits=1).err
    teammate(f"undo {id_} --yes")
    assert state()["worker"] == 20


def test_keep_says_when_teammates_still_see_it_open(cli, sandbox, worker):
    id_ = cli("kill worker --yes -o json").json["id"]
    for operation in ("DeleteParameter", "GetParametersByPath"):
        sandbox.faults.inject("deny", operation)
        assert "still see it" in cli(f"keep {id_}", exits=5).err
    sandbox.faults.clear()
    cli(f"keep {id_}")
    assert shared_records(sandbox) == {}


def test_keep_at_the_time_shares_nothing(cli, sandbox, worker):
    cli("concurrency set worker 30 --yes --keep")
    assert shared_records(sandbox) == {}
    assert cli("history -o json").json[0]["state"] == "kept"
    cli("undo --yes", exits=1)


def test_history_tells_who_when_and_why_from_any_machine(cli, teammate, worker):
    cli("kill worker --yes --reason 'loop {{again}}'")
    (change,) = teammate("history -o json").json
    assert change["who"].startswith("oncall@")
    assert change["identity"] == "arn:aws:iam::123456789012:user/oncall"
    assert (change["reason"], change["state"]) == ("loop {{again}}", "open")
    assert [(step["before"], step["after"]) for step in change["steps"]] == [(True, False), (20, 0)]
    assert "20 -> 0" in teammate(f"history {change['id']}").out
    assert "Did you mean" in teammate(f"history {change['id'][:-1]}", exits=1).err


def test_a_value_changed_while_the_question_is_up_is_not_overwritten(cli, build, deploy, state):
    build.function("f", 20)
    result = cli("concurrency set f 5", answers=[lambda: deploy("f", 9) and "y"], exits=3)
    assert "after the preview" in result.err
    assert state()["f"] == 9


def test_a_kill_goes_ahead_and_records_the_newer_value(cli, build, deploy, state):
    build.function("f", 20)
    cli("kill f", answers=[lambda: deploy("f", 9) and "y"])
    cli("restore f --yes")
    assert state()["f"] == 9


def test_a_bare_undo_after_a_restore_never_takes_the_rest_of_a_teammates_kill(
    cli, teammate, build, state
):
    build.function("a", 5)
    build.function("b", 7)
    teammate("kill a b --yes")
    cli("restore b --yes")
    cli("undo --yes", exits=1)
    assert state() == {"a": 0, "b": 7}


def test_a_restore_does_not_make_an_old_kill_recent(cli, build, state):
    build.function("a", 5)
    build.function("b", 7)
    with patch("throttlectl.aws.session.Aws.now", return_value=time.time() - 86400):
        cli("kill a b --yes")
    cli("restore b --yes")
    cli("undo --yes", exits=3)
    assert state()["a"] == 0


def test_a_change_put_back_by_hand_is_closed_with_what_put_it_back(cli, sandbox, worker, state):
    start = state()
    cli("kill worker --yes")
    cli("concurrency set worker 20 --yes")
    assert "already back at 20" in cli("restore worker --yes").err
    assert state() == start
    assert shared_records(sandbox) == {}


def test_ctrl_c_after_the_writes_still_reports_them(cli, worker, state):
    cli("kill worker --yes")
    with patch("throttlectl.changes.sharing.Publisher.sync", side_effect=KeyboardInterrupt):
        result = cli("restore worker --yes")
    assert "0 (stopped) -> 20" in result.out
    assert "teammates may still see it as open" in result.err
    assert cli("history --open -o json").json == []
