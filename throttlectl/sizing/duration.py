"""A function's measured duration."""

import time
from fractions import Fraction

from throttlectl.aws.functions import get_reservation
from throttlectl.aws.metrics import lambda_metric, read_metrics
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure
from throttlectl.limits.functions.names import FunctionName, explaining_absence

HOURS = 24


def mean_duration(aws: Aws, function: FunctionName) -> tuple[Fraction, int]:
    """Seconds, to the millisecond, and how many invocations that is the mean of."""
    resource = str(function) if function.qualifier else None
    metrics = [
        lambda_metric("Duration", statistic, function.name, resource)
        for statistic in ("Sum", "SampleCount")
    ]
    now = time.time()
    series = read_metrics(aws, metrics, now - HOURS * 3600, now + 60, period=3600)
    milliseconds, invocations = (sum(series[metric].values()) for metric in metrics)
    if not invocations:
        with explaining_absence(aws, function.name):
            get_reservation(aws, function.name)
        raise Failure(
            f"{function} has not run in the last {HOURS} hours, so there is nothing to measure. "
            "Give --duration."
        )
    return Fraction(max(1, round(milliseconds / invocations)), 1000), round(invocations)
