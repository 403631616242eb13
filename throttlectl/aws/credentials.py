"""The credentials that a command signs with, and when they are renewed.

botocore would renew them in the middle of a call, where a question about an MFA code counts
against the call's deadline, and it never asks for a second code. So clients sign with a copy that
does no work, and `call` has it renewed between attempts.
"""

import os
import threading
import time

from botocore.credentials import (
    CredentialResolver,
    Credentials,
    ReadOnlyCredentials,
    RefreshableCredentials,
    create_credential_resolver,
)
from botocore.exceptions import NoCredentialsError
from botocore.session import Session

from throttlectl.aws.errors import AwsError, BadCredentials, Unreachable
from throttlectl.aws.terminal import Terminal

_RENEW_AHEAD_SECONDS = 120
_SECONDS_BETWEEN_TRIES = 15.0
_REGION_IS_OFF = ("InvalidClientTokenId", "RegionDisabledException")
_SIGN_IN_SETTINGS = {
    "credential_process",
    "login_session",
    "role_arn",
    "sso_account_id",
    "sso_role_name",
    "web_identity_token_file",
}


class SignIn:
    """A command has one of these, so that all its threads and regions share one MFA code."""

    def __init__(self, terminal: Terminal | None = None) -> None:
        self._terminal = terminal
        self._lock = threading.RLock()
        self._rejected_keys: set[str] = set()
        self.reset()

    def reset(self) -> None:
        """Forget the credentials, and the settings that led to them."""
        with self._lock:
            self._session: Session | None = None
            self._source: Credentials | None = None
            self._copy = _SigningCopy()
            self._failure: AwsError | None = None
            self._next_try = 0.0

    def serve(self, session: Session) -> None:
        """Have this session's clients sign with these credentials."""
        with self._lock:
            if not self._source and self._failure and self._failure.code in _REGION_IS_OFF:
                self._session = self._failure = None  # This session's region may do better.
            self._session = self._session or session
            session.register_component("credential_provider", self._copy)

    @property
    def access_key(self) -> str:
        return self._copy.access_key

    def ensure(self) -> None:
        """Sign in, or renew credentials that are about to expire."""
        if self._source and not self._expires_within(_RENEW_AHEAD_SECONDS):
            return
        with self._lock:
            may_have_healed = not self._source and isinstance(self._failure, Unreachable)
            is_due = may_have_healed or self._expires_within(_RENEW_AHEAD_SECONDS)
            is_first = not self._source and not self._failure
            if is_first or (is_due and time.monotonic() >= self._next_try):
                self._fetch()
            # A renewal that failed does no harm while the old credentials last.
            if (failure := self.failure) and (not self._source or self._expires_within(0)):
                raise failure

    def replace(self, expired_key: str) -> bool:
        """Renew a key that AWS calls expired. Returns whether there is another to try now."""
        with self._lock:
            is_renewable = isinstance(self._source, RefreshableCredentials)
            if is_renewable and self.access_key == expired_key:
                is_newly_rejected = expired_key not in self._rejected_keys
                self._rejected_keys.add(expired_key)
                if is_newly_rejected or time.monotonic() >= self._next_try:
                    self._fetch()
            return self.access_key != expired_key

    @property
    def failure(self) -> AwsError | None:
        """Why the last attempt to sign in failed, if it did. Each caller gets its own copy."""
        failure = self._failure
        return failure and type(failure)(failure.message, *failure.commands)

    def _expires_within(self, seconds: int) -> bool:
        source = self._source
        return isinstance(source, RefreshableCredentials) and source.refresh_needed(seconds)

    def _fetch(self) -> None:
        assert self._session is not None, "serve() comes first"
        try:
            source, frozen = self._load(self._session)
            _check_account(self._copy.account_id, frozen.account_id)
        except AwsError as failure:
            self._failure = failure
        else:
            self._copy.hold(frozen, source.method)
            self._source, self._failure = source, None
        self._next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES

    def _load(self, session: Session) -> tuple[Credentials, ReadOnlyCredentials]:
        try:
            settings = session.get_scoped_config().keys()
            if settings & _SIGN_IN_SETTINGS or "AWS_WEB_IDENTITY_TOKEN_FILE" in os.environ:
                # Plain keys need none of this, so they do not pay for importing it.
                from throttlectl.aws.providers import Providers

                return Providers(session, self._terminal, self._rejected_keys).sign_in(_resolve)
            return _resolve(create_credential_resolver(session))
        except AwsError:
            raise
        except Exception as error:
            # botocore reads the user's files and programs here, and lets any error of theirs out.
            from throttlectl.aws.sign_in_errors import explain

            raise explain(error, session.profile) from error


def _resolve(resolver: CredentialResolver) -> tuple[Credentials, ReadOnlyCredentials]:
    source = resolver.load_credentials()
    if source is None:
        raise NoCredentialsError
    frozen = source.get_frozen_credentials()
    for part in (frozen.access_key, frozen.secret_key, frozen.token or "no token"):
        if not (isinstance(part, str) and part and part.isascii() and part.isprintable()):
            raise BadCredentials(
                f"The AWS credentials (from {source.method}) have a part that is empty, or holds "
                "a line break or another character that no key has. Set them again."
            )
    return source, frozen


def _check_account(before: str | None, after: str | None) -> None:
    if before and after and before != after:
        raise BadCredentials(
            f"The renewed credentials are for account {after}, not {before}, so they were not "
            "used. Choose the right --profile, and run this again."
        )


class _SigningCopy(Credentials):
    """What clients sign with. It also stands in for their session's credential provider."""

    def __init__(self) -> None:
        self.hold(ReadOnlyCredentials("", "", None, None), "none")

    def hold(self, frozen: ReadOnlyCredentials, method: str) -> None:
        # One assignment, so that no thread signs with the old key and the new secret.
        self._frozen = frozen
        self.access_key, self.secret_key = frozen.access_key or "", frozen.secret_key or ""
        self.token, self.account_id, self.method = frozen.token, frozen.account_id, method

    def get_frozen_credentials(self) -> ReadOnlyCredentials:
        return self._frozen

    def load_credentials(self) -> Credentials:
        return self
