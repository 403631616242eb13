"""The facts about API Gateway. Reach them as `account.gateway`."""

from datetime import date

from throttlectl.account.fact import Fact, FactMemory
from throttlectl.aws import api_keys, apis, usage_plans
from throttlectl.aws.api_keys import ApiKey, KeyName
from throttlectl.aws.apis import Api, Kind, Method, Stage, Throttle
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import Counts, UsagePlan


class GatewayFacts:
    def __init__(self, memory: FactMemory) -> None:
        self._memory = memory
        self._ask = memory.ask

    def throttle(self) -> Fact[Throttle]:
        """The limit that all of the region's APIs share."""
        return self._ask("the account's throttle", apis.get_account_throttle)

    def apis(self) -> Fact[list[Api]]:
        """REST, HTTP and WebSocket APIs, by name."""
        return self._memory.derive("the list of APIs", _all_apis)

    def rest_apis(self) -> Fact[list[Api]]:
        return self._ask("the list of REST APIs", apis.list_rest_apis)

    def v2_apis(self) -> Fact[list[Api]]:
        return self._ask("the list of HTTP and WebSocket APIs", apis.list_v2_apis)

    def stages(self, api: Api) -> Fact[list[Stage]]:
        return self._ask(f"the stages of {api.name}", apis.list_stages, api)

    def stage(self, api: Api, name: str) -> Fact[Stage]:
        return self._ask(f"stage {name} of {api.name}", apis.get_stage, api, name)

    def methods(self, api: Api, deployment_id: str | None = None) -> Fact[list[Method]]:
        """What a REST deployment serves, or the routes of any other API."""
        if api.kind is not Kind.REST:
            deployment_id = None  # All its stages have the same routes, so they share one read.
        return self._ask(f"the methods of {api.name}", apis.list_methods, api, deployment_id)

    def plans(self, key_id: str | None = None) -> Fact[list[UsagePlan]]:
        """Every usage plan, or one key's, by name."""
        return self._ask("the usage plans", usage_plans.list_plans, key_id)

    def plan_keys(self, plan_id: str) -> Fact[list[KeyName]]:
        return self._ask("the keys of a plan", _plan_keys, plan_id)

    def counts(
        self, plan_id: str, first: date, last: date, key_id: str | None = None
    ) -> Fact[dict[str, Counts]]:
        """What each key of a plan, or one key, has used on these days."""
        read = usage_plans.get_counts
        return self._ask("the usage of a plan", read, plan_id, first, last, key_id)

    def key(self, key_id: str) -> Fact[ApiKey]:
        return self._ask("an API key", api_keys.get_key, key_id)


def _all_apis(memory: FactMemory) -> list[Api]:
    gateway = GatewayFacts(memory)
    rest, v2 = gateway.rest_apis(), gateway.v2_apis()
    return apis.marking_namesakes(rest.get() + v2.get())


def _plan_keys(aws: Aws, plan_id: str) -> list[KeyName]:
    return list(api_keys.list_plan_keys(aws, plan_id))
