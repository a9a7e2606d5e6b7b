"""A form for any task's answer or tool call, from its JSON Schema."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

from msgspec import Struct

from caseboard.api.requests import decode_strictly
from caseboard.errors import CaseboardError, Invalid
from caseboard.tasks.rulebooks.replies import LINE_IDS_HINT
from caseboard.tasks.spelling.numbers import parse_number
from caseboard.web.documents import records
from caseboard.web.faults import BadValue
from caseboard.web.forms import Fields

# The answer names its task by itself, and nobody grades the reasoning.
_NOT_ASKED = ("task_id", "reasoning")
_MAY_BE_EMPTY = ("ticks", "words", "picks", "table")

Kind = Literal[
    "choice", "ticks", "number", "text", "date", "words", "yes_no", "json", "group", "rows", "picks", "table"
]


class Control(Struct):
    key: str
    name: str
    """The control's name in the form, where it is unique."""
    kind: Kind
    hint: str = ""
    options: list[str] = []
    """For a table, its columns."""
    rows: "list[Row]" = []
    required: bool = False


class Row(Struct):
    """The controls for one of the case's records, such as an applicant."""

    id_key: str
    id: str
    controls: list[Control]


def controls_for(
    schema: Mapping[str, Any], seen: Any, prefix: str = "answer", tables: Collection[str] = ()
) -> list[Control]:
    """`seen` is what the player has been shown, which supplies the ids to choose from.

    `tables` names the answers whose rows the player must find, where other lists have a row for each id.
    """
    required = schema.get("required", ())
    return [
        Control(
            key, f"{prefix}.{key}", "table", part.get("description", ""), list(part["items"]["properties"])
        )
        if key in tables
        else _control(
            key, part if isinstance(part, Mapping) else {}, seen, f"{prefix}.{key}", key in required
        )
        for key, part in schema.get("properties", {}).items()
        if key not in _NOT_ASKED or key in required
    ]


def require_answers(controls: list[Control], form: Fields) -> None:
    """A blank earns the marks for whatever should be empty, so it is refused before it is graded."""
    for control in controls:
        if control.kind == "rows" or (control.kind == "group" and control.required):
            require_answers([each for row in control.rows for each in row.controls], form)
        elif control.required and control.kind not in _MAY_BE_EMPTY and not form.get(control.name):
            advice = "Choose one" if control.kind in ("choice", "yes_no") else "Fill this in"
            raise BadValue(f"{advice} before your answer is graded.", field=control.name)


def read_answer(controls: list[Control], form: Fields) -> dict[str, Any]:
    return {control.key: value for control in controls if (value := _read(control, form)) is not None}


def _control(key: str, schema: Mapping[str, Any], seen: Any, name: str, required: bool) -> Control:
    # What a model writes as null, a person leaves blank.
    hint = re.sub(r"\bNull\b", "Blank", re.sub(r"\bnull\b", "blank", schema.get("description", "")))
    control = Control(key, name, "json", hint, required=required and not _is(schema, "null"))
    members = schema["items"] if isinstance(schema.get("items"), Mapping) else {}
    if _is(schema, "string"):
        control.options = [option for option in schema.get("enum", ()) if isinstance(option, str)]
        control.kind = "choice" if control.options else "date" if schema.get("format") == "date" else "text"
    elif _is(schema, "number", "integer"):
        control.kind = "number"
    elif _is(schema, "boolean"):
        control.kind = "yes_no"
    elif _is(schema, "object") and schema.get("properties"):
        control.kind, control.rows = "group", [Row("", "", controls_for(schema, seen, name))]
    elif _is(members, "string"):
        lists_ids = key.endswith("ids") or control.hint == LINE_IDS_HINT
        ids = (_ids(seen, "line id") or _ids(seen, "id")) if lists_ids else ()
        control.options = list(members.get("enum") or ids)
        control.kind = "ticks" if control.options else "words"
    elif id_key := next(
        (k for k in members.get("properties", ()) if k.endswith("id") and _ids(seen, k)), None
    ):
        control.kind = "rows"
        for index, id_ in enumerate(_ids(seen, id_key)):
            asked = [each for each in controls_for(members, seen, f"{name}.{index}") if each.key != id_key]
            control.rows.append(Row(id_key, id_, asked))
    elif named := [
        (k, part["enum"]) for k, part in members.get("properties", {}).items() if _has_names(part)
    ]:
        # Each record names one of a fixed list, so the form offers them all, to be ticked.
        control.kind, (id_key, names) = "picks", named[0]
        for index, id_ in enumerate(names):
            asked = [each for each in controls_for(members, seen, f"{name}.{index}") if each.key != id_key]
            control.rows.append(Row(id_key, id_, asked))
    return control


def _has_names(schema: Any) -> bool:
    return isinstance(schema, Mapping) and _is(schema, "string") and bool(schema.get("enum"))


def _is(schema: Mapping[str, Any], *types: str) -> bool:
    given = schema.get("type", "string" if "enum" in schema else "")
    return any(name in types for name in ([given] if isinstance(given, str) else given))


def _ids(seen: Any, key: str) -> list[str]:
    return list(dict.fromkeys(record[key] for record in records(seen) if isinstance(record.get(key), str)))


def _read_table(control: Control, form: Fields) -> list[dict[str, str | None]]:
    """Takes cells as a spreadsheet pastes them, or with commas. The task reads each as it would a model's."""
    typed, columns = form.get(control.name), control.options
    delimiter = "\t" if "\t" in typed or len(columns) == 1 else ","
    lines = csv.reader(
        io.StringIO(typed, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        rows = [(lines.line_num, cells) for cells in lines if any(map(str.strip, cells))]
    except csv.Error:
        raise Invalid(f"Line {lines.line_num} has a quote out of place.", field=control.name) from None
    if delimiter == "\t" and rows[1:]:
        # The form has trimmed the tabs of the last row's blank cells.
        rows[-1][1].extend([""] * (len(columns) - len(rows[-1][1])))
    for line, cells in rows:
        if len(cells) != len(columns):
            raise Invalid(
                f"Line {line} needs {len(columns)} cells, and has {len(cells)}. Keep the comma of a blank "
                'cell, and put a value that holds one in quotes, as in "1,200.00".',
                field=control.name,
            )
    has_header = bool(rows) and list(map(_folded, rows[0][1])) == list(map(_folded, columns))
    return [
        {name: cell.strip() or None for name, cell in zip(columns, cells, strict=True)}
        for _, cells in rows[has_header:]
    ]


def _folded(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def _read(control: Control, form: Fields) -> Any:
    typed = form.get(control.name)
    match control.kind:
        case "group":
            return read_answer(control.rows[0].controls, form) or None
        case "rows":
            return [{row.id_key: row.id} | read_answer(row.controls, form) for row in control.rows]
        case "picks":
            ticked = form.all(control.name)
            return [
                {row.id_key: row.id} | read_answer(row.controls, form)
                for row in control.rows
                if row.id in ticked
            ]
        case "table":
            return _read_table(control, form)
        case "ticks":
            return form.all(control.name)
        case "words":
            return [word.strip() for word in typed.split(",") if word.strip()]
        case "number":
            # Only the task knows whether it holds 6.5% as 6.5 or as 0.065.
            is_percent = (written := parse_number(typed)) and written.percent
            return typed if is_percent else form.number(control.name)
        case "yes_no":
            return typed.casefold() == "true" if typed else None
        case "json" if typed:
            try:
                return decode_strictly(typed.encode(), Any)
            except CaseboardError:
                raise Invalid(f"Write {control.key} as JSON.", field=control.name) from None
    return typed or None
