"""Names that users choose, and that others then read in tables, URLs and terminals."""

import re

from caseboard.errors import Invalid

# A model's revision, or a data set's version: NAME@2.
NUMBERED_NAME = re.compile(r"(.+)@([0-9]{1,9})")


def check_name(name: str, field: str = "name") -> None:
    if not name.isprintable() or name != name.strip():
        message = "A name cannot hold control characters, or start or end with a space."
        raise Invalid(message, code="bad_name", field=field)
