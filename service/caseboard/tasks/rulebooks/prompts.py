"""What a model reads. A stored rulebook's prompts never change, so neither may these words."""

import json
from collections.abc import Iterator

from caseboard.tasks.contract import Json
from caseboard.tasks.rulebooks.book import Answer, BookField, Rulebook
from caseboard.tasks.rulebooks.formulas import Call, IsMissing, OverLines, Step, StepValue
from caseboard.tasks.rulebooks.numbers import decimal_text
from caseboard.tasks.rulebooks.read_steps import names_used
from caseboard.tasks.rulebooks.replies import CONFIDENCE_HINT
from caseboard.tasks.rulebooks.tolerance import Tolerance

_TYPES = {
    "money": "dollars",
    "number": "a number",
    "integer": "a whole number",
    "yes_no": "yes or no",
    "date": "a date",
    "text": "text",
    "attachments": "attached files",
}
_FUNCTIONS = {
    "round": "round(x, places) rounds to that many decimals, and halves away from zero.",
    "floor": "floor(x) rounds down to a whole number.",
    "ceil": "ceil(x) rounds up to a whole number.",
    "missing": "missing(field) holds when the case has no value for the field.",
    "days": "days(from, to) is the number of days from the first date to the second.",
    "years": "years(from, to) is the whole years completed. The anniversary of 29 February is 1 March.",
    "total": "total(x, condition) adds up x over the case's lines, or over those where the condition holds.",
    "count": "count(condition) is the number of the case's lines where the condition holds.",
    "before": "before(x, condition) adds up x over the earlier lines, or those where the condition holds.",
    "lowest": "lowest(x, condition) is the least or earliest x among the case's lines, "
    "or among those where the condition holds.",
    "highest": "highest(x, condition) is the greatest or latest x among the case's lines, "
    "or among those where the condition holds.",
    "median": "median(a, b, ...) is the middle value. Of an even number, it is the mean of the middle two.",
    "how_many": "how_many(a, b, ...) is the number of those conditions that hold.",
    "months": "months(from, to) is the whole months completed. A month is complete on the same day of the "
    "next month, or on the 1st after it if that month has no such day.",
    "add_days": "add_days(date, n) is the date n days later, or earlier if n is negative.",
    "add_months": "add_months(date, n) is the same day n months later, or earlier if n is negative. "
    "If that month has no such day, it is the month's last day.",
    "none": "A cell of none means that the step has no value. missing(step) then holds.",
}


def policy_text(book: Rulebook) -> str:
    sections = []
    for fields, shown, heading in (
        (book.fields, True, "A case has these fields:"),
        (book.lines, True, "Each of its lines has an id, and:"),
        (book.fields, False, "These are not given. Find them in the case's documents:"),
        (
            book.lines,
            False,
            "Find the case's lines in its documents. Each has:"
            if book.withholds_lines
            else "Find these in the documents, for each line:",
        ),
    ):
        if listed := [_field(field) for field in fields.values() if field.shown == shown]:
            sections.append("\n".join([heading, *listed]))
    if book.day_first is not None:
        sections.append(
            f"In the documents, a date in figures has the {'day' if book.day_first else 'month'} first."
        )
    if book.policy:
        sections.append(f"The policy:\n{book.policy}")
    elif book.steps:
        sections += _steps(book)
    return "\n\n".join(sections)


def system_prompt(book: Rulebook, policy: str, reply_format: str) -> str:
    how = "Apply the policy exactly." if book.policy or book.steps else "Use your judgement."
    if book.reads_documents:
        reading = "Give each value as the documents have it, and make none up."
        if all(answer.is_read for answer in book.answers):
            return f"You read documents of this kind: {book.title}\n{reading}\n\n{policy}\n\n{reply_format}"
        how = f"{how} {reading}"
    return f"You decide cases of this kind: {book.title}\n{how}\n\n{policy}\n\n{reply_format}"


def reply_format(book: Rulebook) -> str:
    answers = "\n".join(_answer(book, answer) for answer in book.answers)
    confidence = f'\n- "confidence": a number from 0 to 1. {CONFIDENCE_HINT}' * book.asks_confidence
    return f"Reply with one JSON object that has these keys:\n{answers}{confidence}"


def case_prompt(book: Rulebook, seen: dict[str, Json]) -> str:
    """Shows whatever the case holds, in its own order."""
    rows = [
        "The case:",
        *(_fact(book.fields, name, value) for name, value in seen.items() if name != "lines"),
    ]
    if "lines" in seen:
        rows += ["", "Its lines, in order:" if seen["lines"] else "It has no lines."]
        rows += [", ".join(_fact(book.lines, *fact) for fact in line.items()) for line in seen["lines"]]
    return "\n".join(rows)


