"""One account and region: its clients, who we are in it, and commands that point back at it."""

import os
import re
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from botocore.client import BaseClient
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.session import Session

from throttlectl import __version__
from throttlectl.aws import connections
from throttlectl.aws.calls import call
from throttlectl.aws.credentials import SignIn
from throttlectl.aws.models import shared_loader
from throttlectl.aws.operations import OPERATIONS, declare
from throttlectl.aws.pacing import Pacer
from throttlectl.common.errors import Failure, Refused, UsageError
from throttlectl.common.parallel import spawn
from throttlectl.common.text import command_line, without_login

if TYPE_CHECKING:
    from mypy_boto3_sts import STSClient

declare("sts", "GetCallerIdentity", actions=())

_CONFIG = Config(
    connect_timeout=connections.CONNECT_SECONDS,
    read_timeout=8,
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=64,
    user_agent_extra=f"throttlectl/{__version__}",
)
_IDENTITY_SECONDS = 2.0


@dataclass(frozen=True)
class Target:
    """Where the user pointed us. What is None is left to botocore."""

    profile: str | None = None
    region: str | None = None
    endpoint_url: str | None = None
    account: str | None = None


@dataclass(frozen=True)
class Identity:
    account: str
    arn: str
    clock_error: float
    """Seconds by which this machine's clock is behind AWS's. AWS tells the time to the second, so
    this is the least error that its answer proves."""


def region_in_force(session: Session, given: str | None) -> str | None:
    """The option, the environment or the profile, in that order."""
    # botocore ignores AWS_REGION, which the AWS CLI and the other SDKs put first.
    region = given or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return region or _read_profile(session).get("region")


def _read_profile(session: Session) -> dict[str, Any]:
    try:
        return session.get_scoped_config()
    except BotoCoreError as error:
        raise Failure(f"{error}. Check --profile, AWS_PROFILE and ~/.aws/config.") from None


