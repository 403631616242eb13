"""Every playbook's commands run, in order, on the sample incident, under `iam-policy` alone.

In a page, each line of a ```sh block is one throttlectl command, expected to exit 0 unless it
ends in "# exit N". CHANGE_ID stands for the newest open change. A line such as
<!-- rehearse: throttlectl kill order-worker --> sets the scene at that point. A page that
mentions `throttlectl sandbox --incident NAME` is run on that incident.
"""

import itertools
import re
from pathlib import Path

import pytest

from throttlectl.sandbox.incident import populate

FOLDER = Path(__file__).parent.parent / "playbooks"
PAGES = sorted(page for page in FOLDER.glob("*.md") if page.name != "README.md")
HEADINGS = [
    "Meaning",
    "Impact",
    "Diagnosis",
    "Mitigation",
    "Confirm recovery",
    "Roll back",
    "Escalate",
    "Related",
]
FIRST_SCREEN_LINES = 24

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def incident_of(page):
    named = re.search(r"`throttlectl sandbox --incident (\w+)`", page.read_text())
    return named[1] if named else "runaway"


def commands(page):
    pattern = r"^ *```sh\n(.*?)^ *```|<!-- rehearse: (.*?) -->"
    for block, scene in re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE):
        for line in (block or scene).replace("\\\n", " ").splitlines():
            line, _, comment = line.strip().partition(" # ")
            expected = re.match(r"exit (\d)", comment)
            yield line.strip(), int(expected[1]) if expected else 0


@each_page
def test_commands_work_with_least_privilege(page, cli, sandbox):
    populate(sandbox, incident_of(page))
    sandbox.faults.policy = cli("iam-policy").json
    for line, exits in commands(page):
        assert line.startswith("throttlectl ")
        if "CHANGE_ID" in line:
            line = line.replace("CHANGE_ID", cli("history --open -o json").json[0]["id"])
        line, _, file = line.partition(" > ")
        result = cli.paste(line, exits=exits, answers=itertools.repeat("y"))
        if file:
            Path(file).write_text(result.out)
    assert [call for call in sandbox.calls if "AccessDenied" in (call.error or "")] == []


@each_page
def test_structure(page):
    text = page.read_text()
    assert re.findall(r"^## (.*)", text, re.MULTILINE) == HEADINGS
    first_screen = "\n".join(text.splitlines()[:FIRST_SCREEN_LINES])
    assert "```sh\nthrottlectl status" in first_screen


@each_page
def test_is_in_the_index(page):
    assert f"({page.name})" in (FOLDER / "README.md").read_text()
