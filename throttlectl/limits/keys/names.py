"""Find an API key as people name it: by name, id or ARN, and never by its secret value."""

import re

from throttlectl.aws.api_keys import ApiKey, could_hold_a_value, get_key, list_keys, with_safe_name
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, spawn
from throttlectl.common.text import did_you_mean, listing
from throttlectl.limits.plans.names import could_be_a_key_value, echo, without_arn

# A query is sent in the URL and logged by CloudTrail, so text that could be a secret is cut short.
_QUERY_CHARACTERS = 8


def find_key(aws: Aws, typed: str) -> ApiKey:
    return with_safe_name(aws, _find(aws, typed))


def _find(aws: Aws, typed: str) -> ApiKey:
    wanted = without_arn(aws, typed, "apikeys", "API key")
    could_be_an_id = re.fullmatch(r"[a-z0-9]{10}", wanted)
    by_id = spawn(attempt, get_key, aws, wanted) if could_be_an_id else None
    # A name may really start or end with a space, so text that is no ARN is tried as it was typed.
    name = typed if typed.strip() == wanted else wanted
    named = attempt(_named, aws, name)
    if by_id:
        key = by_id.result()
        if isinstance(key, ApiKey):
            return key
        if not isinstance(key, NotFound):
            raise key
    if isinstance(named, Failure):
        raise named
    if len(named) > 1:
        raise Failure(
            f"{len(named)} API keys are named {echo(wanted, 'so')}: "
            f"{listing((key.id for key in named), most=10)}. Give one's id. To look at one:",
            aws.command("key show", named[0].id),
        )
    return named[0] if named else _look_everywhere(aws, wanted)


def _named(aws: Aws, name: str) -> list[ApiKey]:
    query = name[:_QUERY_CHARACTERS] if could_be_a_key_value(name) else name
    # Bytes that are not text cannot be sent, and name no key.
    keys = list_keys(aws, query) if query.isprintable() else ()
    return [key for key in keys if key.name == name]


def _look_everywhere(aws: Aws, wanted: str) -> ApiKey:
    """The last resort: list every key, to match without spaces or to suggest a near name."""
    keys = list(list_keys(aws))
    found = [key for key in keys if wanted in (key.id, (key.name or "").strip())]
    if len(found) == 1:
        return found[0]
    names = (key.name for key in keys if key.name and not could_hold_a_value(key.name))
    advice = did_you_mean(wanted, names)
    if not advice and could_be_a_key_value(wanted):
        advice = " If that is a key's secret value, give the key's name or id instead."
    advice = advice or " `throttlectl plan usage PLAN` lists a plan's keys."
    raise NotFound(f"There is no API key {echo(wanted)} in {aws.region}.{advice}")
