"""`tail`, `status` and the demo on a real terminal."""

import termios
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte
import pytest

from tests.driver import THROTTLECTL
from tests.watch.scenes import claim, line_with, publish

DEMO = Path(__file__).parents[2] / "scripts" / "demo.sh"
ENTER_SCREEN, LEAVE_SCREEN, CLEAR = "\x1b[?1049h", "\x1b[?1049l", "\x1b[2J"


class Terminal:
    def __init__(self, command, environment):
        self.screen = pyte.Screen(80, 24)
        self.stream = pyte.Stream(self.screen)
        self.received = ""
        environment = {k: v for k, v in environment.items() if k not in ("COLUMNS", "LINES")}
        environment |= {"TERM": "xterm-256color", "PYTHONUTF8": "1"}
        self.child = pexpect.spawn(
            command[0], command[1:], env=environment, dimensions=(24, 80), encoding="utf-8"
        )

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def until(self, condition):
        deadline = time.monotonic() + 40
        while not (condition in self.text if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, self.text
            with suppress(pexpect.TIMEOUT):
                while True:
                    self._read(0.1)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.child.setwinsize(lines, columns)

    def finish(self):
        with suppress(pexpect.EOF):
            while True:
                self._read(40)
        return self.child.wait()

    def _read(self, seconds):
        text = self.child.read_nonblocking(65536, seconds)
        self.received += text
        self.stream.feed(text)


@pytest.fixture
def terminal(cli):
    opened = []

    def open_(*command, **variables):
        opened.append(Terminal(list(command), cli.environment | variables))
        return opened[-1]

    yield open_
    for each in opened:
        each.child.close(force=True)


def test_tail_through_an_incident(terminal, cli, incident):
    tail = terminal(THROTTLECTL, "tail", "--interval", "1", "--api", "shop:prod")
    tail.until("q quit")
    lines = tail.text.splitlines()
    assert ("account 123456789012" in lines[0], "q quit" in lines[23]) == (True, True)
    assert "FULL" in line_with(tail.text, "Claimed")
    assert "TOP USER" in line_with(tail.text, "order-worker")
    assert line_with(tail.text, "FUNCTION").endswith("DROPS")

    cli("kill order-worker -y")
    tail.until(lambda: "order-worker*" in tail.text and "FULL" not in tail.text)
    assert "STOPPED" in line_with(tail.text, "order-worker*")

    incident.faults.inject("expired")
    tail.until("STALE")
    assert "AT CAP" in line_with(tail.text, "reports")
    incident.faults.clear()
    tail.until(lambda: "STALE" not in tail.text)

    tail.resize(80, 14)
    tail.until(lambda: "more rows" in tail.text and "q quit" in tail.screen.display[13])
    tail.resize(140, 40)
    tail.until(lambda: "billing" in tail.text and "q quit" in tail.screen.display[39])

    tail.child.sendintr()
    assert tail.finish() == 0
    assert (tail.received.count(ENTER_SCREEN), CLEAR in tail.received) == (1, False)
    assert tail.received.count(LEAVE_SCREEN) == 1
    assert not tail.screen.cursor.hidden
    restored = termios.ECHO | termios.ICANON
    assert termios.tcgetattr(tail.child.child_fd)[3] & restored == restored


def test_long_names_and_many_victims_fit_with_the_culprit(terminal, sandbox):
    *victims, hog = sandbox.build.functions(30, "payments-platform-production-settlementHandler")
    publish(sandbox, "Throttles", {name: [123_456] for name in victims})
    publish(sandbox, "ConcurrentExecutions", {hog: [990]})
    claim(sandbox, 1000)
    tail = terminal(THROTTLECTL, "tail")
    tail.until("q quit")
    assert line_with(tail.text, "FUNCTION").endswith("DROPS")
    assert "Handler00029 TOP USER" in tail.text
    tail.child.send("q")
    assert tail.finish() == 0


def test_status_fits_one_screen(terminal, cli, incident):
    for words in ("concurrency set billing 60", "trigger pause ledger-sync", "kill mailer"):
        cli(words, "-y", "--reason", "INC-1234, and who to call about it in the morning. " * 2)
    status = terminal(THROTTLECTL, "status", "--table", "rate-limits")
    assert status.finish() == 0
    assert status.text.startswith("account 123456789012")
    assert "throttlectl concurrency set order-worker" in status.text


def test_status_fits_with_long_names(terminal, sandbox):
    *victims, hog = sandbox.build.functions(9, "payments-platform-production-settlementHandler")
    publish(sandbox, "Throttles", {name: [123_456] for name in victims})
    publish(sandbox, "ConcurrentExecutions", {hog: [990]} | {name: [1] for name in victims})
    claim(sandbox, 1000)
    status = terminal(THROTTLECTL, "status")
    assert status.finish() == 0
    assert status.text.startswith("account 123456789012")


def test_the_demo_shows_a_kill_and_ends_in_a_marked_shell(terminal, incident, cli):
    path = f"{Path(THROTTLECTL).parent}:{cli.environment['PATH']}"
    demo = terminal("sh", str(DEMO), PATH=path, DEMO_PAUSE="0")
    demo.until("(sandbox) $")
    demo.child.sendline("exit")
    assert demo.finish() == 0
    before, after = demo.received.split("$ throttlectl kill order-worker")
    assert ("FULL" in before, "STOPPED" in before) == (True, False)
    assert ("FULL" in after, "STOPPED" in after) == (False, True)
    assert cli("history --open -o json").json == []