def _fact(fields: dict[str, BookField], name: str, value: Json) -> str:
    type_ = fields[name].type if name in fields else "text"
    if value is None:
        text = "missing"
    elif isinstance(value, bool):
        text = "yes" if value else "no"
    elif type_ == "attachments":
        text = f"{len(value)} attached"
    else:
        # Quotes keep a text from passing for another field.
        text = _quoted(value) if type_ in ("text", "choice") else str(value)
    return f"{name}: {text}"


def _quoted(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _field(field: BookField) -> str:
    type_ = f"one of {', '.join(map(_quoted, field.values))}" if field.values else _TYPES[field.type]
    says = f": {field.says}" if field.says else ""
    return f"- {field.name} ({type_}{'; may be missing' if field.optional else ''}){says}"


def _steps(book: Rulebook) -> list[str]:
    conditions = [answer.only_if.formula for answer in book.answers if answer.only_if]
    needed = names_used(conditions).union(*(answer.uses for answer in book.answers))
    steps = [step for step in book.steps.values() if step.name in needed]
    stated = [each.formula for step in steps if not (step.says and step.value) for each in step.written()]
    parts = [part for formula in stated + conditions for part in formula.walk()]
    used = {part.name for part in parts if isinstance(part, Call | OverLines)}
    used |= {"missing" for part in parts if isinstance(part, IsMissing)}
    used |= {"none" for step in steps if step.may_be_none}
    heading = "The policy is these steps. Arithmetic is exact: round nothing unless a step says so."
    notation = [sentence for name, sentence in _FUNCTIONS.items() if name in used]
    return ["\n".join([heading, *notation]), *("\n".join(_step(step)) for step in steps)]


def _step(step: Step) -> Iterator[str]:
    name = f"{step.name}, for each line" if step.each_line else step.name
    if step.value:
        yield f"{name}: {step.says or step.value.text}"
        return
    start = f"{name}: {step.says} It is" if step.says else f"{name}:"
    if not (grid := step.grid):
        yield f"{start} given by the first of these rules that holds."
        for rule in step.rules:
            when = f"if {rule.when.text}, then" if rule.when else "otherwise"
            yield f"- {rule.id}: {when} {rule.then.text}" + (f" ({rule.says})" if rule.says else "")
        return
    yield f"{start} the number in the first row that holds{', and the first column' if grid.columns else ''}."
    if grid.columns:
        yield f"Columns, in order: {' | '.join(column.text for column in grid.columns)}"
    for row, numbers in zip(grid.rows, grid.values, strict=True):
        cells = ("none" if number is None else decimal_text(number) for number in numbers)
        yield f"- {row.text}: {' | '.join(cells)}"


def _answer(book: Rulebook, answer: Answer) -> str:
    options = ", ".join(map(_quoted, answer.options))
    step = answer.step.name if answer.step else ""
    amount = "dollars, as a number" if answer.money else "a number"
    shape = {
        "choice": f"one of {options}",
        "yes_no": "true or false",
        "number": f"{amount}, {_nearness(answer.tolerance)}",
        "line_ids": "a list of the ids of the lines where it holds, or [] if there are none",
        "set": f"a list of all that hold of {options}, or [] if none does",
        "reasons": f"a list of every reason below that holds and leads to your {step}, or [] if none does",
        "text": "text",
        "date": "a date, as YYYY-MM-DD",
        "table": "a list with an object for each row, or [] if there are none",
    }[answer.kind]
    optional = "Give null if there is none." * (answer.optional and answer.kind != "table")
    keys = "Each object has these keys:" * bool(answer.columns)
    parts = (f"- {_quoted(answer.name)}: {shape}.", optional, answer.says, _only_if(book, answer), keys)
    rows = [" ".join(filter(None, parts)), *(f"  {_answer(book, column)}" for column in answer.columns)]
    if answer.kind == "reasons" and answer.step:
        for rule in (rule for rule in answer.step.rules if rule.reason):
            always = "" if rule.when else f" (holds whenever {step} is {rule.then.text})"
            rows.append(f"  - {_quoted(rule.id)}{always}" + (f": {rule.says}" if rule.says else ""))
    return "\n".join(rows)


def _nearness(tolerance: Tolerance) -> str:
    digits = " and to at least 4 significant digits" if tolerance.asks_for_digits else ""
    return f"to within {decimal_text(tolerance.within)}{digits}" if tolerance.within else "exact"


def _only_if(book: Rulebook, answer: Answer) -> str:
    if not answer.only_if:
        return ""
    # Beside a policy, the steps are only the answer key, and the model has not heard of them.
    parts = answer.only_if.formula.walk()
    steps = {part.step.name for part in parts if isinstance(part, StepValue)}
    if book.policy and steps - {each.name for each in book.answers}:
        return "Give null if it does not apply."
    return f"Give null unless {answer.only_if.text}."
