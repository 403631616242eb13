"""Answer a question that may name no path: only a key, only a tenant, or nothing at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from throttlectl.account.model import Account
from throttlectl.account.overview import aws_clock
from throttlectl.common.errors import Failure, UsageError
from throttlectl.common.parallel import attempt
from throttlectl.common.text import listing
from throttlectl.findings.current import findings_now
from throttlectl.findings.finding import Finding, Remedy
from throttlectl.findings.present import Present, read_present
from throttlectl.findings.rules.backlogs_judging import subject_of_lag
from throttlectl.findings.why.alarm_message import PagedAlarm
from throttlectl.findings.why.answer import (
    Answer,
    HandlerQuestion,
    HandlerReads,
    JudgedPath,
    urgency,
    why_function,
    why_stage,
)
from throttlectl.findings.why.layer import Figures, Layer, State
from throttlectl.findings.why.origins import with_origins
from throttlectl.findings.why.subjects import (
    Found,
    FunctionSubject,
    StageSubject,
    Subject,
    subject_of_alarm,
)
from throttlectl.limits.keys.names import find_key

_MOST_STAGES = 8


@dataclass(frozen=True)
class Question:
    """The options that narrow what is asked."""

    method: str | None
    key: str | None
    logs: bool
    handler: HandlerQuestion

    @property
    def wants_stage(self) -> bool:
        return self.logs or self.method is not None or self.key is not None


def explain(account: Account, found: Found, question: Question) -> Answer:
    if isinstance(found.subject, FunctionSubject) and question.wants_stage:
        raise UsageError(
            f"That is about a function, {found.subject.name}. Leave out --method, --key and --logs."
        )
    if found.subject:
        answer = _why_subject(account, found.subject, question)
        # A function at its cap may be in a loop, and must then not be offered a higher one.
        is_at_cap = answer.verdict.throttling and answer.verdict.layer == "function"
        if isinstance(found.subject, FunctionSubject) and (found.subject.is_from_page or is_at_cap):
            answer = _with_its_finding(account, answer)
    elif question.method is not None:
        raise UsageError("--method needs an API: `why API STAGE --method METHOD`.")
    elif question.key is not None:
        answer = _why_key(account, question.key, question)
    elif question.handler.tenant is not None:
        answer = _why_tenant(account, question.handler)
    else:
        answer = _why_worst(account, question)
    return replace(answer, remarks=[*answer.remarks, *found.remarks])


def _why_subject(account: Account, subject: Subject, question: Question) -> Answer:
    if isinstance(subject, FunctionSubject):
        return why_function(account, subject.name, question.handler)
    method = subject.method if question.method is None else question.method
    return why_stage(
        account, subject.api, subject.stage, method, question.key, question.logs, question.handler
    )


def _with_its_finding(account: Account, answer: Answer) -> Answer:
    """A function may be surging, looping or dropping events, at its own cap or below it."""
    if answer.verdict.throttling and answer.verdict.layer != "function":
        return answer
    present = attempt(read_present, account)
    if isinstance(present, Failure):
        return replace(answer, problems=[*answer.problems, present])
    its_own = [
        finding
        for finding in findings_now(present)
        if finding.subject == answer.paths[0].name
        and finding.severity != "info"
        and finding.rule != "alarm-firing"
    ]
    finding = its_own[0] if its_own else None
    return replace(
        answer,
        finding=finding,
        loop=_loop_of(answer, its_own),
        problems=[*answer.problems, *present.unread],
    )


def _loop_of(answer: Answer, findings: Sequence[Finding]) -> Finding | None:
    loops = (finding for finding in findings if finding.rule == "recursive-loop")
    return next((loop for loop in loops if loop.subject == answer.paths[0].name), None)


def _why_key(account: Account, typed: str, question: Question) -> Answer:
    """The worst of the stages that the key's plans cover."""
    key = find_key(account.aws, typed)
    plans = account.gateway.plans(key.id).get()
    stages = [StageSubject(stage.api_id, stage.stage) for plan in plans for stage in plan.stages]
    if not stages:
        message = f"The key {key.label} is in no usage plan that has a stage, so it gets 403s."
        look = Remedy.of(account.aws, "Choose a plan for `key move` to put it in.", "plan list")
        layer = Layer("key", State.REFUSING, message, key.label, Figures("in no plan"), 1)
        return Answer(key.label, [JudgedPath(key.label, [replace(layer, remedies=[look])])])
    outcomes = [attempt(_why_subject, account, stage, question) for stage in stages[:_MOST_STAGES]]
    problems = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    answers = [outcome for outcome in outcomes if isinstance(outcome, Answer)]
    if not answers:
        raise problems[0]
    worst, *others = sorted(answers, key=lambda answer: urgency(answer.paths[0]))
    remarks = list(worst.remarks)
    if others:
        remarks.append(f"It is no worse on {listing(other.title for other in others)}.")
    if unread := stages[_MOST_STAGES:]:
        names = listing(f"{stage.api}:{stage.stage}" for stage in unread)
        problems.append(Failure(f"The key's other stages were not checked: {names}. Name one."))
    paths = list(worst.paths)
    if problems and worst.verdict.throttling is False:
        unchecked = Layer("errors", State.UNKNOWN, "not all of the key's stages were checked.")
        paths[0] = replace(paths[0], layers=[*paths[0].layers, unchecked])
    return replace(worst, paths=paths, remarks=remarks, problems=[*worst.problems, *problems])


