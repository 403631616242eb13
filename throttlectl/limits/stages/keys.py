"""Between a method's name, such as "GET /pets/{id}", and its key in a stage's settings."""

from collections.abc import Collection

from throttlectl.aws.apis import Kind

VERBS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def key_of(kind: Kind, method: str) -> str:
    """The key for a new entry."""
    if kind is not Kind.REST:
        return method
    verb, _, path = method.partition(" ")
    return f"{path.replace('~', '~0').replace('/', '~1')}/{verb}"


def method_of(kind: Kind, key: str) -> str:
    """REST keys come back as they were written: `~1pets/GET` and `pets/GET` are one method."""
    if kind is not Kind.REST:
        return key
    path, _, verb = key.rpartition("/")
    return f"{verb} /{path.replace('~1', '/').replace('~0', '~').lstrip('/')}"


def throttled_as(kind: Kind, method: str, deployed: Collection[str]) -> list[str]:
    """A REST stage throttles ANY verb by verb, for the verbs that have no method of their own."""
    verb, _, path = method.partition(" ")
    if kind is not Kind.REST or verb != "ANY":
        return [method]
    names = [f"{each} {path}" for each in VERBS]
    return [name for name in names if name not in deployed]
