"""The journal and the shared records, read as one and kept in step."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from throttlectl.aws import parameters
from throttlectl.aws.calls import answer_within
from throttlectl.aws.errors import Denied
from throttlectl.aws.session import Aws
from throttlectl.changes import shared
from throttlectl.changes.journal import Journal, JournalError
from throttlectl.changes.records import Change, Entry, State
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each, spawn
from throttlectl.common.text import did_you_mean

_SHARING_SECONDS = 3.0


class ChangeLog:
    """Neither store can stop the other: what went wrong is kept in the `*_problem` fields."""

    def __init__(self, aws: Aws, journal: Journal | None = None) -> None:
        self.aws = aws
        self.journal = journal or Journal()
        self.journal_problem: JournalError | None = None
        self.reading_problem: Failure | None = None
        self.unreadable_records: dict[str, Failure] = {}
        self._changes: dict[str, Change] = {}

    @property
    def changes(self) -> list[Change]:
        """Oldest first."""
        return sorted(self._changes.values(), key=lambda change: change.at)

    @property
    def entries(self) -> list[Entry]:
        return [entry for change in self.changes for entry in change.entries]

    @property
    def problems(self) -> list[Failure]:
        """Why an open change might be missing from `changes`."""
        found = [self.journal_problem, self.reading_problem, *self.unreadable_records.values()]
        return [problem for problem in found if problem]

    @property
    def may_miss_changes(self) -> bool:
        """Teammates may have open changes that could not be read."""
        return bool(self.reading_problem or self.unreadable_records)

    def load(self, recent: int = 0, ids: Sequence[str] = ()) -> "ChangeLog":
        # The journal is read first: a step that it calls shared is then already in the listing.
        self.aws.identify()
        spawn(self.aws.client, "ssm")
        account = self.aws.require_account()
        self._load_journal(account, recent, ids)
        try:
            with answer_within(_SHARING_SECONDS):
                values = parameters.list_parameters(self.aws)
                values |= self._look_again(self.entries, values)
        except Failure as failure:
            self.reading_problem = Failure(
                f"Changes made or closed on other machines could not be read. {failure}"
            )
            return self
        if unseen := {name.split("/")[2] for name in values} - self._changes.keys():
            self._load_journal(account, 0, sorted(unseen))
        self._merge(self.entries, values)
        return self

    def refresh(self, entries: Iterable[Entry]) -> None:
        """Learn whether someone has closed these since they were loaded or shared."""
        names = {shared.parameter_name(entry) for entry in entries if entry.shared}
        with answer_within(_SHARING_SECONDS):
            values = attempt(parameters.get_parameters, self.aws, sorted(names))
        if not isinstance(values, Failure):
            self._merge([e for e in self.entries if shared.parameter_name(e) in names], values)

    def find(self, id_: str) -> Change:
        if id_ in self._changes:
            return self._changes[id_]
        raise self.not_on_record(
            f"There is no change {id_} in this account and region."
            f"{did_you_mean(id_, self._changes)}"
        )

    def not_on_record(self, message: str) -> NotFound:
        doubts = "".join(f" {problem}" for problem in self.problems)
        return NotFound(f"{message}{doubts} See what there is:", self.aws.command("history"))

    def add(self, change: Change) -> None:
        self._changes[change.id] = change

    def is_verified(self, entry: Entry) -> bool:
        """False if someone else may have closed it, or it may be another account's."""
        if not entry.shared:
            return entry.change.account is not None
        return (
            not self.reading_problem and shared.parameter_name(entry) not in self.unreadable_records
        )

    def unreadable_parts(self, change_id: str) -> dict[str, Failure]:
        prefix = f"{parameters.ROOT}/{change_id}/"
        return {
            name: why for name, why in self.unreadable_records.items() if name.startswith(prefix)
        }

    def close(self, step_ids: Iterable[str]) -> None:
        wanted = set(step_ids)
        for entry in self.entries if wanted else ():
            if entry.step.id in wanted:
                entry.state = State.UNDONE

    def save(self) -> bool:
        """Write the journal, and say whether that worked."""
        try:
            self.journal.save(self.changes)
        except JournalError as error:
            self.journal_problem = error
            return False
        return True

    def publish(self, changes: Iterable[Change]) -> Failure | None:
        """Bring Parameter Store up to date with these changes; the first error, if any."""
        parts: dict[str, list[Entry]] = defaultdict(list)
        for change in changes:
            for entry in change.entries:
                parts[shared.parameter_name(entry)].append(entry)
        stale = [
            entries
            for name, entries in parts.items()
            if any(entry.is_open != entry.shared for entry in entries)
            and name not in self.unreadable_records
            and (entries[0].change.account is not None or entries[0].change.is_new)
        ]
        with answer_within(_SHARING_SECONDS):
            results = each(self._publish_part, stale, workers=3)
        return next((result for result in results if result), None)

    def sync(self) -> Failure | None:
        """Store everything that this run found out, here and in Parameter Store."""
        self.save()
        problem = self.publish(self.changes)
        self.save()
        return problem

    def _publish_part(self, entries: list[Entry]) -> None:
        if any(entry.shared and entry.is_open for entry in entries):
            # A rewrite must not bring back steps that someone closed since we last looked.
            name = shared.parameter_name(entries[0])
            self._merge(entries, parameters.get_parameters(self.aws, [name]))
            if name in self.unreadable_records:
                return
        shared.publish_part(self.aws, entries)

    def _load_journal(self, account: str, recent: int, ids: Sequence[str]) -> None:
        try:
            for change in self.journal.load(account, self.aws.region, recent, ids):
                self._changes.setdefault(change.id, change)
        except JournalError as error:
            self.journal_problem = error

    def _look_again(self, entries: list[Entry], listed: dict[str, str]) -> dict[str, str]:
        """A listing can lag a write, so a record is asked for by name before it counts as gone."""
        expected = {shared.parameter_name(e) for e in entries if e.shared and e.is_open}
        try:
            return parameters.get_parameters(self.aws, sorted(expected - listed.keys()))
        except Denied:
            return {}

    def _merge(self, known: list[Entry], values: dict[str, str]) -> None:
        present: set[Entry] = set()
        for name, value in values.items():
            from throttlectl.changes.shared_reader import decode

            part = attempt(decode, name, value, self.aws.require_account(), self.aws.region)
            if isinstance(part, Failure):
                self.unreadable_records[name] = part
            else:
                present.update(self._adopt(part))
        for entry in sorted(known, key=lambda entry: entry not in present):
            if entry in present:
                # A teammate's run puts back a step that we gave up on, if it landed after all.
                is_back = not (entry.shared or entry.change.mine)
                if entry.state is State.CLOSED_ELSEWHERE or (
                    entry.state is State.NOT_APPLIED and is_back
                ):
                    entry.state = State.PENDING
                entry.shared, entry.change.account = True, self.aws.account
            elif entry.shared and entry.change.account is None:
                # Closed, or shared in another account: either way not ours to touch.
                self._changes.pop(entry.change.id, None)
            elif entry.shared and shared.parameter_name(entry) not in self.unreadable_records:
                entry.shared = False
                if entry.is_open:
                    entry.state = State.CLOSED_ELSEWHERE

    def _adopt(self, part: Change) -> list[Entry]:
        """Our entries for the part's steps, adding those that are new to us."""
        steps, part.entries = part.entries, []
        change = self._changes.setdefault(part.id, part)
        ours = {entry.step.id: entry for entry in change.entries}
        for entry in steps:
            if entry.step.id not in ours:
                entry.change = change
                ours[entry.step.id] = entry
                change.entries.append(entry)
        change.entries.sort(key=lambda entry: entry.part)
        return [ours[entry.step.id] for entry in steps]
