"""How a suggested number is rounded, and how AWS is asked for one."""

import math
from typing import TYPE_CHECKING

from throttlectl.aws.quotas import Quota
from throttlectl.aws.session import Aws
from throttlectl.findings.finding import Remedy

if TYPE_CHECKING:
    pass

MARGIN = 1.3
"""A suggested limit is this many times the load."""


def round_up(number: float) -> int:
    """To two figures, since it is an estimate."""
    whole = max(1, math.ceil(round(number, 6)))
    step: int = 10 ** max(0, len(str(whole)) - 2)
    return math.ceil(whole / step) * step


def round_down(number: float) -> int:
    """To one figure, so that people who ask a minute apart get the same number."""
    whole = int(number)
    step: int = 10 ** (len(str(whole)) - 1)
    return whole // step * step


def request_quota(aws: Aws, quota: Quota, value: int) -> Remedy:
    service, code = quota
    return Remedy.of_aws_cli(
        aws,
        "Ask AWS to raise the account's limit, which can take hours or days.",
        "service-quotas request-service-quota-increase",
        service_code=service,
        quota_code=code,
        desired_value=value,
    )
