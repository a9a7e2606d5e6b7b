"""Names that users choose, and that others then read in tables, URLs and terminals."""

from caseboard.errors import Invalid


def check_name(name: str, field: str = "name") -> None:
    if not name.isprintable() or name != name.strip():
        message = "A name cannot hold control characters, or start or end with a space."
        raise Invalid(message, code="bad_name", field=field)
