import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from pydantic import Field

from throttlectl.common.config import Section, read_section
from throttlectl.common.errors import UsageError
from throttlectl.common.yaml_file import MOST_BYTES, read_yaml


class Waiver(Section):
    rule: str
    until: date | None = None


class Audit(Section):
    name: str = "default"
    limit: int = Field(5, ge=0)
    share: float = 0.5
    quiet: bool = False
    waivers: tuple[Waiver, ...] = ()
    limits: dict[str, int | Waiver] = Field(default_factory=dict)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, encoding="utf-8"):
    Path("throttlectl.yaml").write_bytes(text.encode(encoding))
    return read_section(None, "audit", Audit)


def refusal(text, encoding="utf-8"):
    with pytest.raises(UsageError) as raised:
        read(text, encoding)
    return raised.value.message


def test_no_file_gives_the_defaults():
    assert read_section(None, "audit", Audit) == Audit()


@pytest.mark.parametrize(
    "text", ["", "# none\n", "---\n", "audit:\n", "version: 1\ntenants: {a: 1}"]
)
def test_an_empty_file_or_section_gives_the_defaults(text):
    assert read(text) == Audit()


def test_a_named_file_must_exist():
    with pytest.raises(UsageError, match=r"Cannot read gone\.yaml: No such file"):
        read_section(Path("gone.yaml"), "audit", Audit)


def test_either_extension_is_found_but_not_both():
    Path("throttlectl.yml").write_text("audit: {limit: 7}")
    assert read_section(None, "audit", Audit).limit == 7
    assert "Keep one" in refusal("")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    assert read("---\r\naudit:\r\n  name: café\r\n---\r\n", encoding).name == "café"


def test_a_legacy_encoding_is_named():
    assert "line 2: this is not text" in refusal("audit:\n  name: café x\n", "cp1252")


@pytest.mark.parametrize(
    "name", ["no", "on", "true", "010", "1:30", "1e3", "1.10", "12", "1.5", "0x1F", "2027-01-02"]
)
def test_a_name_stays_as_written(name):
    audit = read(f"audit:\n  name: {name}\n  limits:\n    {name}: 1\n")
    assert (audit.name, audit.limits) == (name, {name: 1})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("limit: 010", Audit(limit=10)),
        ("limit: '12'", Audit(limit=12)),
        ("limit: 1_000", Audit(limit=1000)),
        ("share: 1e3", Audit(share=1000)),
        ("quiet: yes", Audit(quiet=True)),
        (
            "waivers: [{rule: a, until: 2027-01-02}]",
            Audit(waivers=(Waiver(rule="a", until=date(2027, 1, 2)),)),
        ),
    ],
)
def test_a_value_takes_its_fields_type(line, expected):
    assert read(f"audit:\n  {line}\n") == expected


def test_own_keys_outrank_merged_ones_and_earlier_merges_later_ones():
    text = "tenants: [&a {limit: 1, name: a}, &b {name: b, share: 2}]\n"
    assert read(text + "audit:\n  limit: 9\n  <<: [*a, *b]\n") == Audit(limit=9, name="a", share=2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("audit:\n  limit: 1:30", "line 2: audit.limit should be a whole number in plain digits"),
        ("audit:\n  limit: true", "line 2: audit.limit should be a whole number"),
        ("audit:\n  limit:", "line 2: audit.limit should be a whole number, but is empty"),
        ("audit:\n  limit: -1", "line 2: audit.limit should be greater than or equal to 0"),
        ("audit:\n  share: nan", "line 2: audit.share should be a finite number"),
        ("audit:\n\n  limt: 1", "line 3: audit takes no key 'limt'. Did you mean limit"),
        ("\naudits: {}", "line 2: the file takes no key 'audits'. Did you mean audit?"),
        (
            "audit:\n  waivers:\n  - rule: a\n  - {}",
            "line 4: audit.waivers[1] lacks the key 'rule'",
        ),
        ("audit:\n  limits:\n    a:\n      rule: []", "line 4: audit.limits.a.rule should be text"),
        ("audit:\n  limits:\n    a:\n      rul: b", "line 4: audit.limits.a takes no key 'rul'"),
        ("audit:\n  limit: 1\n  limit: 2", "line 3: 'limit' is already on line 2"),
        ("audit:\n\tlimit: 1", "Indent with spaces, not tabs"),
        ("audit:\n  name: a\n  limit:1\n  share: 2", "line 3: could not find expected ':'"),
        ("audit:\n  name: 'a\n  limit: 1", "starts on line 2"),
        ("audit:\n  name: !Ref a", "line 2: the tag !Ref means nothing here"),
        ("audit: !!python/object:os.system {}", "means nothing here"),
        ("audit: &a\n  name: *a", "line 2: *a has no finished &a"),
        ("audit:\n  name: {{ name }}", "line 2: a key should be text"),
        ("audit: {}\n---\naudit: {}", "line 2: a second document"),
        ("- audit", "line 1: the file should hold `key: value` lines, but is a list"),
        ("audit:\n\xa0\xa0limit: 1", "line 2: a space here is a no-break"),
        ("audit:\n  name:\xa0a\n  limit: 1", "line 2: a space here is a no-break"),
        ("audit:\n  name: a\n  limit:\xa01\n", "line 3: a space here is a no-break"),
        ("```yaml\naudit: {}\n```", "line 1: this is a Markdown fence"),
        ("version: 2", "line 1: version should be 1"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(text, expected):
    message = refusal(text)
    assert message.startswith("throttlectl.yaml, line ")
    assert expected in message


def test_files_past_the_limits_are_refused():
    assert "limit of 4 MB" in refusal("#" * (MOST_BYTES + 1))
    assert "limit of 64 levels" in refusal("[" * 100_000)
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(30)]
    assert "limit of 500,000 values" in refusal("\n".join(["a0: &a0 x", *levels]))


def test_depth_counts_through_aliases():
    def chain(links):
        lines = [f"a{n + 1}: &a{n + 1} [*a{n}, x]" for n in range(links)]
        Path("a.yml").write_text("\n".join(["a0: &a0 x", *lines]))
        return read_yaml(Path("a.yml")).data

    assert len(chain(62)) == 63
    with pytest.raises(UsageError, match="line 64: nested deeper than the limit of 64 levels"):
        chain(63)


def test_cloudformation_tags_read_as_their_long_forms():
    Path("a.yml").write_text("a: !Ref Queue\nb: !Join ['-', [x, !GetAtt Queue.Arn]]")
    assert read_yaml(Path("a.yml"), cloudformation=True).data == {
        "a": {"Ref": "Queue"},
        "b": {"Fn::Join": ["-", ["x", {"Fn::GetAtt": "Queue.Arn"}]]},
    }


def test_looking_for_the_file_imports_nothing_heavy():
    code = (
        "import sys, throttlectl.common.config_path; print({'yaml', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
