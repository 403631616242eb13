"""Whether a Metrics Insights query takes in a metric. Pure."""

import re

from throttlectl.aws.alarms import Alarm
from throttlectl.aws.metrics import Metric

_QUERY = re.compile(
    r"""\s*SELECT\s+(?P<function>\w+)\s*\(\s*"?(?P<name>[^")\s]+)"?\s*\)
        \s*FROM\s+(?:SCHEMA\s*\((?P<schema>[^)]*)\)|(?P<namespace>\S+))
        (?:\s+WHERE\s+(?P<where>.*?))?
        (?P<grouped>\s+GROUP\s+BY\s.*?)?
        (?:\s+ORDER\s+BY\s.*?)?(?:\s+LIMIT\s+\d+)?\s*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_TEST = re.compile(r"""\s*"?(\w+)"?\s*(!?=)\s*'([^']*)'\s*""")


def queries_of(alarm: Alarm) -> list[re.Match[str]]:
    expressions = [each.get("Expression", "") for each in alarm.definition.get("Metrics", ())]
    return [query for expression in expressions if (query := _QUERY.fullmatch(expression))]


def takes_in(query: re.Match[str], metric: Metric) -> bool:
    """False also for what cannot be judged here, such as a filter on tags."""
    source = (query["schema"] or query["namespace"]).split(",")
    namespace, *keys = (word.strip().strip('"') for word in source)
    if (namespace, query["name"]) != (metric.namespace, metric.name):
        return False
    # A mean or a minimum over many resources hides the one that is in trouble.
    function = query["function"].upper()
    if function == "COUNT" or (function not in ("SUM", "MAX") and not query["grouped"]):
        return False
    dimensions = dict(metric.dimensions)
    # Every function's series together make up the account's.
    if not set(keys) <= {*dimensions, "FunctionName", "Resource"}:
        return False
    tests = re.split(r"\s+AND\s+", query["where"], flags=re.IGNORECASE) if query["where"] else []
    return all(_passes(test, dimensions) for test in tests)


def _passes(test: str, dimensions: dict[str, str]) -> bool:
    parsed = _TEST.fullmatch(test)
    if not parsed or parsed[1] not in dimensions:
        return False
    key, operator, value = parsed.groups()
    return (dimensions[key] == value) == (operator == "=")
