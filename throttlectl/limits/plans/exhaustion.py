"""Who a tighter quota would cut off at once."""

import time

from throttlectl.aws.api_keys import list_plan_keys
from throttlectl.aws.pacing import sweeping
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import Quota, get_counts
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import attempt
from throttlectl.common.text import count, listing, moment
from throttlectl.limits.plans.periods import day_of
from throttlectl.limits.plans.usage import current_period


def warn_of_exhaustion(
    aws: Aws, plan_id: str, old: Quota | None, new: Quota | None, change_set: ChangeSet
) -> None:
    if new is None:
        return
    if old and (old.period, old.offset) == (new.period, new.offset) and new.limit >= old.limit:
        return
    if old is None:
        change_set.note(
            "AWS counts no requests in a plan with no quota, so it is unknown which keys send "
            f"more than {new.limit:,} a {new.period.lower()}."
        )
    now = time.time()
    names = attempt(_keys_over, aws, plan_id, new, now)
    if isinstance(names, Failure):
        change_set.warn(f"It is unknown which keys have used {new.limit:,} already. {names}")
    elif names:
        change_set.warn(
            f"{count(len(names), 'key has', 'keys have')} used {new.limit:,} or more this "
            f"{new.period.lower()}, and may be refused until about "
            f"{moment(current_period(new, now).resets_at)}: {listing(names)}."
        )


def _keys_over(aws: Aws, plan_id: str, quota: Quota, now: float) -> list[str]:
    with sweeping():
        counts = get_counts(aws, plan_id, current_period(quota, now).first_day, day_of(now))
        over = {id_ for id_, key_counts in counts.items() if sum(key_counts.daily) >= quota.limit}
        keys = list_plan_keys(aws, plan_id) if over else ()
        return sorted(key.label for key in keys if key.id in over)
