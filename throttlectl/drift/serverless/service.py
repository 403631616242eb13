"""What a serverless.yml deploys, under the names that the framework gives it."""

import re
from dataclasses import dataclass

from throttlectl.common.yaml_file import YamlFile
from throttlectl.drift.differences import Remarks
from throttlectl.drift.serverless.apis import STAGE_ADVICE, DeployedApi, read_apis
from throttlectl.drift.serverless.functions import DeployedFunction, read_functions
from throttlectl.drift.serverless.place import Place
from throttlectl.drift.serverless.plans import DeployedPlan, read_plans

_DEFAULT_STAGE = "dev"
_HOMES = {
    "apiGatewayThrottling": "custom",
    "apiGateway": "provider",
    "usagePlan": "provider.apiGateway",
}


@dataclass(frozen=True)
class Service:
    stage: str | None
    region: str | None
    functions: list[DeployedFunction]
    apis: list[DeployedApi]
    plans: dict[str, DeployedPlan]
    remarks: Remarks


def read_service(file: YamlFile, stage: str | None) -> Service:
    """`stage` is --stage, which outranks the file's."""
    root = Place(file, Remarks(), file.data)
    provider = root["provider"]
    if provider.value == "aws":  # the short form
        root = Place(file, root.remarks, file.data | {"provider": None})
        provider = root["provider"]
    if provider["name"].text() not in (None, "aws"):
        raise provider["name"].wrong("should be aws")
    service = root["service"]
    name = service["name"].text() if service.keys else service.text()
    may_be_a_variable = not name and root.remarks.unresolved
    if not (may_be_a_variable or re.fullmatch(r"[\w-]+", name or "", re.ASCII)):
        raise service.wrong("should be a name in ASCII letters, digits and hyphens")
    if stage is None:
        stage = _own_stage(provider["stage"])
    _flag_lookalikes(root)
    prefix = f"{name}-{stage}" if name and stage else None
    plans = read_plans(root)
    region = provider["region"]
    return Service(
        stage,
        None if region.is_variable else region.text(),
        read_functions(root, prefix),
        read_apis(root, name, stage),
        {plan.name(name, stage): plan for plan in plans} if name and stage else {},
        root.remarks,
    )


def _own_stage(place: Place) -> str | None:
    if not place.known("the deployed names are unknown. Give --stage"):
        return None
    return place.text() or _DEFAULT_STAGE


def _flag_lookalikes(root: Place) -> None:
    provider = root["provider"]
    for key in provider.keys:
        if key in ("reservedConcurrency", "provisionedConcurrency"):
            provider[key].idle("Set it on each function.")
    handled = ("usagePlan", "reservedConcurrency", "provisionedConcurrency")
    provider.flag_lookalikes(STAGE_ADVICE, handled)
    gateway = provider["apiGateway"]
    is_outdented = "usagePlan" in gateway.keys and not gateway["usagePlan"]
    advice = "Indent it under usagePlan, which is empty." if is_outdented else STAGE_ADVICE
    gateway.flag_lookalikes(advice, ["usagePlan"])
    provider["httpApi"].flag_lookalikes(STAGE_ADVICE)
    for key, home in _HOMES.items():
        if key in root.keys:
            root[key].idle(f"Indent it under {home}.")
