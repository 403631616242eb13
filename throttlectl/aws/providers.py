"""botocore's chain of credential providers, given the AWS CLI's caches and our MFA question."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

from botocore.config import Config
from botocore.credentials import (
    AssumeRoleProvider,
    CanonicalNameCredentialSourcer,
    CredentialResolver,
    EnvProvider,
    ProcessProvider,
    ProfileProviderBuilder,
    create_credential_resolver,
)
from botocore.exceptions import ClientError
from botocore.session import Session
from botocore.utils import get_login_token_cache_directory

from throttlectl.aws.connections import CONNECT_SECONDS
from throttlectl.aws.credential_cache import FileCache, RoleCache
from throttlectl.aws.credential_process import CheckedProcessProvider
from throttlectl.aws.errors import EXPIRED, BadCredentials
from throttlectl.aws.sign_in_errors import is_wrong_mfa_code
from throttlectl.aws.terminal import Terminal
from throttlectl.common.text import command_line

R = TypeVar("R")

_MFA_TRIES = 3
# botocore's defaults would wait five minutes for a sign-in service that does not answer.
_CONFIG = Config(
    connect_timeout=CONNECT_SECONDS,
    read_timeout=8,
    retries={"mode": "standard", "total_max_attempts": 3},
)


class Providers:
    """One attempt to sign in with a profile that names a role, SSO or a program."""

    def __init__(
        self, session: Session, terminal: Terminal | None, rejected_keys: set[str]
    ) -> None:
        self._session = session
        self._terminal = terminal
        self._roles: Any = RoleCache(rejected_keys)
        self._profile: str = session.get_config_variable("profile") or "default"
        self._mfa_tries = 0
        self._mfa_hint = ""
        session.set_default_client_config(_CONFIG)

    def sign_in(self, resolve: Callable[[CredentialResolver], R]) -> R:
        # A credential_process may ask its own questions, so progress stays off throughout.
        with self._terminal.reserved() if self._terminal else nullcontext():
            while True:
                try:
                    return resolve(self._resolver())
                except ClientError as error:
                    # A cached role that this machine's clock calls valid may have expired by AWS's
                    # clock. If so, sign in again without the cached roles.
                    has_expired = error.response.get("Error", {}).get("Code") in EXPIRED
                    if has_expired and self._roles.reject_offered():
                        continue
                    self._mfa_tries += 1
                    if not is_wrong_mfa_code(error) or self._mfa_tries >= _MFA_TRIES:
                        raise
                    self._mfa_hint = "AWS refused that code. Each works once: wait for the next.\n"

    def _resolver(self) -> CredentialResolver:
        """The usual chain in the usual order, with our providers in the place of botocore's."""
        session = self._session
        usual = create_credential_resolver(session)
        builder = _ProfileProviders(session, self._roles)
        sources = [
            EnvProvider(),
            usual.get_provider("container-role"),
            usual.get_provider("iam-role"),
        ]
        assume_role = AssumeRoleProvider(
            load_config=lambda: session.full_config,
            client_creator=session.create_client,
            cache=self._roles,
            profile_name=self._profile,
            prompter=self._ask_for_code,
            credential_sourcer=CanonicalNameCredentialSourcer(sources),
            profile_provider_builder=builder,
        )
        is_profile_given = session.instance_variables().get("profile") is not None
        ours = {
            provider.METHOD: provider
            for provider in [assume_role, *builder.providers(self._profile, is_profile_given)]
        }
        return CredentialResolver([ours.get(each.METHOD, each) for each in usual.providers])

    def _ask_for_code(self, prompt: str = "", stream: object = None) -> str:
        for _ in range(_MFA_TRIES):
            typed = self._terminal.ask(self._mfa_hint + prompt) if self._terminal else None
            if typed is None:
                raise BadCredentials(
                    f"Profile {self._profile} needs an MFA code, which cannot be asked for here. "
                    "Give one to this command in a terminal on this machine, then try again:",
                    command_line("aws sts get-caller-identity", (), {"profile": self._profile}),
                )
            code = "".join(typed.split())  # Apps show it as 123 456.
            if re.fullmatch(r"[0-9]{6}", code):
                self._mfa_hint = ""
                return code
            self._mfa_hint = "An MFA code has 6 digits.\n"
        raise BadCredentials(
            f"Profile {self._profile} needs an MFA code of 6 digits. Run the command again."
        )


class _ProfileProviders(ProfileProviderBuilder):
    """Makes the providers of one profile, which may be the source of another's role."""

    def __init__(self, session: Session, roles: Any) -> None:
        # botocore takes any mapping as a cache, although its stubs ask for a dict.
        sso_tokens: Any = FileCache("~/.aws/sso/cache")
        login_tokens: Any = FileCache(get_login_token_cache_directory())
        super().__init__(
            session, cache=roles, sso_token_cache=sso_tokens, login_token_cache=login_tokens
        )
        self.session = session

    def providers(self, profile_name: str, disable_env_vars: bool = False) -> list[Any]:
        checked = CheckedProcessProvider(self.session, profile_name)
        usual = super().providers(profile_name, disable_env_vars)
        return [checked if isinstance(each, ProcessProvider) else each for each in usual]
