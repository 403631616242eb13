"""A playbook's sample output is what the commands just before it print, figures and ids apart."""

import re
import time
from datetime import UTC, datetime

import pytest

from tests.findings.scenes import earlier
from tests.test_playbooks import PAGES, incident_of
from throttlectl.sandbox.incident import populate

_STEP = r"<!-- rehearse: (.*?) -->|^ *```sh\n(.*?)^ *```\n(?:\n *```text\n(.*?)^ *```)?"


def shape(text):
    masked = re.sub(r"\S*[\d@█]\S*", "#", text)
    return re.sub(r"#( #)+", "#", " ".join(masked.split()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_samples_are_current(page, warm_cli, sandbox):
    cli, diagnosis = warm_cli, page.read_text().partition("## Mitigation")[0]
    with earlier(time.time() - datetime(2026, 6, 11, 12, 20, tzinfo=UTC).timestamp()):
        populate(sandbox, incident_of(page))
        for scene, block, sample in re.findall(_STEP, diagnosis, re.DOTALL | re.MULTILINE):
            if scene:
                cli.paste(scene, "--yes")
            if not sample:
                continue
            lines = [line.partition(" # ")[0] for line in block.splitlines()]
            printed = "".join(cli.paste(line, exits=None).out for line in lines)
            for change in cli("history -o json").json:
                printed = printed.replace(change["id"], "0")
            missing = [line for line in sample.splitlines() if shape(line) not in shape(printed)]
            assert missing == [], printed
