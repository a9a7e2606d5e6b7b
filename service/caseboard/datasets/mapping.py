"""Reads a mapping, which says how one export's columns fill a task's fields. See docs/formats.md."""

import re
from decimal import Decimal
from itertools import pairwise

from msgspec import Struct

from caseboard.errors import Invalid
from caseboard.files.encoding import known_encoding
from caseboard.files.places import Place, refuse_mapping
from caseboard.files.records import KeyedTotals
from caseboard.paths import path_parts
from caseboard.tasks.yaml_nodes import Node, Slips, read_yaml

MAX_GROUPS = 20
PLAIN_DECIMAL = re.compile(r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})")

_SECTIONS = ("fields", "answered", "recorded", "groups")
_PLACE_KEYS = ("file", "sheet", "records", "delimiter", "encoding")
_KEYS = ("format", *_PLACE_KEYS, "id", "line_id", "date", "lines", "missing", *_SECTIONS)
_LIST_KEYS = ("path", "column", *_PLACE_KEYS, "on")
_DEFAULTS = ("otherwise", "if_missing", "if_unreadable")
_CELL_KEYS = ("column", "path", "codes", *_DEFAULTS, "times", "date_format", "always")
_SOURCE_KEYS = {
    "fields": _CELL_KEYS,
    "groups": (*_CELL_KEYS, "bands"),
    "answered": (*_CELL_KEYS, *_PLACE_KEYS, "on", "totals", "columns"),
    "recorded": (*_CELL_KEYS, *_PLACE_KEYS, "on", "totals", "columns", "ungraded"),
}
_COLUMN_KEYS = (*_CELL_KEYS, "ungraded")
_DELIMITERS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "pipe": "|",
    "space": " ",
}
_MOST_BANDS = 50


class Join(Struct, frozen=True):
    """A table of its own, whose rows name their case."""

    place: Place
    on: tuple[str, ...]
    """The column that does so, and then its `longer_names`."""
    totals: KeyedTotals = "refuse"
    """For a table answer: what becomes of a row of totals that names its case."""


class CellSource(Struct, frozen=True):
    """Where one value comes from. Its values stay nodes until the field's type is known."""

    line: int
    column: str | None = None
    codes: dict[str, Node] = {}
    otherwise: Node | None = None
    times: Decimal | None = None
    if_missing: Node | None = None
    date_format: Node | None = None
    always: Node | None = None
    if_unreadable: Node | None = None
    longer_names: tuple[str, ...] = ()
    """The column's name with more of what YAML took for a comment. One that the file has is meant."""
    ungraded: bool = False
    bands: tuple[Decimal, ...] = ()
    join: Join | None = None
    """For lines or a table answer that do not stand in their case's own record."""


class Mapping(Struct):
    missing: list[str] = []
    sources: dict[tuple[str, str], CellSource] = {}
    """By section and name, such as `("fields", "income")`. The two ids and the lines are `("id", "id")` and
    the like, and a table's columns have the section that `columns_section` gives."""
    place: Place = Place()

    def __bool__(self) -> bool:
        """Tells whether it says anything of the columns. One that only says where the rows are does not."""
        places = (key for key, source in self.sources.items() if key[0] != "lines" and not source.join)
        return bool(self.missing) or any(places)

    @property
    def joins(self) -> list[Join]:
        return [source.join for source in self.sources.values() if source.join]


def columns_section(table: str, section: str = "recorded") -> str:
    return f"{section}.{table}"


def refuse_log_keys(mapping: Mapping) -> None:
    """In a log most cases have no record, so its mapping would not mean the same for a data set."""
    for (section, _), source in mapping.sources.items():
        if section in ("date", "answered"):
            cause = (
                f"`{section}` is for a production log, which `caseboard monitor add` takes. "
                "For a data set, remove `date` and `answered`."
            )
            refuse_mapping(source.line, cause)


def read_mapping(text: str | None) -> Mapping:
    """Checks what needs no task. Raises `Invalid`, with every slip that it found and its line."""
    mapping, slips = Mapping(), Slips("mapping")
    if text is None:
        return mapping
    with slips.noting():
        keys = read_yaml(text).entries(_KEYS)
        mapping.place = _read_place(keys, slips)
        for key, node in keys.items():
            with slips.noting():
                if key not in _PLACE_KEYS:
                    _read_key(key, node, mapping, slips)
    slips.raise_if_any()
    return mapping


def _read_key(key: str, node: Node, mapping: Mapping, slips: Slips) -> None:
    if key == "format":
        if node.text() != "1":
            raise node.slip("This release reads `format: 1` only.")
    elif key == "missing":
        mapping.missing.extend(
            item.names()[0] for item in ([node] if isinstance(node.value, str) else node.items())
        )
    elif key == "lines":
        mapping.sources[key, key] = _read_source(key, node, _LIST_KEYS, slips)
    elif key == "date":
        mapping.sources[key, key] = _read_source(key, node, ("column", "path", "date_format"), slips)
    elif key not in _SECTIONS:
        mapping.sources[key, key] = _of_column(node)
    else:
        _read_section(key, node, mapping, slips)


def _read_section(section: str, node: Node, mapping: Mapping, slips: Slips) -> None:
    entries = {} if node.is_null else node.entries()
    if section == "groups" and len(entries) > MAX_GROUPS:
        raise node.slip(f"A mapping has at most {MAX_GROUPS} groups.")
    for name, source in entries.items():
        with slips.noting():
            if not (name.isprintable() and 0 < len(name) <= 100 and name == name.strip()):
                raise source.slip("A name has 1 to 100 printable characters, and no space at its ends.")
            known = _SOURCE_KEYS.get(section, _COLUMN_KEYS)
            mapping.sources[section, name] = _read_source(name, source, known, slips)
            if isinstance(source.value, dict) and (columns := source.value.get("columns")):
                _read_section(columns_section(name, section), columns, mapping, slips)


