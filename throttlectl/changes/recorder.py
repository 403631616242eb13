"""Adds a running change to the log: each step before its write, and what became of it after."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from throttlectl.aws.errors import Denied, Unreachable
from throttlectl.changes.change_set import Step, new_id
from throttlectl.changes.events import Kind, State
from throttlectl.changes.log import ChangeLog, local_user
from throttlectl.changes.outcome import Outcome, Progress, Status
from throttlectl.changes.records import Change, Entry
from throttlectl.changes.sharing import Publisher
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn

# Parameter Store takes 3 writes a second from the whole account, so a long run shares in batches.
_SHARE_EVERY_SECONDS = 3.0
_LONGEST_SUBJECT = 200


class Recorder:
    """Any lane's thread may use it. Sharing runs in the background, and never holds up a write."""

    def __init__(
        self,
        change_log: ChangeLog,
        outcome: Outcome,
        reason: str | None,
        show_way_back: Callable[[Failure, list[Step]], None],
    ) -> None:
        self._log = change_log
        self._outcome = outcome
        self._reason = reason
        self._show_way_back = show_way_back
        self._publisher = Publisher(change_log)
        self._entries: dict[Progress, Entry] = {}
        self._lock = threading.RLock()
        self._sharing: Future[None] | None = None
        self._share_now = threading.Event()
        self._is_over = False

    def plan(self, work: Sequence[Progress]) -> None:
        """Raises if the journal cannot be written, unless the change must go ahead without it."""
        outcome = self._outcome
        with self._lock:
            change = outcome.change = outcome.change or self._new_change()
            planned = frozenset([self._log.event(Kind.PLANNED)])
            entries = [Entry(change, item.step, planned) for item in work]
            change.entries += entries
            self._entries |= zip(work, entries, strict=True)
            if not self._log.save() and (problem := self._log.journal_problem):
                if not (outcome.change_set.urgent or outcome.changed):
                    raise Failure(
                        f"Nothing was changed, because it could not be recorded. {problem}"
                    )
                self._show_way_back(problem, [item.step for item in work])
            self._sharing = self._sharing or spawn(self._share_until_over, change)

    def plan_again(self, item: Progress, before: object) -> None:
        """The step is about to overwrite a newer value than the one on record."""
        was_recorded = item in self._entries
        item.step = replace(item.step, before=before, id=new_id())
        if was_recorded:
            self._log.note([self._entries[item]], self._log.event(Kind.FAILED))
            self.plan([item])

    def accepted(self, work: Sequence[Progress]) -> None:
        """AWS took these writes. Noting that now lets it be shared while they are read back."""
        entries = [self._entries[item] for item in work if item in self._entries]
        # An undo or a counter's step is applied only once it has been read back.
        plain = [e for e in entries if not (e.step.undoes or e.step.is_relative)]
        self._log.note(plain, self._log.event(Kind.APPLIED))

    def note_results(self) -> None:
        """Note each step whose fate is settled, and share that at once."""
        with self._lock:
            statuses = {entry: item.status for item, entry in self._entries.items()}
        applied = [entry for entry, status in statuses.items() if status is Status.APPLIED]
        self._log.note(applied, self._log.event(Kind.APPLIED))
        unwritten = (Status.NOT_NEEDED, Status.ROLLED_BACK)
        needless = [entry for entry, status in statuses.items() if status in unwritten]
        self._log.note(needless, self._log.event(Kind.FAILED))
        self._share_now.set()

    def finish(self) -> None:
        outcome, log = self._outcome, self._log
        unwritten = (Status.FAILED, Status.NOT_TRIED, Status.HELD)
        failed = [entry for item, entry in self._entries.items() if item.status in unwritten]
        log.note(failed, log.event(Kind.FAILED))
        self.note_results()
        self._close_what_was_undone()
        log.save()
        self._is_over = True
        self._share_now.set()
        if self._sharing:
            self._sharing.result()
        if not (self._is_sharing_hopeless() and outcome.changed):
            outcome.sharing_problem = self._publisher.sync()
        outcome.history_denial = self._publisher.history_denial
        self._note_whether_shared()
        if outcome.change and not outcome.sharing_problem and not outcome.interrupted:
            attempt(self._tidy_up, outcome.change)

    def cut_short(self) -> None:
        """Ctrl-C came during `finish`. The user must still learn what was written."""
        self._log.save()
        self._note_whether_shared()
        if any(entry.is_in_play != entry.shared for entry in self._log.entries):
            problem = self._outcome.sharing_problem
            self._outcome.sharing_problem = problem or Failure("Sharing was interrupted.")

    def _note_whether_shared(self) -> None:
        change = self._outcome.change
        if change and change.keep:
            is_kept = change.state == State.KEPT
            self._outcome.is_shared = is_kept and change.id in self._publisher.archived
        elif change:
            in_play = [entry for entry in change.entries if entry.is_in_play]
            self._outcome.is_shared = bool(in_play) and all(entry.shared for entry in in_play)

    def _new_change(self) -> Change:
        aws, change_set = self._log.aws, self._outcome.change_set
        change = Change(
            id=new_id(),
            action=change_set.action,
            subject=change_set.subject[:_LONGEST_SUBJECT],
            at=aws.now(),
            who=local_user(),
            identity=aws.identity.arn if aws.identity else None,
            reason=self._reason,
            account=aws.account,
            region=aws.region,
            stop=change_set.stop,
            keep=change_set.keep,
            undoes=change_set.undoes,
            mine=True,
            is_new=True,
        )
        self._log.add(change)
        return change

    def _share_until_over(self, change: Change) -> None:
        while not self._is_over:
            self._share_now.clear()
            if not self._is_sharing_hopeless():
                self._outcome.sharing_problem = self._publisher.publish([change], archiving=False)
            # At once: if this run dies, the journal must know that the record went out.
            self._log.save()
            if not self._is_over:
                self._share_now.wait(_SHARE_EVERY_SECONDS)

    def _is_sharing_hopeless(self) -> bool:
        """Trying again would fail again, or keep the operator waiting for as long again."""
        return isinstance(self._outcome.sharing_problem, Denied | Unreachable)

    def _close_what_was_undone(self) -> None:
        log, work = self._log, self._outcome.work
        done = [item for item in work if item.status in (Status.APPLIED, Status.NOT_NEEDED)]
        unfinished = {item.step.lane for item in set(work) - set(done)}
        undone = [item.step for item in done if not item.was_spared]
        undone += [s for s in self._outcome.change_set.also_closes if s.lane not in unfinished]
        spared = [item.step for item in done if item.was_spared]
        for steps, kind in ((undone, Kind.UNDONE), (spared, Kind.DISMISSED)):
            log.note(log.entries_of(id_ for step in steps for id_ in step.undoes), log.event(kind))

    def _tidy_up(self, change: Change) -> None:
        journal = self._log.journal
        if change.account and journal.has_sharing_to_do(change.account, change.region, change.id):
            Publisher(ChangeLog(self._log.aws).load()).sync()
        self._publisher.prune_now_and_then()
