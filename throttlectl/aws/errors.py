"""botocore's errors, reworded: what was tried, what AWS said, and what to do next."""

import re
from collections.abc import Mapping
from typing import Any

from botocore import exceptions

from throttlectl.aws.operations import Operation
from throttlectl.errors import Failure, NotFound

_THROTTLED = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "Throttling",
    "ThrottledException",
    "ThrottlingException",
    "TooManyRequestsException",
}
_BAD_CREDENTIALS = {
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_NEVER_SENT = (exceptions.ConnectionError,)
_SILENCE = (
    exceptions.ConnectTimeoutError,
    exceptions.ConnectionClosedError,
    exceptions.ReadTimeoutError,
)
SIGN_IN = "Sign in (for SSO: aws sso login), or choose a profile with --profile."


class AwsError(Failure):
    """AWS said no, or did not say."""

    code = ""
    said = ""
    """AWS's own message."""
    response: Mapping[str, Any] = {}
    maybe_applied = False
    """A write may have landed in spite of this error."""


class Denied(AwsError):
    pass


class Missing(AwsError, NotFound):
    pass


class Throttled(AwsError):
    pass


class BadCredentials(AwsError):
    pass


class ServerError(AwsError):
    pass


class Unreachable(AwsError):
    """No answer came."""

    silent = False
    """Nothing refused the call either, so waiting longer may help."""


def translate(error: Exception, operation: Operation, endpoint: str) -> AwsError:
    if isinstance(error, exceptions.ClientError):
        return _from_reply(error.response, operation)
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        never_sent = isinstance(error, _NEVER_SENT) and not isinstance(error, exceptions.SSLError)
        what = "Could not reach" if never_sent else "No answer from"
        cause = f": {error}" if isinstance(error, exceptions.SSLError) else ""
        failure = Unreachable(
            f"{what} {endpoint} for {operation.name}{cause}. "
            "Check the network, the region and any --endpoint-url, then try again."
        )
        failure.maybe_applied = not never_sent
        failure.silent = isinstance(error, _SILENCE)
        return failure
    if isinstance(error, exceptions.ParamValidationError):
        return AwsError(f"{operation.name} cannot be sent: {' '.join(str(error).split())}")
    if isinstance(error, exceptions.BotoCoreError):
        return credentials_error(error)
    unreadable = ServerError(f"{endpoint} did not answer {operation.name} as AWS would.")
    unreadable.maybe_applied = True
    return unreadable


def credentials_error(error: Exception) -> BadCredentials:
    return BadCredentials(f"No usable AWS credentials: {str(error).rstrip('.')}. {SIGN_IN}")


def _from_reply(response: Mapping[str, Any], operation: Operation) -> AwsError:
    details = response.get("Error", {})
    code = details.get("Code") or ""
    said = " ".join(str(details.get("Message") or code).split()).rstrip(".")[:500]
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
    failure: AwsError
    if code in _BAD_CREDENTIALS:
        # A signature error quotes the signed request, session token included.
        cause = said.split(".")[0]
        is_clock = said.startswith(("Signature expired", "Signature not yet current"))
        advice = "Set this machine's clock." if is_clock else SIGN_IN
        failure = BadCredentials(f"AWS rejected the credentials: {cause}. {advice}")
    elif code in _THROTTLED or status == 429:
        failure = Throttled(f"AWS kept throttling {operation.name}. Wait a moment and try again.")
    elif code.startswith("AccessDenied") or status == 403:
        failure = _denial(operation, said)
    elif status == 501 or (status in (404, 405) and code.isdigit()):
        # AWS names every error. A bare status comes from a proxy or an emulator.
        failure = AwsError(
            f"The endpoint does not offer {operation.name} (HTTP {status}). "
            "Check any --endpoint-url; `throttlectl sandbox` has every call."
        )
    elif status >= 500:
        failure = ServerError(f"AWS failed on {operation.name} (HTTP {status}). Try again.")
        failure.maybe_applied = True
    elif "NotFound" in code:
        failure = Missing(f"{said}.")
    else:
        failure = AwsError(f"AWS refused {operation.name}: {said}.")
    failure.code, failure.said, failure.response = code, said, response
    return failure


def _denial(operation: Operation, said: str) -> Denied:
    """AWS's own message names what is missing, which may be another action or another policy."""
    needs = list(operation.actions) or [operation.name]
    if named := re.search(r"not authorized to perform: ([\w-]+:\w+)", said):
        needs += [] if named[1] in needs else [named[1]]
    message = f"Access denied: this needs {' and '.join(needs)}"
    blocker = re.search(r"(?:explicit deny in an?|because no) ([\w -]+? (?:policy|boundary))", said)
    if blocker and "because no identity-based" not in blocker[0]:
        return Denied(f"{message}, and your {blocker[1]} forbids it. Use another role.")
    return Denied(f"{message} (`throttlectl iam-policy` prints the policy).")
