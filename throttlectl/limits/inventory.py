"""Every limit in one account and region. A part that cannot be read holds its error."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from throttlectl.aws.apis import Throttle, get_account_throttle, list_apis
from throttlectl.aws.functions import Pool, get_pool
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger, list_triggers
from throttlectl.aws.usage_plans import UsagePlan, list_plans
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt, spawn
from throttlectl.common.text import listing
from throttlectl.limits.functions.inventory import Reserved, sweep_reservations
from throttlectl.limits.stages.loading import ApiStages, sweep_stages
from throttlectl.limits.stages.view import StageView
from throttlectl.output.progress import Activity

T = TypeVar("T")


@dataclass(frozen=True)
class Inventory:
    pool: Pool | Failure
    functions: list[Reserved] | Failure
    """A row may hold an error of its own, as may one of `apis`."""
    triggers: list[Trigger] | Failure
    account_throttle: Throttle | Failure
    apis: list[ApiStages] | Failure
    plans: list[UsagePlan] | Failure

    @property
    def stages(self) -> list[StageView]:
        """Those that could be read."""
        return [view for row in known(self.apis) for view in row.stages]

    @property
    def problems(self) -> list[Failure]:
        """What is unknown and why, with one message for each cause."""
        return by_cause(self.unread)

    @property
    def unread(self) -> list[tuple[str, Failure]]:
        parts = {
            "the account's pool": self.pool,
            "the functions": self.functions,
            "the triggers": self.triggers,
            "the account's throttle": self.account_throttle,
            "the APIs": self.apis,
            "the usage plans": self.plans,
        }
        unread = [(name, part) for name, part in parts.items() if isinstance(part, Failure)]
        if not isinstance(self.functions, Failure):
            unread += [(f"function {r.function.name}", r.error) for r in self.functions if r.error]
        if not isinstance(self.apis, Failure):
            unread += [(f"API {row.api.name}", row.error) for row in self.apis if row.error]
        return unread


def known(part: list[T] | Failure) -> list[T]:
    """The rows of a part, for a caller that reports its failure elsewhere."""
    return [] if isinstance(part, Failure) else part


def by_cause(unread: Iterable[tuple[str, Failure]]) -> list[Failure]:
    names: dict[str, list[str]] = defaultdict(list)
    for name, failure in unread:
        names[failure.message].append(name)
    return [Failure(f"Could not read {listing(each)}. {cause}") for cause, each in names.items()]


def read_inventory(aws: Aws, activity: Activity, *, all_methods: bool = False) -> Inventory:
    """Lambda and API Gateway are swept side by side. Raises only if nothing could be read.

    `all_methods` is passed on to `sweep_stages`.
    """
    with (
        activity.progress(f"Functions in {aws.region}") as function_task,
        activity.progress(f"APIs in {aws.region}") as api_task,
    ):

        def pool() -> Pool:
            found = get_pool(aws)
            function_task.total = found.function_count
            return found

        def triggers() -> list[Trigger]:
            with sweeping():
                return list_triggers(aws)

        def apis() -> list[ApiStages]:
            listed = list_apis(aws)
            api_task.total = len(listed)
            if not listed:
                return []
            ceiling = reading_throttle.result()
            if isinstance(ceiling, Failure):
                raise ceiling
            return sweep_stages(
                aws, listed, api_task.advance, all_methods=all_methods, account=ceiling
            )

        aws.client("lambda")
        reading_functions = spawn(attempt, sweep_reservations, aws, None, function_task.advance)
        reading_pool, reading_triggers = spawn(attempt, pool), spawn(attempt, triggers)
        reading_throttle = spawn(attempt, get_account_throttle, aws)
        reading_apis, reading_plans = spawn(attempt, apis), spawn(attempt, list_plans, aws)
        inventory = Inventory(
            reading_pool.result(),
            reading_functions.result(),
            reading_triggers.result(),
            reading_throttle.result(),
            reading_apis.result(),
            reading_plans.result(),
        )
    parts = list(vars(inventory).values())
    if all(isinstance(part, Failure) for part in parts):
        raise parts[0]
    return inventory
