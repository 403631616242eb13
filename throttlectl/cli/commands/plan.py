"""`plan`."""

from typing import TYPE_CHECKING, Annotated

import typer

from throttlectl.cli.command import command
from throttlectl.cli.commands.throttle_options import BURST_HELP, LEAST_RATE, MethodOption, Period
from throttlectl.cli.help import new_app
from throttlectl.cli.key_values import DiscreetGroup, hide_in_reason
from throttlectl.cli.run import Run
from throttlectl.common.errors import Failure, Note, UsageError
from throttlectl.output.blocks import Block, Format

if TYPE_CHECKING:
    from throttlectl.account.fact import Fact
    from throttlectl.changes.change_set import ChangeSet

MOST = 2**31 - 1
# Keys' states cost half as many calls again, which a larger plan pays only on request.
_MOST_KEYS_WITH_STATES = 3500

app = new_app(
    "plan",
    "Usage plans: the throttle and quota that each of their API keys gets.",
    "plan usage starter",
    "plan set starter --rate 10 --burst 20",
)
app.info.cls = DiscreetGroup


def _rate(rate: float | None) -> float | None:
    if rate and not LEAST_RATE <= rate <= MOST:
        raise typer.BadParameter(f"give 0, or from {LEAST_RATE} to the account's limit.")
    return None if rate is None else abs(rate)


PlanArgument = Annotated[str, typer.Argument(metavar="PLAN", help="A name, an id or an ARN.")]
Stage = Annotated[
    str | None,
    typer.Option(metavar="API:STAGE", help="The method's stage, if the plan covers several."),
]


@command(app, "list", "reads", "plan list", "plan list -o json")
def list_(run: Run) -> None:
    """List usage plans, with their limits and stages."""
    from throttlectl.account.model import Account
    from throttlectl.cli.views.plan_report import blocking_notes, plan_document, plan_table
    from throttlectl.limits.plans.names import api_names

    account = Account(run.aws)
    naming = api_names(account)
    plans = account.gateway.plans().get()
    names = api_names_from(run, naming)
    documents = [plan_document(plan, names) for plan in plans]
    run.show(documents, plan_table(plans, names), *blocking_notes(plans))


@command(app, "show", "reads", "plan show starter")
def show(run: Run, plan: PlanArgument) -> None:
    """Show a plan's throttle, quota and per-method limits."""
    from throttlectl.account.model import Account
    from throttlectl.cli.views import plan_report as report
    from throttlectl.limits.plans.names import api_names, find_plan

    account = Account(run.aws)
    naming = api_names(account)
    found = find_plan(run.aws, plan, account.gateway.plans().get())
    names = api_names_from(run, naming)
    blocks: list[Block] = [report.plan_table([found], names), "", report.method_table(found, names)]
    if run.console.format is Format.TSV:
        blocks = [report.limits_table(found, names)]
    if found.quota:
        blocks += ["", report.period_text(found)]
    run.show(report.plan_document(found, names), *blocks, *report.blocking_notes([found]))


@command(app, "usage", "reads", "plan usage starter", "plan usage starter -o json")
def usage(
    run: Run,
    plan: PlanArgument,
    states: Annotated[
        bool,
        typer.Option(
            "--states", help=f"Mark disabled keys in a plan of over {_MOST_KEYS_WITH_STATES:,} too."
        ),
    ] = False,
) -> None:
    """Show each key's use and remainder this period.

    Keys nearest to exhaustion come first. The outlook says whether a key will run out before the
    reset, at its present pace.
    """
    from throttlectl.account.model import Account
    from throttlectl.cli.views.plan_report import (
        LAG,
        blocking_notes,
        period_text,
        usage_document,
        usage_table,
    )
    from throttlectl.common.parallel import attempt
    from throttlectl.limits.plans.names import find_plan
    from throttlectl.limits.plans.usage import plan_usage, with_states

    account = Account(run.aws)
    found = find_plan(run.aws, plan, account.gateway.plans().get())
    with run.console.activity.progress("Reading keys") as task:
        usages = plan_usage(account, found, task.advance)
        states = states or len(usages) <= _MOST_KEYS_WITH_STATES
        marked = attempt(with_states, run.aws, usages) if states else usages
    if isinstance(marked, Failure):
        run.could_not_read(f"It is unknown which keys are disabled. {marked}")
    else:
        usages = marked
    notes = [
        Note(f"{period_text(found)} {LAG}" if found.quota else period_text(found)),
        *blocking_notes([found]),
    ]
    if not states:
        text = "Disabled keys are not marked, as that takes longer in so large a plan. To see them:"
        notes.append(Note(text, (run.aws.command("plan usage", found.id, states=True),)))
    documents = [
        {"key_id": u.key.id, "name": u.key.name, "enabled": u.enabled, **usage_document(u)}
        for u in usages
    ]
    run.show(documents, usage_table(usages), "", *notes)


