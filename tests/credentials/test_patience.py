"""How long a call keeps trying, on a clock that the test moves."""

from types import SimpleNamespace

import pytest
from botocore import exceptions

from throttlectl.aws import calls
from throttlectl.aws.errors import AwsError
from throttlectl.aws.operations import Operation

THROTTLE = exceptions.ClientError({"Error": {"Code": "TooManyRequestsException"}}, "Read")
NO_CONNECTION = exceptions.ConnectTimeoutError(endpoint_url="")
NO_REPLY = exceptions.ReadTimeoutError(endpoint_url="")
HUNG_UP = exceptions.ConnectionClosedError(endpoint_url="")
REFUSED = exceptions.EndpointConnectionError(endpoint_url="")


@pytest.fixture
def give_up(aws, monkeypatch):
    """Returns the seconds and the attempts spent on a call that always fails."""
    now, attempts = [0.0], []

    def sleep(seconds):
        now[0] += seconds

    monkeypatch.setattr(calls, "time", SimpleNamespace(monotonic=lambda: now[0], sleep=sleep))
    monkeypatch.setattr(calls, "backoff", lambda n: min(2.5, 0.1 * 2**n) / 2)

    def run(error, takes, writes=False):
        def send():
            attempts.append(error)
            sleep(takes)
            raise error

        operation = Operation("lambda", "Read", (), (), writes, (), True, ())
        with calls.answer_within(15), pytest.raises(AwsError):
            calls.call(send, operation, aws.pacer, "endpoint", aws.sign_in)
        return now[0], len(attempts)

    return run


@pytest.mark.parametrize(
    ("error", "takes"), [(THROTTLE, 0), (NO_CONNECTION, 3), (NO_REPLY, 8), (HUNG_UP, 0)]
)
def test_a_read_uses_its_whole_deadline(give_up, error, takes):
    seconds, _ = give_up(error, takes)
    assert 13 <= seconds <= 15 + takes


def test_a_refused_connection_is_not_waited_for(give_up):
    assert give_up(REFUSED, 0)[1] == 3


def test_a_write_is_sent_no_more_often_for_having_a_deadline(give_up):
    assert give_up(HUNG_UP, 0, writes=True)[1] == 3
