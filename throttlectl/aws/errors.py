"""botocore's errors, reworded: what was tried, what AWS said, and what to do next."""

import re
from collections.abc import Mapping
from typing import Any

from botocore import exceptions

from throttlectl.aws.operations import Operation
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.text import without_login

_THROTTLED = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "Throttling",
    "ThrottledException",
    "ThrottlingException",
    "TooManyRequestsException",
}
EXPIRED = {"ExpiredToken", "ExpiredTokenException"}
_BAD_CREDENTIALS = EXPIRED | {
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_SILENCE = (
    exceptions.ConnectTimeoutError,
    exceptions.ConnectionClosedError,
    exceptions.ReadTimeoutError,
)
_CHECK_PROXY = "Check HTTPS_PROXY and NO_PROXY, and that the proxy lets you reach AWS."
SIGN_IN = "Sign in (for SSO: aws sso login), or choose a profile with --profile."


class AwsError(Failure):
    """AWS refused a call, or did not answer it."""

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
    """The call timed out or was cut off, rather than refused, so waiting longer may help."""


def translate(error: Exception, operation: Operation, endpoint: str) -> AwsError:
    if isinstance(error, exceptions.ClientError):
        return _from_reply(error.response, operation)
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return unreachable(error, endpoint, operation.name)
    if isinstance(error, exceptions.ParamValidationError):
        return AwsError(f"{operation.name} cannot be sent: {' '.join(str(error).split())}")
    if isinstance(error, exceptions.BotoCoreError):
        return credentials_error(error)
    unreadable = ServerError(
        f"{endpoint} did not answer {operation.name} as AWS would. "
        "Check any proxy and any --endpoint-url."
    )
    unreadable.maybe_applied = True
    return unreadable


def unreachable(error: exceptions.BotoCoreError, endpoint: str, purpose: str) -> Unreachable:
    """Explain a failure of the network, a proxy or TLS."""
    cause = str(error.kwargs.get("error", ""))
    if isinstance(error, exceptions.ProxyConnectionError):
        proxy = without_login(str(error.kwargs.get("proxy_url")))
        if refusal := re.search(r"Tunnel connection failed: (\d+[\w ]*)", cause):
            what = f"refused to connect to {endpoint} (HTTP {refusal[1].strip()})"
        elif "CERTIFICATE_VERIFY_FAILED" in cause:
            what = "has a certificate that is not trusted"
        else:
            what = "could not be reached"
        return Unreachable(f"The proxy {proxy} {what}. {_CHECK_PROXY}")
    is_tls = isinstance(error, exceptions.SSLError)
    if is_tls and (why := re.search(r"certificate verify failed: (.+?)\.?(?: \(_ssl|$)", cause)):
        return Unreachable(
            f"The certificate of {endpoint} is not trusted: {why[1]}. If your network inspects "
            "TLS, set AWS_CA_BUNDLE to a file that holds its CA certificate."
        )
    if is_tls and re.search(r"\[X509|\[Errno (2|13|20|21)\]", cause):
        return Unreachable(
            f"The CA bundle cannot be loaded: {cause}. AWS_CA_BUNDLE, REQUESTS_CA_BUNDLE or the "
            "profile's ca_bundle must name a file of PEM certificates."
        )
    never_sent = isinstance(error, exceptions.ConnectionError) and not is_tls
    what = "Could not reach" if never_sent else "No answer from"
    detail = f": {error}" if is_tls else ""
    failure = Unreachable(
        f"{what} {endpoint} for {purpose}{detail}. "
        "Check the network, the region and any --endpoint-url, then try again."
    )
    failure.maybe_applied = not never_sent
    failure.silent = isinstance(error, _SILENCE)
    return failure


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
    elif status == 407 or (status == 403 and _is_bare(response)):
        failure = Unreachable(
            f"A proxy or a firewall refused {operation.name} (HTTP {status}). {_CHECK_PROXY}"
        )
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


def _is_bare(response: Mapping[str, Any]) -> bool:
    """AWS gives its errors a name and a request id. A reply with neither is someone else's."""
    code = response.get("Error", {}).get("Code") or ""
    has_name = bool(code) and not code.isdigit()
    return not has_name and not response.get("ResponseMetadata", {}).get("RequestId")


def _denial(operation: Operation, said: str) -> Denied:
    """AWS's own message names what is missing, which may be another action or another policy."""
    needs = list(operation.actions) or [operation.name]
    named = re.search(r"not authorized to perform: ([\w-]+:\w+)", said)
    if named and named[1] not in needs:
        needs.append(named[1])
    message = f"Access denied: this needs {' and '.join(needs)}"
    blocker = re.search(r"(?:explicit deny in an?|because no) ([\w -]+? (?:policy|boundary))", said)
    if blocker and "because no identity-based" not in blocker[0]:
        return Denied(f"{message}, and your {blocker[1]} forbids it. Use another role.")
    return Denied(f"{message} (`throttlectl iam-policy` prints the policy).")