@command(
    app,
    "set",
    "writes",
    "plan set starter --rate 10 --burst 20",
    "plan set starter --quota 5000 --period day",
    "plan set starter --stage shop:prod --method 'POST /reports' --rate 1",
)
def set_(
    run: Run,
    plan: PlanArgument,
    rate: Annotated[
        float | None,
        typer.Option(metavar="R", help="Requests a second.", callback=_rate),
    ] = None,
    burst: Annotated[
        int | None,
        typer.Option(min=0, max=MOST, metavar="B", help=BURST_HELP),
    ] = None,
    quota: Annotated[
        int | None, typer.Option(min=1, max=MOST, metavar="N", help="Requests a period.")
    ] = None,
    period: Annotated[
        Period | None,
        typer.Option(
            "--period", metavar="PERIOD", case_sensitive=False, help="day, week or month."
        ),
    ] = None,
    offset: Annotated[
        int | None,
        typer.Option(
            min=0, max=27, metavar="DAYS", help="Start a period this long after Sunday, or the 1st."
        ),
    ] = None,
    stage: Stage = None,
    method: MethodOption = None,
) -> "ChangeSet":
    """Change the limits of every key in a plan.

    AWS allows one plan update every 20 seconds, so give everything in one command. Lowering the
    rate never raises the burst.
    """
    from throttlectl.limits.plans.planning import Wanted, plan_set

    wanted = Wanted(rate, burst, quota, period and period.name, offset, stage, method)
    _check_stage_has_method(stage, method)
    if method is not None and not wanted.sets_throttle:
        raise UsageError("--method needs --rate or --burst. A quota is for the whole plan.")
    if not (wanted.sets_throttle or wanted.sets_quota):
        raise UsageError("Say what to set: --rate, --burst, --quota or --period.")
    hide_in_reason(run)
    return plan_set(run.aws, plan, wanted)


@command(
    app,
    "unset",
    "writes",
    "plan unset starter --quota",
    "plan unset starter --stage shop:prod --method 'POST /reports'",
)
def unset(
    run: Run,
    plan: PlanArgument,
    throttle: Annotated[
        bool,
        typer.Option("--throttle", "--rate", help="Its rate and burst, and its methods' too."),
    ] = False,
    quota: Annotated[bool, typer.Option("--quota", help="Its quota.")] = False,
    stage: Stage = None,
    method: MethodOption = None,
) -> "ChangeSet":
    """Remove a plan's throttle, its quota, or one method's limit."""
    from throttlectl.limits.plans.planning import plan_unset

    _check_stage_has_method(stage, method)
    if not (throttle or quota or method is not None):
        raise UsageError("Say what to remove: --throttle, --quota or --method.")
    hide_in_reason(run)
    # With --method, the throttle meant is that method's, as it is for `set`.
    whole = throttle and method is None
    return plan_unset(run.aws, plan, throttle=whole, quota=quota, stage=stage, method=method)


def api_names_from(run: Run, naming: "Fact[dict[str, str]]") -> dict[str, str]:
    if isinstance(names := naming.outcome(), Failure):
        run.could_not_read(f"APIs are shown by id, as their names could not be read. {names}")
        return {}
    return names


def _check_stage_has_method(stage: str | None, method: str | None) -> None:
    if stage is not None and method is None:
        raise UsageError(
            "--stage needs --method: a plan's own limits are summed over all its stages."
        )
