"""Why signing in failed, and what to do next."""

from urllib.parse import urlsplit

from botocore import exceptions

from throttlectl.aws.errors import AwsError, BadCredentials, credentials_error, unreachable
from throttlectl.common.text import command_line, without_login

_SSO_ERRORS = (exceptions.SSOError, exceptions.TokenRetrievalError)


def is_wrong_mfa_code(error: exceptions.ClientError) -> bool:
    return "invalid MFA one time pass code" in str(error)


def explain(error: Exception, profile: str | None) -> AwsError:
    who = f"Profile {profile or 'default'}"
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        url = urlsplit(without_login(str(error.kwargs.get("endpoint_url", ""))))
        endpoint = f"{url.scheme}://{url.netloc}" if url.netloc else "AWS"
        return unreachable(error, endpoint, "signing in")
    if isinstance(error, _SSO_ERRORS):
        return BadCredentials(
            f"{who} has no SSO session, or it has expired or cannot be refreshed. Sign in:",
            command_line("aws sso login", (), {"profile": profile}),
        )
    if isinstance(error, exceptions.MissingDependencyException):
        return BadCredentials(
            f"{who} uses `aws login`, which needs throttlectl's `login` extra. "
            "This adds it to the Python that runs throttlectl:",
            "pip install 'botocore[crt]'",
        )
    if isinstance(error, exceptions.LoginError):
        return BadCredentials(
            f"{who} could not sign in: {str(error).rstrip('.')}.",
            command_line("aws login", (), {"profile": profile}),
        )
    if isinstance(error, exceptions.ClientError):
        refusal = _refusal(error, who)
        refusal.code = error.response.get("Error", {}).get("Code", "")
        return refusal
    if isinstance(error, OSError) and error.filename:
        return BadCredentials(
            f"Signing in needs {error.filename}, which cannot be read: {error.strerror}. "
            "Check the profile and the AWS_* variables that name it."
        )
    if isinstance(error, KeyError):
        return BadCredentials(
            f"The source of the AWS credentials gave no {error}. Check it, or choose a --profile."
        )
    return credentials_error(error)


def _refusal(error: exceptions.ClientError, who: str) -> BadCredentials:
    if is_wrong_mfa_code(error):
        return BadCredentials(
            "AWS refused the MFA code. Each works once: wait for the next, and run the command "
            "again. If that fails too, check the profile's mfa_serial."
        )
    details = error.response.get("Error", {})
    code = details.get("Code", "")
    said = " ".join(str(details.get("Message") or code).split())
    if "Signature" in code:
        said = said.split(".")[0]  # The rest quotes the signed request, session token included.
    return BadCredentials(
        f"{who} could not sign in. AWS answered {error.operation_name} with: "
        f"{said.rstrip('.')[:500]}. Check the profile, and that you may use its role."
    )
