"""Writes a mapping as YAML: the draft for a file, or what was chosen in the dashboard."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from caseboard.datasets.binding import Target
from caseboard.datasets.mapping import columns_section
from caseboard.datasets.matching import Match, Matching, guess_matching, mappable, table_title
from caseboard.files.problems import printable
from caseboard.schemas.datasets import FileTable, MappingDraft
from caseboard.tasks import Task

_BARE = re.compile(r"-?\w(?:[\w .-]*\w)?", re.ASCII)
_UNNESTED = ("id", "line_id", "date", "lines")
_HEADING = """\
# A draft mapping for {task}. Nothing is read by it until you pass it with an upload.
# Check each guess, and fill in each blank. Write null for a code that means "no value".
# A source may also have `times`, `if_missing`, `if_unreadable`, `otherwise` or `date_format`,
# or be `{{always: VALUE}}`.
# Under `recorded`, `ungraded: yes` says that nobody keyed in a source's blanks.
"""
_GROUPS = """\
# To slice results by a column that models never see:
# groups:
#   NAME: COLUMN
#   NAME: {column: COLUMN, bands: [25, 40, 62]}
"""


def draft_mapping(task: Task, tables: Sequence[FileTable], targets: Sequence[Target] = ()) -> MappingDraft:
    """A production log has `targets` of its own."""
    matching = guess_matching(targets or mappable(task), tables)
    parts = [_HEADING.format(task=task.id), write_mapping(matching, matching.matches), _GROUPS]
    used = {match.column for match in matching.matches}
    lists = [match.rows for match in matching.matches if match.rows]
    for table in (matching.cases, *lists):
        unused = [each for each in table.columns if each.name not in used and "[*]" not in each.name]
        if unused:
            whose = (
                f"The other columns of {printable(table_title(table))}"
                if lists
                else "The file's other columns"
            )
            listed = [
                f"#   {column.name}: {' | '.join(column.examples)}".rstrip() + "\n" for column in unused
            ]
            parts.append(f"# {whose}:\n{''.join(listed)}")
    if unread := [table_title(table) for table in matching.lists_on_offer() if table not in lists]:
        parts.append(f"# Not read: {printable('; '.join(unread))}\n")
    return MappingDraft(mapping="\n".join(parts), columns=matching.cases.columns, tables=list(tables))


def write_mapping(
    matching: Matching, matches: Sequence[Match], missing: Sequence[str] = (), reading: Mapping[str, str] = {}
) -> str:
    """Writes the `matches` that were chosen. `reading` has the encoding and the delimiter."""
    cases = matching.cases
    # The cases' file goes unnamed where it can, since the next export may be named otherwise.
    others = {table.file for table in matching.tables} - {match.rows.file for match in matches if match.rows}
    file = cases.file if others - {cases.file} else None
    lines = list(_keys({"file": file, "sheet": cases.sheet, "records": cases.records, **reading}))
    lines += [f"missing: [{', '.join(map(_scalar, missing))}]"] if missing else []
    section = ""
    for match in (each for each in matches if "." not in each.section):
        is_nested = match.section not in _UNNESTED
        if match.section == "lines" and not match.rows:
            continue
        if is_nested and match.section != section:
            lines.append(f"{match.section}:")
        section = match.section
        if match.rows:
            own = columns_section(match.name, section)
            entry = _list_entry(match, match.rows, cases, [each for each in matches if each.section == own])
        else:
            entry = _entry(match)
        lines += ["  " * is_nested + line for line in entry]
    return "\n".join(lines) + "\n" if lines else "{}\n"


def _list_entry(match: Match, rows: FileTable, cases: FileTable, columns: Sequence[Match]) -> list[str]:
    if rows.path:
        keys = list(_keys({"path": rows.path}))
    else:
        file = rows.file if rows.file != cases.file else None
        keys = [*_keys({"file": file, "sheet": rows.sheet, "records": rows.records})]
        keys.append(f"on: {_scalar(match.column)}".rstrip() + "  # the column that names each row's case")
    keys += _keys(match.options)
    if columns:
        keys += ["columns:", *(f"  {line}" for column in columns for line in _entry(column))]
    return [f"{_scalar(match.name)}:", *(f"  {line}" for line in keys)]


def _entry(match: Match) -> list[str]:
    name, comment = _scalar(match.name), f"  # {match.comment}" if match.comment else ""
    if not (match.codes or match.options):
        is_unused = not (match.column or match.is_needed)
        return ["# " * is_unused + f"{name}: {_scalar(match.column)}".rstrip() + comment]
    lines = [f"{name}:{comment}", *(f"  {line}" for line in _keys({"column": match.column} | match.options))]
    if match.codes:
        lines.append("  codes:")
        lines += [f"    {_scalar(code)}: {_scalar(value)}".rstrip() for code, value in match.codes.items()]
    return lines


def _keys(values: Mapping[str, str | None]) -> Iterator[str]:
    for key, value in values.items():
        if value and key == "bands":
            yield f"bands: [{', '.join(map(_scalar, re.findall(r'[^][,; ]+', value)))}]"
        elif value:
            yield f"{key}: {_scalar(value)}"


def _scalar(text: str) -> str:
    return text if not text or _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False)
