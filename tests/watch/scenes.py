"""Lambda metrics as AWS publishes them: by function, and summed for the account."""

from collections import defaultdict
from itertools import zip_longest


def publish(sandbox, metric, by_function, *, unlisted=(), ending_minutes_ago=0):
    """Each function's values are one a minute, oldest first, all ending in the same minute."""
    totals = defaultdict(float)
    for name, values in by_function.items():
        for dimensions in ({"FunctionName": name}, {"FunctionName": name, "Resource": name}):
            sandbox.build.metric(
                "AWS/Lambda",
                metric,
                dimensions,
                values,
                listed=name not in unlisted,
                ending_minutes_ago=ending_minutes_ago,
            )
    for age, column in enumerate(zip_longest(*(values[::-1] for values in by_function.values()))):
        if present := [value for value in column if value is not None]:
            totals[age] = sum(present)
    summed = [totals.get(age) for age in range(max(totals), -1, -1)]
    sandbox.build.metric("AWS/Lambda", metric, {}, summed, ending_minutes_ago=ending_minutes_ago)


def claim(sandbox, amount):
    sandbox.build.metric("AWS/Lambda", "ClaimedAccountConcurrency", {}, [amount] * 3)


def row(document, name):
    return next(each for each in document["functions"] if each["name"] == name)


def line_with(text, word):
    return next(line for line in text.splitlines() if line.startswith(word))