class Aws:
    """Uses botocore directly: boto3 adds import time and nothing that we need."""

    def __init__(
        self, target: Target, pacer: Pacer | None = None, sign_in: SignIn | None = None
    ) -> None:
        self.target = target
        self.opened_at = time.monotonic()
        self.pacer = pacer or Pacer()
        self.sign_in = sign_in or SignIn()
        self._clients: dict[str, BaseClient] = {}
        self._creating = threading.Lock()
        self._identifying = threading.Lock()
        self._identity: Future[Identity] | None = None
        self._seen_account: str | None = None
        self._waited_for_identity = False
        self._custom_endpoints: dict[str, None] = {}
        self._open_session()

    def renew(self) -> None:
        """Read the credentials afresh, for a command that outlives them."""
        with self._creating:
            self.sign_in.reset()
            self._open_session()
            self._clients.clear()
        with self._identifying:  # they may be another account's
            self._identity, self._seen_account, self._waited_for_identity = None, None, False

    def client(self, service: str) -> Any:
        """A botocore client whose calls are paced, retried and raise our errors.

        Adapters cast it to its stub type, and declare each operation that they call.
        """
        if service not in self._clients:
            with self._creating:
                if service not in self._clients:
                    self._clients[service] = self._create_client(service)
            # Every result names the account. Asking only now lets the command's own call go first.
            self.identify()
        return self._clients[service]

    def identify(self) -> Future[Identity]:
        """Ask STS who we are, once, in the background."""
        with self._identifying:
            self._identity = self._identity or spawn(self._ask_sts)
        return self._identity

    def learn_account(self, arn: str) -> None:
        """Take the account from one of our own resources, in case STS is down."""
        self._seen_account = arn.split(":")[4]

    @property
    def identity(self) -> Identity | None:
        """None if STS fails or is slow: only --account depends on it."""
        patience = _IDENTITY_SECONDS / 4 if self._seen_account else _IDENTITY_SECONDS
        try:
            return self.identify().result(0 if self._waited_for_identity else patience)
        except (Failure, TimeoutError):
            self._waited_for_identity = True
            return None

    @property
    def account(self) -> str | None:
        identity = self.identity
        return identity.account if identity else self._seen_account

    def now(self) -> float:
        """The time by AWS's clock, which every machine on the team shares."""
        identity = self.identity
        return time.time() + (identity.clock_error if identity else 0)

    def require_account(self) -> str:
        return self.account or self.identify().result().account

    def check_account(self) -> None:
        """Enforce --account."""
        expected = self.target.account
        if expected and (actual := self.identify().result().account) != expected:
            raise Refused(
                f"These credentials are for account {actual}, not {expected}. "
                "Nothing was changed. Choose the right --profile."
            )

    def check_arn(self, arn: str) -> None:
        """Refuse an ARN from elsewhere, rather than act on its namesake here."""
        region, account = arn.split(":")[3:5]
        if region and region != self.region:
            raise Refused(f"{arn} is in {region}, not {self.region}. Add --region {region}.")
        if account and account != self.require_account():
            raise Refused(
                f"{arn} is in account {account}, but these credentials are for {self.account}. "
                "Choose the right --profile."
            )

    @property
    def endpoints(self) -> list[str]:
        """Endpoints in use that are not AWS's own."""
        return list(self._custom_endpoints)

    def describe(self) -> str:
        parts = [f"account {self.account or 'unknown'}", self.region]
        parts += [f"profile {self.profile}"] if self.profile else []
        return ", ".join(parts + [f"endpoint {url}" for url in self.endpoints])

    def command(self, words: str, *arguments: object, **options: object) -> str:
        """A throttlectl command that can be pasted anywhere and still reach this account."""
        return self._command_line(f"throttlectl {words}", arguments, options, self.account)

    def aws_cli_command(self, words: str, **options: object) -> str:
        return self._command_line(f"aws {words}", (), options, account=None)

    def _command_line(
        self, head: str, arguments: tuple[object, ...], options: dict[str, Any], account: str | None
    ) -> str:
        endpoint = self.target.endpoint_url or os.environ.get("AWS_ENDPOINT_URL")
        scope = {
            "profile": self.profile,
            "region": self.region,
            "account": account,
            "endpoint_url": endpoint or None,
        }
        return command_line(head, arguments, options | scope)

    def _open_session(self) -> None:
        self._session = Session(profile=self.target.profile)
        self._session.register_component("data_loader", shared_loader())
        self.profile: str | None = self._session.profile
        region = region_in_force(self._session, self.target.region)
        _read_profile(self._session)
        if not region:
            raise UsageError("No region is set. Add --region, or set AWS_REGION.")
        self.region: str = region
        # Or botocore would sign in at another region's STS, perhaps in another partition.
        self._session.set_config_variable("region", region)
        self.ca_bundle = connections.prepare(self._session)
        self.sign_in.serve(self._session)

    def _create_client(self, service: str) -> BaseClient:
        self.sign_in.ensure()
        try:
            client = self._session.create_client(
                service, self.region, endpoint_url=self.target.endpoint_url, config=_CONFIG
            )
        except (BotoCoreError, ValueError) as error:
            message = f"{str(error).rstrip('.')}."
            if re.search("region|endpoint", message, re.IGNORECASE):
                message += " A region looks like us-east-1, and an endpoint like https://HOST."
            raise UsageError(message) from None
        url = client.meta.endpoint_url
        if self.target.endpoint_url or not re.search(r"\.(amazonaws\.[a-z.]+|api\.aws)$", url):
            self._custom_endpoints[without_login(url)] = None
        self._manage_calls(client)
        return client

    def _manage_calls(self, client: BaseClient) -> None:
        """Route this client's calls, its paginators' too, through `call`.

        Only this one client changes. Those that botocore makes to sign in stay as they are.
        """
        service = client.meta.service_model.service_name
        endpoint = without_login(client.meta.endpoint_url)

        def managed(method: str, name: str, /, **parameters: Any) -> Any:
            send = partial(getattr(type(client), method), client, **parameters)
            return call(send, OPERATIONS[service, name], self.pacer, endpoint, self.sign_in)

        for method, name in client.meta.method_to_api_mapping.items():
            setattr(client, method, partial(managed, method, name))

    def _ask_sts(self) -> Identity:
        client = cast("STSClient", self.client("sts"))
        asked_at = time.time()
        reply = client.get_caller_identity()
        behind = 0.0
        if date := parsedate_tz(reply["ResponseMetadata"]["HTTPHeaders"].get("date", "")):
            least, most = mktime_tz(date) - time.time(), mktime_tz(date) + 1 - asked_at
            behind = min(max(0, least), most)
        return Identity(reply["Account"], reply["Arn"], behind)