def _read_source(name: str, node: Node, known: tuple[str, ...], slips: Slips) -> CellSource:
    if isinstance(node.value, str):
        return _of_column(node)
    keys = node.entries(known)
    if "always" in keys:
        if len(keys) > 1:
            raise node.slip("`always` reads no column, so it stands alone. Remove it, or the other keys.")
        return CellSource(node.line, always=keys["always"])
    if "otherwise" in keys and (idle := keys.get("times") or keys.get("bands")):
        doing = "multiply" if idle.key == "times" else "sort"
        raise idle.slip(f"With `otherwise` no cell is read, so `{idle.key}` has nothing to {doing}.")
    if "path" in keys and "column" in keys:
        raise keys["path"].slip("`path` and `column` both say where the value is. Keep one.")
    ungraded = "ungraded" in keys and keys["ungraded"].yes_no()
    if keys.keys() & {*_PLACE_KEYS, "on", "totals"}:
        return CellSource(node.line, ungraded=ungraded, join=_read_join(node, slips))
    if "path" in keys:
        _path(keys["path"])
    named = keys.get("column") or keys.get("path")
    column, *longer_names = _names(named) if named else [name]
    return CellSource(
        named.line if named and named.key == "path" else node.line,
        column,
        keys["codes"].entries() if "codes" in keys else {},
        keys.get("otherwise"),
        _factor(keys["times"]) if "times" in keys else None,
        keys.get("if_missing"),
        keys.get("date_format"),
        if_unreadable=keys.get("if_unreadable"),
        longer_names=tuple(longer_names),
        ungraded=ungraded,
        bands=_bands(keys["bands"]) if "bands" in keys else (),
    )


def _read_join(node: Node, slips: Slips) -> Join:
    keys = node.entries()
    if not keys.keys() & {"file", "sheet", "records"}:
        raise node.slip(f"`{node.key}` needs the `file` or the `sheet` that holds its rows.")
    if stray := next((keys[key] for key in keys if key in _CELL_KEYS), None):
        raise stray.slip(f"The rows are in a table of their own, so `{stray.key}` means nothing here.")
    if "on" not in keys:
        raise node.slip(f"`{node.key}` needs `on`: the column in which each row names its case.")
    join = Join(_read_place(keys, slips), tuple(_names(keys["on"])))
    if "totals" not in keys:
        return join
    if (totals := keys["totals"].text().strip()) not in ("keep", "drop"):
        raise keys["totals"].slip("`totals` is `keep` or `drop`.")
    return Join(join.place, join.on, "keep" if totals == "keep" else "drop")


def _read_place(keys: dict[str, Node], slips: Slips) -> Place:
    readers = {
        "file": _title,
        "sheet": _title,
        "records": _path,
        "delimiter": _delimiter,
        "encoding": _encoding,
    }
    given = {}
    for key in keys.keys() & readers:
        with slips.noting():
            given[key] = readers[key](keys[key])
    return Place(**given, lines={key: keys[key].line for key in given})


def _title(node: Node) -> str:
    if not 0 < len(name := node.names()[0]) <= 300 or not name.isprintable():
        raise node.slip(f"`{node.key}` needs the name of a {node.key}.")
    return name


def _path(node: Node) -> str:
    try:
        parts = path_parts(path := node.text().strip())
    except Invalid as error:
        raise node.slip(error.message) from None
    if not parts and node.key == "path":
        raise node.slip("`$` is the whole record. Name a value within it.")
    return path


def _delimiter(node: Node) -> str:
    mark = _DELIMITERS.get(node.text().lower(), node.text())
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n':
        raise node.slip('`delimiter` is one mark in quotes, such as ";" or "|", or the word tab.')
    return mark


def _encoding(node: Node) -> str:
    if not (encoding := known_encoding(node.text()[:100])):
        raise node.slip("No such encoding is known. Write one such as utf-8, windows-1252 or mac-roman.")
    return encoding


def _bands(node: Node) -> tuple[Decimal, ...]:
    texts = [item.text().strip() for item in node.items()]
    # In a list, YAML parts 50,000 at its comma.
    is_plain = all(PLAIN_DECIMAL.fullmatch(text) and not re.match(r"0[0-9]", text) for text in texts)
    edges = tuple(map(Decimal, texts)) if is_plain else ()
    if not 0 < len(edges) <= _MOST_BANDS or any(low >= high for low, high in pairwise(edges)):
        raise node.slip(f"`bands` lists up to {_MOST_BANDS} plain numbers that rise, such as [25, 40, 62].")
    return edges


def _of_column(node: Node) -> CellSource:
    column, *longer_names = _names(node)
    return CellSource(node.line, column, longer_names=tuple(longer_names))


def _names(node: Node) -> list[str]:
    if not (names := node.names())[0]:
        hint = " Put double quotes around one that starts with #." if node.comment.startswith(" #") else ""
        raise node.slip(f"`{node.key}` needs the name of one of the file's columns.{hint}")
    return names


def _factor(node: Node) -> Decimal:
    if not PLAIN_DECIMAL.fullmatch(text := node.text().strip()) or not Decimal(text):
        raise node.slip(f"`times` must be a plain number other than 0, such as 1000, not {text[:60]!r}.")
    return Decimal(text)
