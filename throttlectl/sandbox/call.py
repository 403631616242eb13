"""A request to AWS and its possible failures, free of any wire format."""

import re
from dataclasses import dataclass, field
from typing import Any

ACCOUNT = "123456789012"
DEFAULT_REGION = "us-east-1"
CONTAINER = "container"
"""The service of a container's credentials endpoint, for which botocore has no model."""
CONTAINER_PATH = "/container-credentials"

Json = dict[str, Any]


@dataclass(frozen=True)
class RoleSession:
    """Temporary credentials.

    The access key spells out the role, name and expiry, so any region can check it with no state.
    """

    role: str
    name: str
    expires: int

    @classmethod
    def of(cls, access_key: str) -> "RoleSession | None":
        match = re.fullmatch(r"ASIA:([^:]+):([^:]+):([0-9]+)", access_key)
        return cls(match[1], match[2], int(match[3])) if match else None

    @property
    def access_key(self) -> str:
        return f"ASIA:{self.role}:{self.name}:{self.expires}"

    @property
    def token(self) -> str:
        return f"session-token-{self.expires}"

    @property
    def arn(self) -> str:
        return f"arn:aws:sts::{ACCOUNT}:assumed-role/{self.role}/{self.name}"


@dataclass
class Call:
    """One request, named as botocore names it. `params` holds URI, query and body members."""

    service: str
    operation: str
    params: Json
    region: str = DEFAULT_REGION
    access_key: str = ""
    method: str = "POST"
    path: str = "/"
    policy: Json | None = field(default=None, repr=False)
    """The IAM policy in force when the call arrived; None allows everything."""
    error: str | None = None
    """The error code that the sandbox answered this call with, if any."""
    token: str = field(default="", repr=False)
    """The session token of a signed call, or the bearer token of an unsigned one."""

    @property
    def caller(self) -> str:
        """Each access key is a user of that name, so a teammate is just another key."""
        if session := RoleSession.of(self.access_key):
            return session.arn
        return f"arn:aws:iam::{ACCOUNT}:user/{self.access_key}"


class AwsError(Exception):
    """Raise from a mend or a hook to answer with this error, in the service's wire format."""

    def __init__(self, code: str, message: str, status: int = 400, **members: Any) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
        self.members = members


class Dropped(Exception):
    """Raise from a hook to close the connection with no reply."""


def arn(service: str, region: str, resource: str) -> str:
    return f"arn:aws:{service}:{region}:{ACCOUNT}:{resource}"
