#!/bin/sh
# We extend botocore's loader, connections and credential providers, and allow a range of its
# releases. This runs the write path's tests at both ends of that range.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
oldest=$(sed -n 's/^ *"botocore>=\([0-9.]*\)",$/\1/p' pyproject.toml)

check() {
    "$scratch/bin/pip" install --quiet "$@"
    "$scratch/bin/python" -c 'import botocore; print("With botocore", botocore.__version__)'
    "$scratch/bin/pytest" -q -n auto tests/credentials tests/changes tests/functions
}

"${PYTHON:-python3}" -m venv "$scratch"
# The login extra is here, and not among the dev tools, so that both cases get tested.
check --editable '.[sandbox,dev,login]' "botocore==$oldest" "boto3==$oldest"
check --upgrade 'botocore[crt]' boto3
