"""What shells and editors are told: completions, and the settings' schema."""

import json
import re

import msgspec
import pytest
from jsonschema import Draft7Validator

from support.command import REPOSITORY
from torchlint.settings.options import Options


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ru", "plain,rule"),
        ("--write-b", "plain,--write-baseline"),
        ("src/", "file,src/"),
        ("--select TL101,missing-no", "plain,TL101,missing-no-grad"),
        ("check --output-format sa", "plain,sarif"),
        ("src --baseline kn", "file,kn"),
        ("rule unused-sup", "plain,unused-suppression"),
    ],
)
def test_completion(folder, typed, offered):
    words = {"COMP_WORDS": f"torchlint {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert folder.spawn(_TORCHLINT_COMPLETE="bash_complete", **words).out.split() == [offered]


@pytest.mark.parametrize("shell", ["bash", "fish", "zsh"])
def test_completion_script(folder, shell):
    assert f"_TORCHLINT_COMPLETE={shell}_complete" in folder.run("generate-shell-completion", shell).out


@pytest.fixture
def validator(folder):
    schema = json.loads(folder.run("schema").out)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_documented_settings_are_complete_and_valid(folder, validator):
    page = (REPOSITORY / "docs/configuration.md").read_text()
    assert [key for key in Options.__struct_encode_fields__ if f"| `{key}` |" not in page] == []
    for example in re.findall(r"```toml\n(\[tool\.torchlint.*?)```", page, re.S):
        validator.validate(msgspec.toml.decode(example)["tool"]["torchlint"])
        folder.write({"pyproject.toml": example, "a.py": ""})
        assert folder.findings() == []


@pytest.mark.parametrize("settings", [{"selct": []}, {"fail-on": "x"}, {"fix": 1}, {"functions": {"a.b": ["wait"]}}])
def test_schema_rejects(validator, settings):
    assert not validator.is_valid(settings)
