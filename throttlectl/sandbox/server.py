"""The sandbox: a stand-in for AWS that clients reach over HTTP or HTTPS on loopback."""

import os
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from throttlectl.sandbox import emulator, services, wire
from throttlectl.sandbox.builder import Builder
from throttlectl.sandbox.call import ACCOUNT, DEFAULT_REGION, AwsError, Call, Dropped
from throttlectl.sandbox.faults import Faults
from throttlectl.sandbox.listener import Listener
from throttlectl.sandbox.past import Past, is_read
from throttlectl.sandbox.region import Region, mend_for
from throttlectl.sandbox.services.functions import Lambda
from throttlectl.sandbox.services.metrics import Metrics
from throttlectl.sandbox.services.sign_in import check_session
from throttlectl.sandbox.tls import issue

_SETUP_KEY = "sandbox-setup"
_USER_KEY = "oncall"
_SECRET = "not-a-secret"


class Sandbox:
    """A context manager. Run one at a time in a process, because moto's state is global."""

    account = ACCOUNT
    endpoint: str

    def __init__(self, *, tls: bool = False) -> None:
        services.load()
        self.tls = tls
        self.ca_bundle: Path | None = None
        self.calls: list[Call] = []
        self.faults = Faults()
        self.build = Builder(self.region)
        self._lock = threading.RLock()
        self._regions: dict[str, Region] = {}
        self._clients: dict[tuple[str, str], Any] = {}
        self._skipped_seconds = 0.0
        self._past: Past | None = None

    def __enter__(self) -> Self:
        self.reset()
        self._context = None
        if self.tls:
            self._certificates = tempfile.TemporaryDirectory(prefix="throttlectl-sandbox-")
            self._context, self.ca_bundle = issue(Path(self._certificates.name))
        self._listeners: list[Listener] = []
        self.endpoint = self.add_endpoint()
        return self

    def __exit__(self, *exception: object) -> None:
        self.faults.clear()
        for listener in self._listeners:
            listener.stop()
        while self._clients:
            self._clients.popitem()[1].close()
        if self.tls:
            self._certificates.cleanup()

    def add_endpoint(self) -> str:
        """Another address for the same account, since on AWS no two services share a connection."""
        self._listeners.append(Listener(self._answer, self.faults, self._context))
        return self._listeners[-1].endpoint

    def reset(self) -> None:
        """Forget all state, faults and calls."""
        with self._lock:
            self.faults.clear()
            self.calls.clear()
            self._regions = {}
            self._skipped_seconds = 0.0
            self._past = None
            emulator.reset()

    def remember_writes(self) -> None:
        """Copy the state before each write from now on, for the `stale` fault to answer from."""
        self._past = Past()

    def client(self, service: str, region: str = DEFAULT_REGION) -> Any:
        """A boto3 client for set-up and assertions, which faults and the call log pass over."""
        with self._lock:
            if (service, region) not in self._clients:
                self._clients[service, region] = _setup_client(
                    service, region, self.endpoint, self.ca_bundle
                )
            return self._clients[service, region]

    def environment(self, home: Path, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """`base` (default: this process's environment), changed so that AWS means the sandbox."""
        base = os.environ if base is None else base
        kept = {name: value for name, value in base.items() if not name.startswith("AWS_")}
        if self.ca_bundle:
            kept["AWS_CA_BUNDLE"] = str(self.ca_bundle)
        no_proxy = ",".join(filter(None, ["127.0.0.1", base.get("no_proxy", base.get("NO_PROXY"))]))
        return kept | {
            "AWS_ACCESS_KEY_ID": _USER_KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "AWS_REGION": DEFAULT_REGION,
            "AWS_DEFAULT_REGION": DEFAULT_REGION,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": no_proxy,
            "no_proxy": no_proxy,
            "THROTTLECTL_STATE_DIR": str(home / "state"),
            "THROTTLECTL_SANDBOX": "1",
        }

    @contextmanager
    def region(self, name: str = DEFAULT_REGION) -> Iterator[Region]:
        """A region's state, under the lock. Do not use a client inside: it would wait forever."""
        with self._lock:
            if name not in self._regions:
                self._regions[name] = Region(name, self.now)
            yield self._regions[name]

    def count(self, operation: str) -> int:
        return sum(call.operation == operation for call in self.calls)

    @property
    def connections_accepted(self) -> int:
        """How many connections clients have opened since the start, set-up clients included."""
        return sum(listener.accepted for listener in self._listeners)

    def now(self) -> float:
        return time.time() + self._skipped_seconds

    def advance(self, seconds: float) -> None:
        """Move on the clock of mends and traffic. Clients, moto and rate limits keep real time."""
        self._skipped_seconds += seconds

    def set_account_limit(self, limit: int, region: str = DEFAULT_REGION) -> None:
        with self.region(region) as held:
            held.state(Lambda).limit = limit

    def set_trigger_transition(self, seconds: float, region: str = DEFAULT_REGION) -> None:
        """How long an updated trigger stays Enabling, Disabling or Updating."""
        with self.region(region) as held:
            held.state(Lambda).transition_seconds = seconds

    def set_zero_refused(self, refused: bool, region: str = DEFAULT_REGION) -> None:
        """Whether provisioned concurrency rules out a reservation of exactly 0 (default: yes)."""
        with self.region(region) as held:
            held.state(Lambda).refuses_zero_under_provisioned = refused

    @property
    def metrics_requested(self) -> int:
        """How many metrics GetMetricData has been asked for, which is what AWS bills."""
        with self._lock:
            return sum(region.state(Metrics).requested for region in self._regions.values())

    def _answer(self, request: wire.Request) -> wire.Reply:
        call = None
        try:
            call = wire.parse(request)
            if call.access_key == _SETUP_KEY:
                return self._run(call, request)
            return self._run_with_faults(call, request)
        except Dropped:
            raise
        except AwsError as error:
            return wire.failure(call.service if call else None, error)
        except Exception as bug:
            traceback.print_exc()
            failure = AwsError("InternalFailure", f"The sandbox failed: {bug!r}", 500)
            return wire.failure(call.service if call else None, failure)

    def _run_with_faults(self, call: Call, request: wire.Request) -> wire.Reply:
        faults, regions = self.faults, self._regions
        call.policy = faults.policy
        self.calls.append(call)
        if faults.before_call:
            faults.before_call(call)
        fault = faults.draw(call)
        one_way = faults.latency / 2
        if one_way:
            time.sleep(one_way)
        if fault and fault.kind == "hang" and not faults.wait(fault.seconds):
            raise Dropped
        if regions is not self._regions:
            raise Dropped  # A call from before a reset must not land after it.
        try:
            check_session(call, self.now())
            faults.refuse(call, fault)
            stale = self._run_in_the_past(call) if fault and fault.kind == "stale" else None
            reply = stale or self._run(call, request)
        except AwsError as error:
            call.error = error.code
            reply = wire.failure(call.service, error)
        if faults.after_call:
            faults.after_call(call)
        if fault and fault.kind == "lost_reply":
            raise Dropped
        if one_way:
            time.sleep(one_way)
        return reply

    def _run_in_the_past(self, call: Call) -> wire.Reply | None:
        if self._past is None:
            raise RuntimeError("the stale fault needs sandbox.remember_writes() first")
        with self.region(call.region) as region:
            answer = self._past.answer(call, region)
            return None if answer is None else wire.success(call, answer)

    def _run(self, call: Call, request: wire.Request) -> wire.Reply:
        handler = mend_for(call)
        if handler is None:
            emulator.load(request)  # Outside the lock, so that other calls need not wait.
        with self.region(call.region) as region:
            for observe in region.observers:
                observe(call)
            if self._past and not is_read(call):
                self._past.remember(call, region)
            return wire.success(call, handler(call, region)) if handler else emulator.send(request)


def _setup_client(service: Any, region: str, endpoint: str, ca_bundle: Path | None) -> Any:
    import boto3
    import botocore.session
    from botocore.config import Config

    # Blind to the user's AWS profile and configuration files.
    core = botocore.session.Session(
        {
            "profile": (None, None, None, None),
            "defaults_mode": (None, None, "legacy", None),  # "auto" would ask instance metadata.
            "config_file": (None, None, os.devnull, None),
            "credentials_file": (None, None, os.devnull, None),
        }
    )
    return boto3.Session(botocore_session=core).client(
        service,
        region_name=region,
        endpoint_url=endpoint,
        verify=str(ca_bundle) if ca_bundle else None,
        aws_access_key_id=_SETUP_KEY,
        aws_secret_access_key=_SECRET,
        config=Config(
            proxies={},
            retries={"total_max_attempts": 1},
            max_pool_connections=32,
        ),
    )
