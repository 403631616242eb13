"""One code, asked for once, in a terminal only."""

import subprocess
import threading
import time

import pexpect
import pytest

from tests.driver import THROTTLECTL
from throttlectl.aws.calls import answer_within
from throttlectl.aws.credentials import SignIn
from throttlectl.aws.session import Aws, Target
from throttlectl.cli.sign_in_terminal import SignInTerminal
from throttlectl.common.parallel import each
from throttlectl.output import progress
from throttlectl.output.console import Console
from throttlectl.sandbox.call import AwsError

QUESTION = "Enter MFA code for arn:aws:iam::123456789012:mfa/oncall: "
KILL = "kill worker --yes --profile mfa"


def in_terminal(user, script):
    return pexpect.spawn(
        "sh",
        ["-c", script],
        env=user.environment,
        encoding="utf-8",
        timeout=120,
        dimensions=(24, 80),
    )


def codes_sent(sandbox):
    return [c.params["TokenCode"] for c in sandbox.calls if c.operation == "AssumeRole"]


def test_a_code_may_be_typed_as_the_app_shows_it(user):
    user(KILL, answers=[" 123 456\r"])
    assert codes_sent(user.sandbox) == ["123456"]


def test_a_typo_or_a_refused_code_is_asked_for_again(user, reserved):
    result = user(KILL, answers=["12345", "000000", "654321"])
    assert "6 digits" in result.err
    assert "AWS refused that code" in result.err
    assert (codes_sent(user.sandbox), reserved()) == (["000000", "654321"], 0)


def test_a_code_works_once_and_three_refusals_end_it(user, reserved):
    user("concurrency show worker --profile mfa", answers=["123456"])
    for entry in user.role_cache.iterdir():
        entry.unlink()
    result = user(KILL, answers=["123456"] * 9, exits=1)
    assert (result.err.count(QUESTION), reserved()) == (3, 20)
    assert "AWS refused the MFA code" in result.err


def test_several_regions_share_one_code_even_if_the_first_is_off(user):
    def switched_off(call):
        if call.operation == "AssumeRole" and call.region == "af-south-1":
            raise AwsError("RegionDisabledException", "STS is not activated in this region", 403)

    regions = "--regions af-south-1,eu-west-1,us-east-1"
    user.sandbox.faults.before_call = switched_off
    user(f"audit --profile role {regions} -o json", exits=None)
    assert {c.region for c in user.sandbox.calls if c.service == "lambda"} >= {
        "eu-west-1",
        "us-east-1",
    }
    user.sandbox.faults.clear()
    result = user(f"audit --profile mfa {regions}", answers=["123456"], exits=None)
    assert (result.err.count(QUESTION), "Error" in result.err) == (1, False)


def test_cron_fails_at_once_and_works_after_someone_gives_a_code(user, reserved):
    # Nobody ever writes to this stdin or closes it, as under some schedulers.
    with user.start(KILL, stdin=subprocess.PIPE, start_new_session=True) as process:
        assert process.wait(120) == 1
        assert "aws sts get-caller-identity --profile mfa" in process.stderr.read()
    assert reserved() == 20
    user("concurrency show worker --profile mfa", answers=["123456"])
    with user.start(KILL, start_new_session=True) as process:
        assert (process.wait(120), reserved()) == (0, 0)


def test_the_question_reaches_the_terminal_past_redirections(user, reserved, tmp_path):
    terminal = in_terminal(user, f"{THROTTLECTL} {KILL} </dev/null >{tmp_path}/log 2>&1")
    terminal.expect_exact(QUESTION)
    terminal.sendline("123456")
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), reserved()) == (0, 0)


def test_ctrl_c_at_the_question_changes_nothing(user, reserved):
    terminal = in_terminal(user, f"exec {THROTTLECTL} {KILL}")
    terminal.expect_exact(QUESTION)
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), reserved()) == (130, 20)


@pytest.mark.parametrize("script", ["set -m; {} & wait", "stty -icanon; {}"])
def test_a_terminal_that_is_in_other_use_is_not_read(user, script):
    terminal = in_terminal(user, script.format(f"{THROTTLECTL} {KILL}"))
    terminal.expect(pexpect.EOF)
    assert "needs an MFA code" in terminal.before
    assert QUESTION not in terminal.before


def test_progress_stays_off_the_screen_until_the_user_has_answered(monkeypatch):
    drawn = threading.Event()
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(progress.Activity, "_start", lambda _: drawn.set())
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    terminal = SignInTerminal(Console())
    with terminal.reserved(), terminal.progress("Reading"):
        assert not drawn.wait(0.3)
    assert drawn.wait(60)


def test_a_second_code_is_asked_for_once_and_outside_the_deadline(user, monkeypatch):
    deadline = 5
    waits, codes = [0, deadline + 0.1], ["111111", "222222"]

    class SlowTypist(SignInTerminal):
        def ask(self, question):
            time.sleep(waits.pop(0))
            return codes.pop(0)

    for name, value in user.variables.items():
        monkeypatch.setenv(name, value)
    aws = Aws(Target("mfa"), sign_in=SignIn(SlowTypist(Console())))
    client = aws.client("lambda")
    aws.identify().result()
    user.sandbox.advance(3601)
    with answer_within(deadline):
        replies = each(lambda _: client.get_function_concurrency(FunctionName="worker"), range(6))
    assert [reply["ReservedConcurrentExecutions"] for reply in replies] == [20] * 6
    assert codes_sent(user.sandbox) == ["111111", "222222"]
