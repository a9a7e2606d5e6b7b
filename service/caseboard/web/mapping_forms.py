"""A mapping as a form: each field with its column and codes, and back again as YAML."""

from collections.abc import Sequence

from msgspec import Struct

from caseboard.datasets.binding import LINES, Target
from caseboard.datasets.field_cells import MAY_BE_UNREADABLE
from caseboard.datasets.likely_matches import has_own_column
from caseboard.datasets.mapping import MAX_GROUPS, CellSource, Mapping
from caseboard.datasets.mapping_text import write_mapping
from caseboard.datasets.matching import Match, Matching, guess_matching, is_list
from caseboard.files.places import Place
from caseboard.files.records import label_key
from caseboard.schemas.datasets import FileColumn, FileTable
from caseboard.tasks.yaml_nodes import Node
from caseboard.web.forms import Fields

READING = ("encoding", "delimiter")

_CELL_OPTIONS = ("times", "if_missing", "if_unreadable", "otherwise", "date_format", "always")
_OPTIONS = (*_CELL_OPTIONS, "bands", "ungraded", "totals", *READING)


class FormRow(Struct):
    """What the page shows of one match. Its inputs' names start with `prefix`."""

    prefix: str
    match: Match
    target: Target | None
    columns: Sequence[FileColumn]
    """Those to choose from."""
    column: FileColumn | None
    other_values: list[str]
    """The column's other values, which can be given a code too."""

    @property
    def card(self) -> str:
        """The section that it is shown in. A table's columns follow their table."""
        return self.match.section.partition(".")[0]

    @property
    def column_options(self) -> list[tuple[str, str]]:
        return [(column.name, column.name) for column in self.columns]

    @property
    def may_be_unreadable(self) -> bool:
        return self.target is not None and self.target.field.type in MAY_BE_UNREADABLE

    @property
    def choices(self) -> Sequence[str]:
        if self.target is None or self.target.field.type not in ("choice", "yes_no"):
            return ()
        return self.target.field.values or ("yes", "no")


def first_matching(targets: Sequence[Target], tables: Sequence[FileTable], mapping: Mapping) -> Matching:
    """What a mapping says, and guesses where it names no table or column of this file."""
    place = mapping.place
    named = _table_at(place, tables) if place.file or place.sheet or place.records else None
    matching = guess_matching(targets, tables, named)
    for target in filter(is_list, targets):
        if source := mapping.sources.get((target.section, target.field.name)):
            _restore_list(matching, target, source)
    for at, target in enumerate(targets):
        guess = matching.matches[at]
        if is_list(target):
            continue
        if source := mapping.sources.get((target.section, target.field.name)):
            match = _match_of(guess.section, guess.name, source, matching.columns_of(target))
            if source.column and not match.column:
                match.column, match.is_guess = guess.column, bool(guess.column)
            matching.matches[at] = match
        elif mapping and guess.is_guess and not guess.is_needed:
            matching.matches[at] = Match(guess.section, guess.name)
    groups = [(name, source) for (section, name), source in mapping.sources.items() if section == "groups"]
    matching.matches += [_match_of("groups", name, source, matching.cases.columns) for name, source in groups]
    return matching


def keep_marks(earlier: Matching, matching: Matching) -> None:
    """A mapping does not say what was only guessed, so that is carried over when the file is read again."""
    for old, new in zip(earlier.matches, matching.matches, strict=False):
        if new.column and (old.section, old.name, old.column) == (new.section, new.name, new.column):
            new.is_guess, new.has_shown_codes = old.is_guess, old.has_shown_codes
            if old.has_shown_codes:
                new.codes, new.guessed_codes = old.codes, old.guessed_codes


def sent_matching(targets: Sequence[Target], tables: Sequence[FileTable], form: Fields) -> Matching:
    """What was chosen for one table means nothing for another, so a changed table is guessed afresh."""
    by_number = {str(at): table for at, table in enumerate(tables)}
    cases = by_number.get(form.get("cases"))
    if cases is None or form.get("cases") != form.get("cases.was"):
        return guess_matching(targets, tables, cases)
    matches = [_sent(form, _prefix(target), target.section, target.field.name) for target in targets]
    matching = Matching(targets, tables, cases, matches)
    lists = [(target, form.get(f"{_prefix(target)}.rows")) for target in targets if is_list(target)]
    for target, number in lists:
        matching.list_match(target.column.name).rows = by_number.get(number)
    for target, number in lists:
        if number != form.get(f"{_prefix(target)}.was"):
            matching.place_list(target, by_number.get(number))
    for place in range(MAX_GROUPS):
        group = _sent(form, f"groups.{place}", "groups", form.get(f"groups.{place}.name"))
        group.name = group.name or group.column
        if group.column or "always" in group.options:
            matches.append(group)
    return matching


def as_yaml(matching: Matching, missing: str, reading: dict[str, str]) -> str:
    """An optional field for which no column was chosen is always missing, as the page says."""
    chosen = []
    for place, match in enumerate(matching.matches):
        target = matching.targets[place] if place < len(matching.targets) else None
        codes = {code: meaning for code, meaning in match.codes.items() if meaning}
        entry = Match(match.section, match.name, match.column, codes, match.options, rows=match.rows)
        if match.section in ("id", "line_id"):
            entry = Match(entry.section, entry.name, entry.column)
        elif not (match.column or match.rows):
            always = match.options.get("always") or ("null" if target and _is_off(matching, target) else "")
            entry = Match(match.section, match.name, options={"always": always} if always else {})
        chosen += [entry] if entry.column or entry.options or entry.rows else []
    words = [word.strip() for word in missing.split(";") if word.strip()]
    return write_mapping(matching, chosen, words, reading)


