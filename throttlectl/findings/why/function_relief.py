"""Commands that would stop a function's throttles, within what the account has to give."""

from throttlectl.aws.functions import Pool
from throttlectl.aws.quotas import LAMBDA_CONCURRENCY, Quota, quota_increase_command
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, Note
from throttlectl.findings.consumers import culprit
from throttlectl.findings.why.function_facts import FunctionFacts, LambdaFacts
from throttlectl.findings.why.layer import MARGIN, round_up

_ALWAYS_SPARE = 0.1
"""Of the unreserved pool. Beyond that, only what is idle is offered to a reservation."""


def raise_cap(
    aws: Aws, facts: LambdaFacts, function: FunctionFacts, cap: int, needed: float | None
) -> list[Note]:
    wanted = round_up(MARGIN * max(cap, needed) if needed else 2 * cap)
    pool, text = facts.pool, "If what it calls can take more, raise the cap:"
    if isinstance(pool, Pool):
        idle = pool.unreserved if facts.pool_free is None else facts.pool_free
        spare = min(pool.reservable, int(max(idle, _ALWAYS_SPARE * pool.unreserved)))
        if not spare:
            free_some = "The account can reserve no more. See who holds the reservations:"
            return [Note(free_some, (aws.command("concurrency list"),)), ask_for_more(aws, pool)]
        if wanted > cap + spare:
            text = f"It needs about {wanted:,}. If what it calls can take more, the pool can spare:"
            wanted = cap + spare
    return [Note(text, (aws.command("concurrency set", function.name, wanted),))]


def free_the_pool(
    aws: Aws, facts: LambdaFacts, pool: Pool, function: FunctionFacts, needed: float | None
) -> list[Note]:
    name, found = function.name, facts.consumers
    users = [] if isinstance(found, Failure) else found.top
    hog, wanted = culprit(users, pool), round_up(MARGIN * needed) if needed else None
    if hog and hog.name == name:
        text = f"{name} fills the pool itself. If it has run away, stop it (this asks first):"
        return [Note(text, (aws.command("kill", name),)), ask_for_more(aws, pool)]
    notes = []
    if hog:
        rest = sum(
            u.concurrent for u in users if u.reserved is None and u.name not in (hog.name, name)
        )
        cap = int(min(pool.reservable, hog.concurrent / 2, pool.unreserved - rest - (wanted or 0)))
        if cap > 0:
            text = f"Cap {hog.name}, or `kill` it if it has run away:"
            notes.append(Note(text, (aws.command("concurrency set", hog.name, cap),)))
    if wanted and wanted <= min(pool.reservable, pool.unreserved / 2):
        text = f"{'Or give' if notes else 'Give'} {name} a share that nobody can take:"
        notes.append(Note(text, (aws.command("concurrency set", name, wanted),)))
    if not notes and pool.reserved > pool.unreserved:
        text = "Reservations claim most of the account, used or not. See who holds them:"
        notes.append(Note(text, (aws.command("concurrency list"),)))
    return [*notes, ask_for_more(aws, pool)][:2]


def ask_for_more(aws: Aws, pool: Pool) -> Note:
    return quota_request(aws, LAMBDA_CONCURRENCY, max(1000, 2 * pool.limit))


def quota_request(aws: Aws, quota: Quota, value: int) -> Note:
    command = quota_increase_command(aws, value, quota)
    return Note("Ask AWS to raise the account's limit, which can take hours or days:", (command,))
