#!/bin/sh
# `make demo` runs this inside `throttlectl sandbox`.
set -eu

# It kills without asking, so it must never meet a real account.
if [ -z "${THROTTLECTL_SANDBOX:-}" ]; then
    echo "This runs only in the sandbox: throttlectl sandbox -- sh scripts/demo.sh" >&2
    exit 2
fi

step() {
    printf '\n# %s\n' "$1"
    shift
    printf '$ throttlectl %s\n' "$*"
    throttlectl "$@"
    if [ -t 1 ]; then sleep "${DEMO_PAUSE:-3}"; fi
}

step "A simulated account: order-worker has taken the pool, and the others are throttled." \
    tail --once
step "Stop it. Its triggers are paused first, so no message is lost." \
    kill order-worker --yes --reason runaway
step "The pool is free and its victims recover. reports is still at its own cap." \
    tail --once
step "Put everything back exactly. Nothing was fixed, so the incident returns." \
    restore order-worker --yes

if [ -t 0 ] && [ -t 1 ]; then
    echo
    exec python -c 'from throttlectl.cli.commands.sandbox import enter_shell; enter_shell()'
fi
