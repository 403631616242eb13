"""Frame after frame. A failed refresh keeps the last one, marked stale, and tries again."""

from dataclasses import dataclass

from throttlectl.aws.errors import BadCredentials
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, Refused
from throttlectl.common.parallel import attempt
from throttlectl.watch.frame import Frame
from throttlectl.watch.watcher import Watcher


@dataclass(frozen=True)
class Update:
    frame: Frame
    scope: str
    """The account and region that the frame shows."""
    failure: Failure | None = None
    """If set, the frame is stale."""


class Feed:
    def __init__(self, aws: Aws, watcher: Watcher, first: Frame) -> None:
        self._aws, self._watcher, self.clock = aws, watcher, watcher.clock
        self._account = aws.account
        self._is_account_in_doubt = False
        self.latest = Update(first, aws.describe())

    def advance(self) -> Update:
        last = self.latest
        frame = attempt(self._refresh)
        if isinstance(frame, Refused):
            raise frame
        if isinstance(frame, Failure):
            self.latest = Update(last.frame, last.scope, frame)
        elif frame.metrics_error and not last.frame.metrics_error:
            self.latest = Update(last.frame, last.scope, frame.metrics_error)
        else:
            self.latest = Update(frame, last.scope)
        return self.latest

    def _refresh(self) -> Frame:
        last = self.latest
        problems = [last.failure, *last.frame.problems]
        expired = any(isinstance(problem, BadCredentials) for problem in problems)
        if expired or last.failure:
            self._watcher.start_afresh()
        if expired or self._is_account_in_doubt:
            self._is_account_in_doubt = True
            self._aws.renew()
            if self._account and (now := self._aws.require_account()) != self._account:
                raise Refused(
                    f"The renewed credentials are for account {now}, not {self._account}. "
                    "Choose the right --profile, and run this again."
                )
            self._is_account_in_doubt = False
        return self._watcher.refresh()
