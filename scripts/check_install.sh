#!/bin/sh
# Install outside the checkout, from a wheel and from a git URL. Then kill and restore over TLS:
# with plain keys, under an SSO profile, and under a role with MFA.
set -eu
repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

# Runs a command in a terminal, types one MFA code when asked, and exits as the command did.
cat >with_mfa_code.py <<'END'
import sys

import pexpect

said, code = pexpect.run(
    sys.argv[1], events={"Enter MFA code for .*: ": "123456\n"}, withexitstatus=True, timeout=120
)
print(said.decode())
sys.exit(code != 0 or said.count(b"Enter MFA code") != 1)
END

cat >rehearsal.sh <<'END'
set -eux
case $AWS_ENDPOINT_URL in https://*) ;; *) exit 1 ;; esac
unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY

expect_reserved() {
    throttlectl concurrency show order-worker --profile keys -o json | grep -q "\"reserved\": $1"
}

for profile in keys sso mfa; do
    kill="throttlectl kill order-worker --yes --profile $profile"
    if [ $profile = mfa ]; then python with_mfa_code.py "$kill"; else $kill; fi
    expect_reserved 0
    # The kill's MFA code still holds.
    throttlectl restore order-worker --yes --profile $profile
    expect_reserved null
done
throttlectl history --profile keys -o json >history.json
grep -q assumed-role/AWSReservedSSO_OnCall history.json
grep -q assumed-role/oncall-mfa history.json
END

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$repo"
for source in "$(echo wheels/*.whl)[sandbox]" "throttlectl[sandbox] @ git+file://localhost$repo"; do
    env/bin/pip install --quiet "$source" pexpect
    env/bin/throttlectl sandbox --tls --profiles -- sh rehearsal.sh >log 2>&1 || { cat log; exit 1; }
    env/bin/pip uninstall --quiet --yes throttlectl
    echo "Killed and restored over TLS, with keys, SSO and MFA, with $source"
done
