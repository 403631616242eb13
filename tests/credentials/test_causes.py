"""What is wrong with the user's machine or network is named, and is never called our bug."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from throttlectl.aws import credential_process
from throttlectl.sandbox.listener import Listener
from throttlectl.sandbox.tls import issue


@pytest.fixture
def refusal(user, reserved):
    """Runs a kill that must fail and change nothing, and returns what it said."""

    def run(options="", **env):
        said = user(f"kill worker --yes {options}", exits=1, env=env).err
        assert reserved() == 20
        return said

    return run


@pytest.mark.parametrize("profile", ["broken", "on-broken"])
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("/no/such/helper --token hunter2", "cannot run /no/such/helper: No such file"),
        ("/dev/null", "cannot run /dev/null: Permission denied"),
        ("sh -c 'echo vault is locked >&2; exit 3'", "exited with 3: vault is locked"),
        ("false", "exited with 1 and gave no reason"),
        ("true", "other than one JSON object"),
        ("echo Welcome hunter2", "other than one JSON object"),
        ("echo []", "other than one JSON object"),
        ("""echo '{"Version": 2}'""", "Unsupported version"),
        ("""echo '{"Version": 1, "SecretAccessKey": "hunter2"}'""", "AccessKeyId"),
        ("echo 'unclosed", "No closing quotation"),
        ("", "is empty"),
    ],
)
def test_a_broken_credential_process(user, refusal, profile, command, cause):
    user.add_profile("broken", credential_process=command)
    user.add_profile(
        "on-broken", role_arn="arn:aws:iam::123456789012:role/r", source_profile="broken"
    )
    said = refusal(f"--profile {profile}")
    assert "credential_process of profile broken" in said
    assert cause in said
    assert "hunter2" not in said


def test_a_credential_process_cannot_hang_cron(user, refusal, monkeypatch):
    monkeypatch.setattr(credential_process, "_UNATTENDED_SECONDS", 0.1)
    user.add_profile("stuck", credential_process="sleep 500")
    assert "did not finish in 0.1 s" in refusal("--profile stuck")


def test_a_key_with_a_line_break_is_not_sent_or_shown(refusal):
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    said = refusal(**keys, AWS_SESSION_TOKEN="hunter2\r")
    assert ("line break" in said, "hunter2" in said) == (True, False)


def test_a_missing_web_identity_token(user, refusal):
    (user.home / ".aws/web-identity-token").unlink()
    assert "web-identity-token, which cannot be read" in refusal("--profile web")


@pytest.fixture
def https(sandbox, tmp_path):
    """The sandbox's account behind TLS: the endpoint, and the bundle that trusts it."""
    context, bundle = issue(tmp_path)
    listener = Listener(sandbox._answer, sandbox.faults, context)
    yield listener.endpoint, str(bundle)
    listener.stop()


@pytest.fixture(params=[403, 407])
def proxy(request):
    """One that refuses everything: its status, and the variables that lead to it."""

    class Refuser(BaseHTTPRequestHandler):
        def refuse(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(request.param)

        do_CONNECT = do_GET = do_POST = do_PUT = refuse

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        yield request.param, {"http_proxy": url, "https_proxy": url, "no_proxy": "", "NO_PROXY": ""}
        server.shutdown()


@pytest.mark.parametrize("profile", ["keys", "sso"])
def test_a_proxy_that_refuses_the_tunnel(refusal, https, proxy, profile):
    status, variables = proxy
    said = refusal(f"--profile {profile}", AWS_ENDPOINT_URL=https[0], **variables)
    assert "The proxy" in said
    assert f"HTTP {status}" in said
    assert "hunter2" not in said


def test_a_proxys_own_reply_is_not_taken_for_an_iam_denial(refusal, proxy):
    status, variables = proxy
    said = refusal("--profile keys", **variables)
    assert "A proxy or a firewall refused" in said
    assert f"HTTP {status}" in said


@pytest.mark.parametrize("profile", ["keys", "role", "sso"])
def test_an_untrusted_certificate(user, refusal, https, profile):
    endpoint, bundle = https
    said = refusal(f"--profile {profile}", AWS_ENDPOINT_URL=endpoint)
    assert f"The certificate of {endpoint} is not trusted" in said
    assert "AWS_CA_BUNDLE" in said
    user(
        f"kill worker -y --profile {profile}",
        env={"AWS_ENDPOINT_URL": endpoint, "AWS_CA_BUNDLE": bundle},
    )


@pytest.mark.parametrize("content", [None, "no certificate here"])
def test_a_ca_bundle_that_cannot_be_loaded(refusal, https, tmp_path, content):
    bundle = tmp_path / "company.pem"
    if content:
        bundle.write_text(content)
    said = refusal("--profile keys", AWS_ENDPOINT_URL=https[0], AWS_CA_BUNDLE=str(bundle))
    assert "The CA bundle cannot be loaded" in said


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_to_a_full_disk(user):
    with open("/dev/full", "w") as full:
        with user.start("concurrency show worker --profile keys", stdout=full) as process:
            said = process.stderr.read()
        assert (process.returncode, "The disk is full" in said, "bug" in said) == (1, True, False)
        with user.start("concurrency show worker --profile keys", stdout=full, stderr=full) as both:
            assert both.wait() == 1
