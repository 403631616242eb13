"""What the settings in a stage's entries have in common, and those left by a deleted route."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from throttlectl.aws import apis, stage_updates
from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Api, Entry, Kind, Options, Stage
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Setting
from throttlectl.limits.stages.entries import (
    REST_BLANKS,
    V2_BLANKS,
    Value,
    alike,
    is_only_a_throttle,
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

    def fit_undo(self, step: Step, live: Entry, change_set: ChangeSet) -> Step:
        """The undo's step, changed to what AWS can do with the entry as it is now."""
        return step


def address(stage: Stage, key: str) -> dict[str, Any]:
    api = stage.api
    return {
        "api_id": api.id,
        "api_kind": api.kind.value,
        "stage": stage.name,
        "key": key,
        "api_name": api.handle,
    }
