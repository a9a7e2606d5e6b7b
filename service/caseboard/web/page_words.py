"""Messages are written once for every surface, and name a mapping's keys and a command's flags.

A page has controls in their place, so it names those.
"""

import re

from markupsafe import Markup, escape

from caseboard.models.tokens import OUTPUT_LIMIT_NAMES

_IN_THE_MAPPING = r"(?: (?:there|(?:on (?:its|the|the table's) source )?in the mapping))?"
_PHRASES = {
    r" \(`?(?:--|caseboard )[^()]*\)": "",
    rf"write `ungraded: yes`{_IN_THE_MAPPING}": "tick “Nobody keyed in the blanks” beside its column",
    rf"write `if_missing: none`{_IN_THE_MAPPING}": "write none under “If missing” beside its column",
    rf"write `totals: (keep|drop)`{_IN_THE_MAPPING}": r"choose to \1 it under “A row of totals”",
    r"list them in the mapping, as `missing: \[N/A\]`": "list them under “Other words for no value”",
    r"write `\{always: null\}`": "choose “Not in this file” as its column",
    r"give a mapping of `\{\}`": "match the columns afresh on this page",
    r"In the mapping, `on` is": "“Each row names its case in” must be",
    r"In the mapping, give": "Beside its column, give",
    r"(?<=`) in the mapping|the mapping's (?=`)": "",
    r"give (?:it |`\w+` )?`(times|date_format): ([^`]+)`": r"set `\1` to \2",
    r"(?<=or )`times: ([^`]+)`": r"to \1",
    r"say in a mapping (?=which|what)": "match the columns on this page, and say ",
    r"A mapping may instead name its `sheet`": "Or match the columns on this page, and choose the sheet",
    r"(?<=encoding)(?:, such as|:) `encoding: ([\w-]+)` in a [^.]*": r" in the field “Encoding”, such as \1",
    r"Add it with `caseboard rulebooks add FILE`, choose it as the guide in the dashboard,": (
        "Choose it as the guide above the editor,"
    ),
}
_CONTROLS = {
    "times": "Multiply by",
    "date_format": "Date format",
    "if_missing": "If missing",
    "if_unreadable": "Any other value means",
    "otherwise": "Every value with no code means",
}
_KEY = re.compile(rf"`({'|'.join(_CONTROLS)})(?::( [^`]+))?`")
_CODE = re.compile(r"`([^`]+)`")


def in_page_words(message: str, names_controls: bool = True) -> Markup:
    """Names controls in place of keys and flags, and sets any other name as code. All else is escaped.

    Without `names_controls`, keys stay, for a slip in a file that the person wrote.
    """
    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)
    if names_controls:
        message = _KEY.sub(lambda key: f"“{_CONTROLS[key[1]]}”{key[2] or ''}", message)
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(message))))


def setting_name(parameter: str) -> str:
    """The output limit has a field of its own. Any other parameter is named as the person typed it."""
    return "Output limit" if parameter in OUTPUT_LIMIT_NAMES else parameter