def _why_tenant(account: Account, handler: HandlerQuestion) -> Answer:
    layers = HandlerReads(account, handler).layers
    path = JudgedPath(str(handler.tenant), with_origins(account, layers, aws_clock(account.aws)()))
    remark = "Only the handler's limits were checked. Name an API or a function for the rest."
    return Answer(f"The tenant {handler.tenant}", [path], remarks=[remark])


def _why_worst(account: Account, question: Question) -> Answer:
    """The finding that `status` leads with, and the path that it lies on, if it has one."""
    present = read_present(account, question.handler.table, question.handler.config)
    findings = findings_now(present)
    problems = _unread(present)
    if not findings:
        message = "part of the account could not be read."
        layers = [Layer("errors", State.UNKNOWN, message)] if problems else []
        remarks = ["`status` has no finding. Name a function, an API or a key for a closer look."]
        return Answer("The account", [JudgedPath("account", layers)], None, {}, problems, remarks)
    worst = findings[0]
    answer = Answer("The account", [JudgedPath("account", [])])
    if subject := _subject_of(present, worst):
        on_path = attempt(_why_subject, account, subject, question)
        if isinstance(on_path, Failure):
            problems.append(on_path)
        else:
            answer = on_path
    which = "the only finding" if len(findings) == 1 else f"the worst of {len(findings)} findings"
    return replace(
        answer,
        finding=worst,
        loop=_loop_of(answer, findings),
        remarks=[*answer.remarks, f"This is {which} in `status`: {worst.rule}."],
        problems=[*answer.problems, *problems],
    )


def _unread(present: Present) -> list[Failure]:
    problems = [present.overview.metrics_error, present.alarms, *present.shedders.problems]
    problems += [*present.change_problems, *present.unread]
    return [problem for problem in problems if isinstance(problem, Failure)]


def _subject_of(present: Present, finding: Finding) -> Subject | None:
    overview = present.overview
    if finding.rule == "alarm-firing":
        found = attempt(subject_of_alarm, present.account, PagedAlarm(finding.subject))
        return None if isinstance(found, Failure) else found.subject
    if finding.rule == "pool-claimed":
        victims = [each for each in overview.starved if each is not overview.culprit]
        starved = victims or overview.starved
        return FunctionSubject(starved[0].name) if starved else None
    if finding.rule == "trigger-behind":
        behind = (lag for lag in present.backlogs.lags if subject_of_lag(lag) == finding.subject)
        return next((FunctionSubject(lag.function) for lag in behind), None)
    if finding.rule.startswith("stage-"):
        api, _, stage = finding.subject.rpartition(":")
        return StageSubject(api, stage)
    functions = {*overview.stopped, *(each.name for each in overview.functions if not each.gone)}
    return FunctionSubject(finding.subject) if finding.subject in functions else None
