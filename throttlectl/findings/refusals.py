"""Whether a stage's 4XX are a throttle's 429s, judged by whether the load fits a limit.

Scanners' 401s and 404s are 4XX too. A throttle shows itself by passing about its rate, of a load
that is above it.
"""

from dataclasses import dataclass

from throttlectl.account.stage_traffic import Load, StageLoad, method_loads
from throttlectl.aws.apis import DEFAULT_KEY, Throttle
from throttlectl.aws.errors import Missing
from throttlectl.changes.records import Entry
from throttlectl.findings import remedies
from throttlectl.findings.finding import Finding, Remedy, Severity
from throttlectl.findings.present import Present
from throttlectl.limits.stages.entries import throttle_of
from throttlectl.limits.stages.entry_settings import EntryThrottle
from throttlectl.limits.stages.view import StageView, stage_metrics

_RULE = "stage-refusing"
_MOST = 0.5
# AWS keeps to a rate only roughly, and a stage's figures include its other methods.
_LEAST_PASSED = 0.8
_MOST_PASSED = 1.5


@dataclass(frozen=True)
class _Fit:
    """A limit that would explain the 4XX."""

    name: str
    throttle: Throttle
    key: str | None
    """The stage's entry that sets it. None for the account's limit."""
    is_tight: bool
    """What passes is about its rate."""
    is_sure: bool
    """It is tight, and the figures are of this limit's requests alone."""


def judge(present: Present, stage: StageLoad, passed_in_region: float) -> list[Finding]:
    """REST APIs of one name share their metrics, so each is judged on the same figures."""
    gateway = present.account.gateway
    ceiling = gateway.throttle()
    findings = []
    for api in gateway.apis().get():
        if stage_metrics(api, stage.stage).client_errors != stage.client_errors:
            continue
        try:
            found = gateway.stage(api, stage.stage).get()
        except Missing:  # It has been deleted, or the figures are a namesake's.
            continue
        view = StageView(found, ceiling.get(), None)
        rates = [entry.throttle.rate for entry in found.entries.values()]
        is_shut = any(entry.throttle.is_shut for entry in found.entries.values())
        if is_shut or any(0 <= rate < stage.load.requests for rate in rates):
            methods = gateway.methods(api, found.deployment_id).get()
            view = StageView(found, ceiling.get(), methods)
        fits = _fits(present, view, stage)
        if passed_in_region >= _LEAST_PASSED * view.account.rate:
            fits.append(_Fit("the account's limit", view.account, None, True, True))
        if fits:
            findings.append(_finding(present, view, stage.load, fits))
        elif stage.load.refused_share >= _MOST:
            evidence = f"{_figures(str(found), stage.load)} No limit of the stage fits that load."
            look = _look(present, api.handle, found.name)
            findings.append(
                Finding(_RULE, "info", str(found), evidence, [look], _percent(stage.load))
            )
    return findings


def unjudged(present: Present, stage: StageLoad, why: str, is_minor: bool = False) -> Finding:
    subject, load = f"{stage.api}:{stage.stage}", stage.load
    severity: Severity = "warning" if load.refused_share >= _MOST and not is_minor else "info"
    look = _look(present, stage.api, stage.stage)
    evidence = f"{_figures(subject, load)} {why}"
    return Finding(_RULE, severity, subject, evidence, [look], _percent(load))


def _fits(present: Present, view: StageView, stage: StageLoad) -> list[_Fit]:
    limited = [method for method in view.methods if method.limit.source != "account"]
    if not limited:
        return []
    now = present.overview.window.now
    detailed = method_loads(present.account, stage, now)
    fits = []
    for method in limited:
        load, is_own = stage.load, len(view.methods) == 1
        if method.name in detailed:
            load, is_own = detailed[method.name], True
        throttle = method.limit.throttle
        rate = 0 if throttle.is_shut else throttle.rate
        if not load.refused or load.requests <= rate or load.passed < _LEAST_PASSED * rate:
            continue
        is_tight = load.passed <= _MOST_PASSED * rate
        if is_own and not is_tight:
            continue
        name, key = "the stage's default", DEFAULT_KEY
        if method.limit.source == "method":
            name, key = f"the limit of {method.name}", method.entries[0].key
        fits.append(_Fit(name, throttle, key, is_tight, is_tight and is_own))
    return fits


def _finding(present: Present, view: StageView, load: Load, fits: list[_Fit]) -> Finding:
    # Of several, the highest rate leaves least of what passes unexplained.
    fit = max(fits, key=lambda each: (each.is_sure, each.is_tight, each.throttle.rate))
    subject = str(view.stage)
    verb = "fits" if fit.is_tight else "may be"
    evidence = f"{_figures(subject, load)} That {verb} {fit.name} ({fit.throttle})."
    severity = _severity(fit, load)
    found = [_look(present, view.api.handle, view.stage.name)]
    if cause := _lowered_by(present, view, fit):
        undo = remedies.take_back(present.aws, cause.change)
        if cause.change.action == "stage clamp":
            severity = "info"
            evidence += f" It is clamped, by change {cause.change.id}."
            found.append(undo)
        else:
            evidence += f" Change {cause.change.id} lowered it."
            found.insert(0, undo)
    return Finding(_RULE, severity, subject, evidence, found, _percent(load))


def _severity(fit: _Fit, load: Load) -> Severity:
    if load.refused_share >= _MOST and fit.is_tight:
        return "critical"
    # A few requests that happen to pass a low limit's rate are no evidence of a flood.
    is_flooded = load.refused_share >= _MOST and load.refused >= 10
    return "warning" if fit.is_sure or is_flooded else "info"


def _lowered_by(present: Present, view: StageView, fit: _Fit) -> Entry | None:
    """The open step that lowered the limit to what it is now."""
    address = view.api.id, view.stage.name, fit.key
    for change in reversed(present.changes):
        for entry in change.open_entries:
            setting = entry.step.setting
            if not isinstance(setting, EntryThrottle) or entry.covered_by:
                continue
            if (setting.api_id, setting.stage, setting.key) == address:
                inherited = view.account if fit.key == DEFAULT_KEY else view.default.throttle
                before = throttle_of(entry.step.before).or_else(inherited)
                is_lower = fit.throttle.is_shut or fit.throttle.rate < before.rate
                return entry if is_lower or change.action == "stage clamp" else None
    return None


def _look(present: Present, api: str, stage: str) -> Remedy:
    purpose = "See who is refused, and by what, before you raise any limit."
    return Remedy.of(present.aws, purpose, "why", api, stage, logs=True)


def _figures(subject: str, load: Load) -> str:
    rate = f"{load.requests:,.0f}" if load.requests >= 10 else f"{load.requests:.1f}"
    return f"{subject} answers 4XX to {load.refused_share:.0%} of {rate} requests a second."


def _percent(load: Load) -> float:
    return round(100 * load.refused_share, 1)
