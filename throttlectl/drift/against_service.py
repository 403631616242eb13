"""An account compared with a serverless.yml. Only what the file names is read."""

from collections.abc import Sequence
from contextlib import nullcontext

from throttlectl.account.fleet import reservations
from throttlectl.account.unread import Unread, by_cause
from throttlectl.aws.apis import DEFAULT_KEY, Kind
from throttlectl.aws.errors import Missing
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import UsagePlan
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each, spawn
from throttlectl.common.text import listing
from throttlectl.drift.comparison import Comparison
from throttlectl.drift.differences import Unknown
from throttlectl.drift.exporting import named_plans
from throttlectl.drift.serverless.apis import DeployedApi
from throttlectl.drift.serverless.functions import DeployedFunction, Source
from throttlectl.drift.serverless.service import Service
from throttlectl.drift.stages import own_throttles
from throttlectl.limits.stages.view import StageView

_STREAMS = ("kinesis", "dynamodb")
# Past this many, listing provisioned concurrency would use up the calls that a kill needs.
_MOST_UNPACED = 8


class AgainstService(Comparison):
    def compare(self, service: Service) -> None:
        account, wanted = self.account, service.functions
        self._unread: list[Unread] = []
        names = [function.name for function in wanted]
        reading_triggers = account.triggers() if wanted else None
        reading_reserved = spawn(reservations, account, names)
        reading_provisioned = spawn(self._read_provisioned, names)
        reading_plans = account.gateway.plans() if service.plans else None
        views = each(self._read_stage, service.apis)

        triggers = reading_triggers.outcome() if reading_triggers else []
        if isinstance(triggers, Failure):
            self._unread.append(("the triggers", triggers))
        reserved = reading_reserved.result()
        for function, provisioned in zip(wanted, reading_provisioned.result(), strict=True):
            self._function(function, reserved[function.name], provisioned, triggers)
        if not isinstance(triggers, Failure):
            self.keep_trigger_caps(triggers)
        for api, view in zip(service.apis, views, strict=True):
            if isinstance(view, StageView):
                self._stage(api, view)
            elif view is None or isinstance(view, Missing):
                self.gone(f"{api.name}:{api.stage}", "stage")
            else:
                self._unread.append((f"API {api.name}", view))
        if reading_plans:
            self._plans(service, reading_plans.outcome())
        if self._unread and not (self.compared or self.differences):
            raise self._unread[0][1]
        self.problems += by_cause(self._unread)

    def _read_provisioned(self, names: Sequence[str]) -> list[dict[str, int] | Failure]:
        def read(position: int) -> dict[str, int]:
            pace = nullcontext() if position < _MOST_UNPACED else sweeping()
            with pace:
                by_alias = self.account.provisioned(names[position]).outcome()
            self.account.on_swept("functions")
            if isinstance(by_alias, Failure):
                raise by_alias
            return {alias: each.requested for alias, each in by_alias.items()}

        return each(read, range(len(names)))

    def _read_stage(self, wanted: DeployedApi) -> StageView | None:
        """None if there is no such API."""
        gateway = self.account.gateway
        ceiling = gateway.throttle()
        # Every kind of API is listed, because a mending command must tell namesakes apart.
        listed = gateway.apis().get()
        kind = Kind.REST if wanted.is_rest else Kind.HTTP
        named = [api for api in listed if api.kind is kind and wanted.name in (api.name, api.id)]
        if len(named) > 1:
            ids = listing(api.id for api in named)
            raise Failure(f"{len(named)} have that name: {ids}. Rename or delete the stale ones.")
        if not named:
            return None
        stage = gateway.stage(named[0], wanted.stage).get()
        deployed = None
        if wanted.methods or stage.entries.keys() - {DEFAULT_KEY}:
            deployed = gateway.methods(stage.api, stage.deployment_id).get()
        return StageView(stage, ceiling.get(), deployed)

    def _stage(self, api: DeployedApi, view: StageView) -> None:
        if api.unseen and (view.has_default or own_throttles(view)):
            for place in api.unseen:
                place.known(f"the throttles on {view.stage}, which it may set, were not compared")
        else:
            self.stage(view, api.default, api.methods, is_whole=api.is_whole)

    def _function(
        self,
        function: DeployedFunction,
        reserved: int | Failure | None,
        provisioned: dict[str, int] | Failure,
        triggers: list[Trigger] | Failure,
    ) -> None:
        name = function.name
        if isinstance(reserved, Missing):
            self.gone(name, "function")
            return
        if isinstance(reserved, Failure):
            self._unread.append((f"function {name}", reserved))
        else:
            self.reservation(name, function.reserved, reserved)
        if isinstance(provisioned, Failure):
            self._unread.append((f"the provisioned concurrency of {name}", provisioned))
        elif not isinstance(function.provisioned, Unknown):
            self.provisioned(name, function.provisioned, provisioned)
        if not isinstance(triggers, Failure):
            own = [trigger for trigger in triggers if trigger.function == name]
            queues = [source for source in function.sources if source.is_queue]
            streams = [source for source in function.sources if not source.is_queue]
            self._sources(name, queues, [t for t in own if t.service == "sqs"])
            self._sources(name, streams, [t for t in own if t.service in _STREAMS])

    def _sources(self, function: str, sources: list[Source], live: list[Trigger]) -> None:
        """Triggers that the events do not explain are left alone: `resources` may make them."""
        nameless = []
        for source in sources:
            if trigger := next((t for t in live if source.is_called(t.source)), None):
                live.remove(trigger)
                self.trigger(trigger, source.enabled, source.max_concurrency)
            elif source.name:
                self.gone(function, f"trigger {source.name}")
            else:
                nameless.append(source)
        alike = len({(source.enabled, source.max_concurrency) for source in nameless}) == 1
        if alike and len(live) == len(nameless):
            for source, trigger in zip(nameless, live, strict=True):
                self.trigger(trigger, source.enabled, source.max_concurrency)
            return
        for source in nameless:
            if live:
                source.place.doubt("does not tell which trigger it makes")
            else:
                label = source.logical_id or f"of line {source.place.line}"
                self.gone(function, f"trigger {label}")

    def _plans(self, service: Service, plans: list[UsagePlan] | Failure) -> None:
        if isinstance(plans, Failure):
            self._unread.append(("the usage plans", plans))
            return
        live = named_plans(plans)
        for name, wanted in service.plans.items():
            found = live.find(name)
            if found is None:
                self.gone(name, "usage plan")
            elif isinstance(found, Failure):
                self.skip(f"usage plan {name}", f"{found} Rename or delete the stale ones.")
            else:
                self.plan(found, wanted.throttle, wanted.quota)
                for stage in found.stages:  # the framework has no key for a method's throttle
                    self.plan_methods(found, stage, stage.api_id, {})
