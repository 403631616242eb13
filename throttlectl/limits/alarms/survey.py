"""Read an account's alarms, and what they should cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from throttlectl.aws.alarms import Alarm, list_alarms
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import spawn
from throttlectl.common.text import did_you_mean
from throttlectl.limits.alarms.coverage import Coverage, coverage_of
from throttlectl.limits.alarms.needs import Tuning, needs_of
from throttlectl.limits.alarms.tables import TableUse, read_tables
from throttlectl.limits.inventory import by_cause, read_inventory
from throttlectl.limits.tenants.tables import CounterTable
from throttlectl.output.progress import Activity


@dataclass(frozen=True)
class Survey:
    coverage: Sequence[Coverage]
    alarms: Sequence[Alarm]
    tables: Sequence[TableUse]
    problems: Sequence[Failure]
    """What could not be read, and so is not in `coverage`."""

    def only(self, patterns: Sequence[str]) -> "Survey":
        """With no pattern, all of it."""
        resources = [each.need.resource for each in self.coverage]
        for pattern in patterns:
            if not any(matches(pattern, resource) for resource in resources):
                doubts = "".join(f" {problem}" for problem in self.problems)
                raise NotFound(
                    f"{pattern} is not a capped function, a stage, a counter table or `account`."
                    f"{did_you_mean(pattern, resources)}{doubts}"
                )
        chosen = [c for c in self.coverage if any(matches(p, c.need.resource) for p in patterns)]
        return replace(self, coverage=chosen) if patterns else self


def survey_alarms(
    aws: Aws, tables: Sequence[CounterTable], tuning: Tuning, activity: Activity
) -> Survey:
    reading_alarms, reading_tables = spawn(list_alarms, aws), spawn(read_tables, aws, tables)
    inventory = replace(read_inventory(aws, activity), triggers=[], plans=[])
    alarms, read = reading_alarms.result(), reading_tables.result()
    uses = [use for use in read.values() if isinstance(use, TableUse)]
    unread = [(f"table {name}", use) for name, use in read.items() if isinstance(use, Failure)]
    coverage = coverage_of(needs_of(inventory, uses, tuning), alarms)
    return Survey(coverage, alarms, uses, by_cause(inventory.unread + unread))


def matches(pattern: str, resource: str) -> bool:
    """Only `*` is special: a name may hold brackets or a question mark."""
    return fnmatchcase(resource, pattern.replace("[", "[[]").replace("?", "[?]"))
