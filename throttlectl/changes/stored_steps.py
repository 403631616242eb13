"""A step as plain data. The journal and the shared records both store this form."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from throttlectl.changes.change_set import Easing, Step
from throttlectl.changes.kinds import UnknownSetting, setting_class
from throttlectl.changes.setting import Mode, Setting

Builder = Callable[[type[Setting[Any]], Any], Setting[Any]]


def store_step(step: Step) -> dict[str, Any]:
    setting = step.setting
    kind, address = setting.kind, asdict(setting)
    if isinstance(setting, UnknownSetting):
        kind, address = setting.stored_kind, json.loads(setting.address_json)
    stored = {
        "id": step.id,
        "kind": kind,
        "address": address,
        "before": step.before,
        "after": step.after,
        "mode": step.mode,
        "expires_at": step.expires_at,
        "reversible": step.reversible,
        "undoes": list(step.undoes),
    }
    if step.eases:
        stored["eases"] = asdict(step.eases)
    return stored


def load_step(stored: Mapping[str, Any], build: Builder | None = None) -> Step:
    """`build` makes a setting from its class and its address, if the address needs validating."""
    setting: Setting[Any]
    kind, address = stored["kind"], stored["address"]
    if (cls := setting_class(kind)) is None:
        setting = UnknownSetting(kind, json.dumps(address))
    else:
        setting = build(cls, address) if build else cls(**address)
    eases = stored.get("eases")
    return Step(
        setting=setting,
        before=stored["before"],
        after=stored["after"],
        mode=Mode(stored["mode"]),
        expires_at=stored["expires_at"],
        reversible=stored["reversible"],
        undoes=tuple(stored["undoes"]),
        id=stored["id"],
        eases=Easing(**eases) if eases else None,
    )
