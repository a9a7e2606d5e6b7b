import re
from pathlib import Path

from caseboard.settings import Settings
from caseboard.variables import PREFIX

PAGE = Path(__file__).parents[2] / "docs/reference.md"
LAUNCHER_VARIABLES = {"HOME", "CACHE", "SECRETS_FOLDER"}


def test_the_docs_list_every_setting_with_its_default():
    listed = dict(re.findall(rf"^\| `{PREFIX}(\w+)` \|(.*?)\|", PAGE.read_text(), re.MULTILINE))
    assert set(listed) == {name.upper() for name in Settings.model_fields} | LAUNCHER_VARIABLES
    for name, field in Settings.model_fields.items():
        default = "required" if field.is_required() else field.default
        expected = "" if default in (None, []) else str(default).lower()
        assert listed[name.upper()].strip().replace(",", "") == expected, name
