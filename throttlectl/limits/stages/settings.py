"""The throttle in one entry of a REST stage, or of an HTTP or WebSocket stage."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

from throttlectl.account.model import Account
from throttlectl.aws import stage_updates
from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Entry, Kind, Options, Stage
from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.limits.stages import advice
from throttlectl.limits.stages.entries import (
    REST_BLANKS,
    Numbers,
    Value,
    needs_rebuilding,
    stored,
    throttle_of,
)
from throttlectl.limits.stages.entry_settings import EntryThrottle
from throttlectl.limits.stages.undoing import review_stage


@dataclass(frozen=True)
class _ReviewedThrottle(EntryThrottle):
    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        # A change is to one stage, so its first step reviews them all with one read.
        if step is next((s for s in change_set.steps if s.undoes and s.lane == self.lane), None):
            review_stage(account.aws, self, change_set)


@dataclass(frozen=True)
class RestThrottle(_ReviewedThrottle):
    refuses_cache: bool = field(default=False, compare=False)
    """A new entry must not keep the caching that AWS copies into it from the default."""

    kind = "stages.rest-throttle"

    def accepts(self, value: Value) -> bool:
        # The key goes into a patch path, so it must not be able to name anything but an entry.
        is_entry = re.fullmatch(r"(?!variables/|canarySettings/).*/([A-Z]+|\*)", self.key)
        return bool(is_entry) and self.api_kind == Kind.REST and super().accepts(value)

    @classmethod
    def write_batch(cls, aws: Aws, steps: Sequence[Step]) -> None:
        first = cast(Self, steps[0].setting)
        # Only removing an entry, or making one again, depends on what is there now.
        looks = any(s.after is None or (s.before is None and s.undoes) for s in steps)
        stage = first.fetch(aws) if looks else None
        entries, removals = [], []
        for step in steps:
            setting = cast(Self, step.setting)
            live = stage.entries.get(setting.key) if stage else None
            if step.after is not None:
                is_new = live is None if stage else step.before is None
                options = setting._unlike_a_copy(stage) if is_new else {}
                entries.append(Entry(setting.key, throttle_of(step.after), options))
            elif stage and live and setting.may_remove(stage, live):
                removals.append(setting.key)
            elif live:
                entries.append(Entry(setting.key, NO_THROTTLE, {}))
        stage_updates.update_rest_stage(aws, first.api_id, first.stage, entries, removals)

    def _unlike_a_copy(self, stage: Stage | None) -> Options:
        """The options to write into a new entry, which AWS starts as a copy of the default."""
        if stage is None:
            return {"cachingEnabled": False} if self.refuses_cache else {}
        copy = stage.default.options if stage.default else {}
        wanted = {name: REST_BLANKS[name] for name in copy.keys() & REST_BLANKS} | self.options
        return {
            name: v for name, v in wanted.items() if name in REST_BLANKS and v != copy.get(name)
        }


@dataclass(frozen=True)
class V2Throttle(_ReviewedThrottle):
    """AWS cannot take a number out of an entry. So a route's entry is deleted and made again
    without it, and the default, which cannot be deleted, gets the account's number."""

    account: Numbers = field(compare=False)
    when_absent: Value = field(default=None, compare=False)
    """For an undo that will rebuild the entry: the value to read if that is cut off halfway, so
    that the step stays open and running the undo again finishes it."""
    rebuilds: bool = field(default=False, compare=False)
    """The step or its undo rebuilds the entry, which must not fail along with a batch."""

    kind = "stages.v2-throttle"

    @property
    def batch(self) -> Hashable:
        return (super().batch, self.key) if self.rebuilds else super().batch

    def value_in(self, stage: Stage) -> Value:
        return super().value_in(stage) or self.when_absent

    def same(self, one: Value, other: Value) -> bool:
        return super().same(self.attainable(one), self.attainable(other))

    def attainable(self, value: Value) -> Value:
        if self.key != DEFAULT_KEY:
            return value
        return stored(throttle_of(value).or_else(throttle_of(self.account)))

    def accepts(self, value: Value) -> bool:
        accepts = super().accepts
        has_room = bool(self.account["rate"] and self.account["burst"])
        return (
            has_room
            and self.api_kind != Kind.REST
            and all(map(accepts, (value, self.account, self.when_absent)))
        )

    def show(self, value: Value) -> str:
        is_none = self.key == DEFAULT_KEY and value == self.account
        return "the account's limit" if is_none else super().show(value)

    @classmethod
    def write_batch(cls, aws: Aws, steps: Sequence[Step]) -> None:
        first = cast(Self, steps[0].setting)
        entries, deletions = [], []
        for step in steps:
            setting = cast(Self, step.setting)
            after = setting.attainable(step.after)
            if after is None or needs_rebuilding(setting.key, after):
                deletions.append(setting)
            else:
                # A new entry takes nothing from the default by itself.
                options = setting.options if step.before is None else {}
                entries.append(Entry(setting.key, throttle_of(after), options))
        if deletions:
            _check_nothing_is_lost(first.fetch(aws), deletions)
        if entries:
            stage_updates.update_v2_stage(aws, first.api_id, first.stage, entries)
        for done, setting in enumerate(deletions, start=len(entries)):
            try:
                stage_updates.delete_route_settings(aws, first.api_id, first.stage, setting.key)
            except AwsError as error:
                error.maybe_applied |= done > 0
                raise

    def settle(self, aws: Aws, step: Step) -> None:
        """The second half of a rebuild. A failure here leaves the outcome unknown, as it is."""
        if not needs_rebuilding(self.key, step.after):
            return
        entry = Entry(self.key, throttle_of(step.after), self.options or _NO_METRICS)
        try:
            stage_updates.update_v2_stage(aws, self.api_id, self.stage, [entry])
        except Failure as failure:
            lost = ", ".join(f"{name} {value}" for name, value in self.options.items())
            raise Failure(
                f"Its throttle is gone, but its other settings ({lost}) could not be put back. "
                f"{failure}"
            ) from None

    def keeping(self, options: Options) -> Self:
        return replace(self, options=options, rebuilds=True)

    def fit_undo(self, step: Step, live: Entry, change_set: ChangeSet) -> Step:
        if needs_rebuilding(self.key, step.after):
            return replace(step, setting=self.keeping(live.options))
        if (nearest := self.attainable(step.after)) != step.after:
            advice.note_nearest_default(change_set, throttle_of(self.account))
        return replace(step, after=nearest)


# AWS ignores an empty block.
_NO_METRICS: Options = {"DetailedMetricsEnabled": False}


def _check_nothing_is_lost(stage: Stage, settings: Sequence[V2Throttle]) -> None:
    for setting in settings:
        live = stage.entries.get(setting.key)
        if live and not setting.may_remove(stage, live):
            raise Overtaken(f"Someone changed the logging or metrics of {setting.key}")
