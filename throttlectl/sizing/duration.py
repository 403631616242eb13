"""A function's measured duration."""

from fractions import Fraction

from throttlectl.account.function_names import FunctionName, explaining_absence
from throttlectl.account.model import Account
from throttlectl.aws.metrics import lambda_metric
from throttlectl.common.errors import Failure

HOURS = 24


def mean_duration(account: Account, function: FunctionName) -> tuple[Fraction, int]:
    """Seconds, to the millisecond, and how many invocations that is the mean of."""
    resource = str(function) if function.qualifier else None
    metrics = [
        lambda_metric("Duration", statistic, function.name, resource)
        for statistic in ("Sum", "SampleCount")
    ]
    series = account.series(metrics, HOURS * 3600, period=3600).get()
    milliseconds, invocations = (sum(series[metric].values()) for metric in metrics)
    if not invocations:
        with explaining_absence(account.aws, function.name):
            account.reservation(function.name).get()  # Raises if there is no such function.
        raise Failure(
            f"{function} has not run in the last {HOURS} hours, so there is nothing to measure. "
            "Give --duration."
        )
    return Fraction(max(1, round(milliseconds / invocations)), 1000), round(invocations)
