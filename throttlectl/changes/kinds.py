"""Which class a stored step's `kind` stands for."""

import importlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from throttlectl.aws.session import Aws
from throttlectl.changes.setting import Mode, Setting
from throttlectl.common.errors import Failure

if TYPE_CHECKING:
    from throttlectl.changes.change_set import Step

# A kind is stored, so it is never renamed or removed. Its class can move freely. The classes are
# named as text so that a command imports only those that it meets.
CLASSES = {
    "alarms.definition": "alarms.settings.AlarmSetting",
    "functions.provisioned": "functions.settings.Provisioned",
    "functions.reserved": "functions.settings.Reservation",
    "keys.enabled": "keys.settings.KeySwitch",
    "keys.plan": "keys.settings.Membership",
    "keys.remaining": "keys.settings.Remainder",
    "plans.method-throttle": "plans.settings.PlanMethodThrottle",
    "plans.quota": "plans.settings.PlanQuota",
    "plans.throttle": "plans.settings.PlanThrottle",
    "shedding.policy": "shedding.settings.Policy",
    "stages.dead-route": "stages.entry_settings.DeadRoute",
    "stages.rest-throttle": "stages.settings.RestThrottle",
    "stages.v2-throttle": "stages.settings.V2Throttle",
    "tenants.bucket-block": "tenants.settings.BucketBlock",
    "tenants.first-use": "tenants.settings.FirstUseCount",
    "tenants.tokens": "tenants.settings.BucketTokens",
    "tenants.window": "tenants.settings.WindowCount",
    "triggers.enabled": "triggers.settings.TriggerSwitch",
    "triggers.max-concurrency": "triggers.settings.TriggerCap",
    "triggers.pipe": "triggers.settings.PipeSwitch",
}


def setting_class(kind: str) -> type[Setting[Any]] | None:
    """None for a kind that this release does not know."""
    if kind not in CLASSES:
        return None
    module, _, name = f"throttlectl.limits.{CLASSES[kind]}".rpartition(".")
    found: type[Setting[Any]] = getattr(importlib.import_module(module), name)
    return found


@dataclass(frozen=True)
class UnknownSetting(Setting[Any]):
    """Stands in for a setting from a newer release, so that it spoils only its own step."""

    stored_kind: str
    address_json: str

    kind = "unknown"
    value_type = Any
    undo_mode = Mode.OPTIONAL

    @property
    def resource(self) -> str:
        return str(json.loads(self.address_json).get("function", "an unknown resource"))

    @property
    def label(self) -> str:
        return self.stored_kind

    def read(self, aws: Aws) -> Any:
        raise Failure("This release does not know that setting. Upgrade throttlectl to use it.")

    def write(self, aws: Aws, step: "Step") -> None:
        self.read(aws)