def form_rows(matching: Matching) -> list[FormRow]:
    """With one empty row at the end, for another group."""
    targets, matches = matching.targets, matching.matches
    spare = [Match("groups", "")] if len(matches) - len(targets) < MAX_GROUPS else []
    rows = []
    for place, match in enumerate([*matches, *spare]):
        target = targets[place] if place < len(targets) else None
        columns = matching.columns_of(target)
        is_idle = target and (not matching.lists_on_offer() if target.column.name == LINES else not columns)
        if target and is_idle and (target.within or target.column.name == LINES):
            continue
        column = next((each for each in columns if each.name == match.column), None)
        if target and column:
            match.guess_codes(target, column)
            # A code keeps its place whether or not it is filled in.
            match.codes = {value: "" for value in column.values if value in match.codes} | match.codes
        takes_codes = column and match.section not in ("id", "line_id")
        others = (
            [value for value in column.values if value not in match.codes] if column and takes_codes else []
        )
        prefix = _prefix(target) if target else f"groups.{place - len(targets)}"
        rows.append(FormRow(prefix, match, target, columns, column, others))
    return rows


def _is_off(matching: Matching, target: Target) -> bool:
    """Tells whether a target with no column must be turned off, or else be refused or read by name."""
    if is_list(target):
        is_json_cell = has_own_column(target, matching.cases.columns)
        return target.section == "recorded" and not is_json_cell and bool(matching.lists_on_offer())
    has_own = has_own_column(target, matching.columns_of(target))
    return not target.column.required and (target.section == "fields" or bool(has_own))


def _prefix(target: Target) -> str:
    return f"{target.section}.{target.field.name}"


def _sent(form: Fields, prefix: str, section: str, name: str) -> Match:
    column = form.get(f"{prefix}.column")
    options = {option: value for option in _OPTIONS if (value := form.get(f"{prefix}.{option}"))}
    # Codes that were typed for another column mean nothing for this one.
    is_shown = form.get(f"{prefix}.coded") == column
    codes = form.starting(f"{prefix}.code.") if is_shown else {}
    match = Match(section, name, column, codes, options, has_shown_codes=is_shown)
    # Asking for a preview accepts the guesses.
    if form.get("step") in ("check", "match"):
        match.is_guess = bool(column) and form.get(f"{prefix}.guessed") == column
        match.guessed_codes = {code for code in codes if form.get(f"{prefix}.guess.{code}") == codes[code]}
    return match


def _table_at(place: Place, tables: Sequence[FileTable]) -> FileTable | None:
    def fits(table: FileTable) -> bool:
        is_file = not (place.file and table.file) or str(table.file).lower().endswith(str(place.file).lower())
        is_sheet = not place.sheet or label_key(table.sheet or place.sheet) == label_key(place.sheet)
        return is_file and is_sheet and place.records in (None, table.records) and not table.path

    return next(filter(fits, tables), None)


def _restore_list(matching: Matching, target: Target, source: CellSource) -> None:
    offered = matching.lists_on_offer()
    if source.join:
        rows = _table_at(source.join.place, offered)
    else:
        rows = next((table for table in offered if table.path and table.path == source.column), None)
    if rows or source.always:
        matching.place_list(target, rows)
    match = matching.list_match(target.column.name)
    match.options = {"ungraded": "yes"} if source.ungraded else {}
    match.is_guess &= rows is None
    if rows and source.join:
        match.column = _column_named(source.join.on, rows.columns) or match.column
        match.options |= reading_of(source.join.place)
        match.options |= {} if source.join.totals == "refuse" else {"totals": source.join.totals}


def reading_of(place: Place) -> dict[str, str]:
    """A form would lose a tab or a space, so they go by their names."""
    delimiter = {"\t": "tab", " ": "space"}.get(place.delimiter or "", place.delimiter)
    return {key: value for key, value in (("encoding", place.encoding), ("delimiter", delimiter)) if value}


def _match_of(section: str, name: str, source: CellSource, columns: Sequence[FileColumn]) -> Match:
    if source.always and source.always.is_null:
        return Match(section, name)
    given = {option: getattr(source, option) for option in _CELL_OPTIONS}
    given |= {"bands": ", ".join(map(str, source.bands)), "ungraded": "yes" * source.ungraded}
    options = {
        key: _text(value) if isinstance(value, Node) else str(value) for key, value in given.items() if value
    }
    column = _column_named((source.column or "", *source.longer_names), columns)
    return Match(section, name, column, {code: _text(node) for code, node in source.codes.items()}, options)


def _column_named(names: Sequence[str], columns: Sequence[FileColumn]) -> str:
    """Finds the first of the names, or a longer one with a `#`. A position in a list is kept as it is."""
    by_key = {label_key(column.name): column.name for column in columns}
    longer = [found for each in names[1:] if "#" in (found := by_key.get(label_key(each), ""))]
    is_exact = any(column.name == names[0] for column in columns)
    is_within = "[" in names[0] and any(
        each.name.startswith(names[0].split("[")[0] + "[") for each in columns
    )
    return (
        longer[-1] if longer else names[0] if is_exact or is_within else by_key.get(label_key(names[0]), "")
    )


def _text(node: Node) -> str:
    if isinstance(node.value, list):
        return "; ".join(map(_text, node.value)) or "none"
    return node.value if isinstance(node.value, str) else ""
