"""The throttle in one of a stage's entries, and settings left over from a deleted route."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

from throttlectl.account.model import Account
from throttlectl.aws import apis, stage_updates
from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Api, Entry, Kind, Options, Stage
from throttlectl.aws.errors import AwsError
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Setting
from throttlectl.common.errors import Failure, Overtaken
from throttlectl.limits.stages.entries import (
    REST_BLANKS,
    V2_BLANKS,
    Numbers,
    Value,
    alike,
    is_only_a_throttle,
    needs_rebuilding,
    stored,
    throttle_of,
    value_of,
)
from throttlectl.limits.stages.keys import method_of

_LARGEST = 2**31


@dataclass(frozen=True)
class StageSetting(Setting[Value]):
    api_id: str
    api_kind: str
    stage: str
    key: str
    api_name: str = field(compare=False)

    value_type = Value

    @property
    def api(self) -> Api:
        return Api(self.api_id, self.api_name, Kind(self.api_kind))

    @property
    def method(self) -> str | None:
        """None for the stage's default."""
        return None if self.key == DEFAULT_KEY else method_of(self.api.kind, self.key)

    @property
    def resource(self) -> str:
        return f"{self.api_name}:{self.stage}"

    @property
    def label(self) -> str:
        return self.method or "default"

    @property
    def batch(self) -> Hashable:
        return self.kind, self.api_id, self.stage

    def fetch(self, aws: Aws) -> Stage:
        return apis.get_stage(aws, self.api, self.stage)

    def value_in(self, stage: Stage) -> Value:
        return value_of(stage.entries.get(self.key))

    def read(self, aws: Aws) -> Value:
        return self.value_in(self.fetch(aws))

    @classmethod
    def read_batch(cls, aws: Aws, settings: Sequence[Self]) -> list[Value]:
        stage = settings[0].fetch(aws)
        return [setting.value_in(stage) for setting in settings]

    def accepts(self, value: Value) -> bool:
        numbers = (value["rate"], value["burst"]) if value else ()
        is_named = self.api_kind in list(Kind) and all((self.api_id, self.stage, self.key))
        return is_named and all(n is None or 0 <= n < _LARGEST for n in numbers)


@dataclass(frozen=True)
class DeadRoute(StageSetting):
    kind = "stages.dead-route"

    @property
    def label(self) -> str:
        return f"{self.key} (deleted)"

    def write(self, aws: Aws, step: Step) -> None:
        stage_updates.delete_route_settings(aws, self.api_id, self.stage, self.key)

    def show(self, value: Value) -> str:
        return "removed" if value is None else "left over"

    def accepts(self, value: Value) -> bool:
        return False  # It cannot be undone, so it is never shared.


@dataclass(frozen=True)
class EntryThrottle(StageSetting):
    options: Options = field(compare=False)
    """The rest of the entry as it stood, or as it was made."""

    batch_size = stage_updates.MOST_OPERATIONS // 2

    def write(self, aws: Aws, step: Step) -> None:
        self.write_batch(aws, [step])

    def same(self, one: Value, other: Value) -> bool:
        return throttle_of(one) == throttle_of(other)

    def show(self, value: Value) -> str:
        throttle = throttle_of(value)
        return "not set" if throttle == NO_THROTTLE else str(throttle)

    def accepts(self, value: Value) -> bool:
        blanks = REST_BLANKS if self.api_kind == Kind.REST else V2_BLANKS
        known = all(type(v) is type(blanks.get(name)) for name, v in self.options.items())
        return known and super().accepts(value)

    def stops(self, value: Value) -> bool:
        return throttle_of(value).is_shut

    def command(self, aws: Aws, value: Value) -> str | None:
        if value is None or value["rate"] is None:
            return aws.command("stage unset", self.api_name, self.stage, method=self.method)
        numbers = {"rate": f"{value['rate']:.10g}", "burst": value["burst"]}
        return aws.command("stage set", self.api_name, self.stage, **numbers, method=self.method)

    def may_remove(self, stage: Stage, entry: Entry) -> bool:
        """Nobody has given it caching, logging or metrics of its own since."""
        return alike(entry.options, self.options) or is_only_a_throttle(stage, entry)

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        from throttlectl.limits.stages.undoing import review_stage

        # A change is to one stage, so its first step reviews them all with one read.
        if step is next((s for s in change_set.steps if s.undoes and s.lane == self.lane), None):
            review_stage(account.aws, self, change_set)


@dataclass(frozen=True)
class RestThrottle(EntryThrottle):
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
class V2Throttle(EntryThrottle):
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


# AWS ignores an empty block.
_NO_METRICS: Options = {"DetailedMetricsEnabled": False}


def _check_nothing_is_lost(stage: Stage, settings: Sequence[V2Throttle]) -> None:
    for setting in settings:
        live = stage.entries.get(setting.key)
        if live and not setting.may_remove(stage, live):
            raise Overtaken(f"Someone changed the logging or metrics of {setting.key}")


def address(stage: Stage, key: str) -> dict[str, Any]:
    api = stage.api
    return {
        "api_id": api.id,
        "api_kind": api.kind.value,
        "stage": stage.name,
        "key": key,
        "api_name": api.handle,
    }
