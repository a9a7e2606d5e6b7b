"""A rulebook as a task."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from math import inf

from msgspec.structs import replace

from caseboard.errors import Invalid
from caseboard.tasks import tables
from caseboard.tasks.contract import Action, Case, Grade, Json, MarkedValue
from caseboard.tasks.probes.case_file import CaseFile, ProbedTask
from caseboard.tasks.reviews import ReviewedTask, Spot, from_json, values_from_json
from caseboard.tasks.rulebooks import baselines, cases, findings, prompts, replies, spots
from caseboard.tasks.rulebooks.book import Answer, BookField, Row, Rulebook
from caseboard.tasks.rulebooks.cases import KnownTexts
from caseboard.tasks.rulebooks.diagnosis import diagnose
from caseboard.tasks.rulebooks.draws import undrawable
from caseboard.tasks.rulebooks.equality import write_action, write_value
from caseboard.tasks.rulebooks.findings import glossary_of
from caseboard.tasks.rulebooks.formulas import NO_LINE, CaseError, Step
from caseboard.tasks.rulebooks.generation import Generator, Search
from caseboard.tasks.rulebooks.key import Key, Solution, by_record, by_rules, under_record, unrecorded
from caseboard.tasks.rulebooks.marks import Marks, mark, weights
from caseboard.tasks.rulebooks.numbers import Number
from caseboard.tasks.rulebooks.probing import RulebookFile
from caseboard.tasks.rulebooks.replies import ReplyReader
from caseboard.tasks.rulebooks.row_pairing import MAX_ROWS_WITH_ONE_KEY, rows_by_key
from caseboard.tasks.rulebooks.thresholds import NEAR_TAG, is_near
from caseboard.tasks.rulebooks.work import Facts, OverBudget, Work
from caseboard.tasks.rulebooks.working import worked_steps
from caseboard.tasks.tables import BadCase, Columns, Difference, Entry, Line, without_ids

ENVIRONMENT = "rulebooks"


class RulebookTask(ReviewedTask, ProbedTask):
    """Its id is `NAME@VERSION` once it is stored. Its `version` is that of its prompts."""

    environment = ENVIRONMENT
    grader_version = 2

    def __init__(self, book: Rulebook, task_id: str | None = None) -> None:
        self.book = book
        self.id = task_id or book.name
        self.version = book.version
        self.name = book.title
        verb = "Read" if book.reads_documents else "Decide"
        self.description = f"{verb} one case, and give: {', '.join(answer.name for answer in book.answers)}."
        self._policy, self._reply_format = prompts.policy_text(book), prompts.reply_format(book)
        self._weights = weights(book)
        self._reader = ReplyReader(book)
        self.system_prompt = prompts.system_prompt(book, self._policy, self._reply_format)
        self.action_schema = replies.action_schema(book)
        self.asks_confidence = book.asks_confidence
        self.weights = {name: float(share) for name, share in self._weights.items()}
        self.strategies = baselines.strategies(book)
        self.stakes = findings.stakes_of(book)
        self.glossary = glossary_of(book)
        self.has_long_answers = self.has_large_cases = any(answer.kind == "table" for answer in book.answers)
        # An upload's record must have the first of these, unless it is read from a document.
        recordable = sorted(
            (each for each in book.answers if not each.is_field), key=lambda each: not each.has_rule
        )
        self.columns = Columns(
            [_column(field) for field in book.fields.values()],
            [_column(field) for field in book.lines.values()],
            [_recorded_column(answer) for answer in recordable],
            has_rules=any(answer.has_rule for answer in book.answers) or not recordable,
            day_first=book.day_first,
        )
        self._read_answers = {each.name for each in book.answers if each.is_read and not each.has_rule}
        self._recorded_beside_steps = bool(book.steps) and any(each.is_only_recorded for each in book.answers)

    @cached_property
    def why_no_seeds(self) -> str | None:
        """None if it generates cases. Otherwise it works on uploaded ones alone."""
        if not self.book.steps:
            return "It has no steps, so its answers must be recorded."
        if self.book.reads_documents:
            return "Its answers are read from documents."
        if names := undrawable(self.book):
            return f"These fields have no `range` or `samples`: {', '.join(names[:12])}."
        return None

    def require_seeds(self) -> None:
        if self.why_no_seeds:
            raise Invalid(
                f"The rulebook {self.id} cannot generate cases. {self.why_no_seeds} "
                f"Upload some as a data set (`caseboard datasets upload FILE --task {self.id}`), "
                "and evaluate on those.",
                code="needs_dataset",
                field="tasks",
            )

    @cached_property
    def generator(self) -> Generator:
        self.require_seeds()
        return Generator(self.book)

    def generate(self, seed: int) -> Case:
        return cases.write_case(self.book, Search(self.generator, seed).find())

    def context(self, case: Case) -> dict[str, Json]:
        return {"case": case["case"], "policy": self._policy, "reply_format": self._reply_format}

    def inputs(self, case: Case) -> Json:
        return without_ids(case["case"], "lines", self.book.line_id_key) if self.book.lines else case["case"]

    def prompt(self, case: Case) -> str:
        return prompts.case_prompt(self.book, case["case"])

    def photos(self, case: Case) -> Sequence[str]:
        seen = case["case"]
        holders = [(self.book.fields, seen), *((self.book.lines, line) for line in seen.get("lines", ()))]
        return [
            id_
            for fields, values in holders
            for name, field in fields.items()
            if field.type == "attachments"
            for id_ in values.get(name) or ()
        ]

    def read_action(self, case: Case, value: Json) -> Action | None:
        return self._reader.read(value, cases.line_ids(self.book, case["case"]))

    def expected(self, case: Case) -> Action:
        return write_action(self.book, self._solve(case).key)

    def grade(self, case: Case, action: Action) -> Grade:
        book, solution = self.book, self._solve(case)
        marks = Marks(book, action, solution.key, solution.ungraded)
        solved = not marks.wrong
        lists = [action[each.name] for each in book.answers if each.kind == "line_ids"]
        named = {id_: None for ids in lists for id_ in ids or ()}
        return Grade(
            score=self._weighted(marks.earned),
            solved=solved,
            components={name: float(share) for name, share in marks.earned.items()},
            items=findings.items_of(book, action, solution.key, solution.work, solved=solved),
            harm={} if solved else findings.harm_of(book, solution, action, marks.wrong),
            diagnoses=() if solved else diagnose(book, solution, action, marks.wrong, self._known_texts),
            unknown_ids=tuple(sorted(named.keys() - solution.facts.line_ids)),
            fields=tuple(marks.fields()),
            tables=tuple(marks.tables()),
        )

    def grade_no_answer(self, case: Case) -> Grade:
        marks = self._marks(case, None)
        return replace(
            super().grade_no_answer(case), fields=tuple(marks.fields()), tables=tuple(marks.tables())
        )

    def marked_values(self, case: Case, action: Action | None) -> Sequence[MarkedValue]:
        return list(self._marks(case, action).values())

    def withheld(self, case: Case) -> Mapping[str, Json]:
        return dict(case.get("withheld", {}))

    def ungraded(self, case: Case) -> Mapping[str, int]:
        if not ("recorded" in case or self._recorded_beside_steps):
            return {}
        solution = self._solve(case)
        counts = Counter(solution.ungraded)
        for table in (each for each in self.book.answers if each.kind == "table"):
            # A table that nobody keyed in counts as one row of values.
            rows = [{}] if counts.pop(table.name, 0) else solution.key.get(table.name, ())
            counts.update(
                f"{table.name}.{each.name}" for row in rows for each in table.columns if each.name not in row
            )
        return counts

    def score(self, case: Case, action: Action) -> float:
        """A grade's score alone, which spares the diagnoses."""
        return self._weighted(self._marks(case, action).earned)

    def tags(self, case: Case) -> Sequence[str]:
        work = self._solve(case).work
        return [*{rule.id: None for rule in work.decided.values()}, *[NEAR_TAG] * is_near(work)]

    def working(self, case: Case) -> Sequence[str]:
        _, key, ruled, work, _ = self._solve(case)
        lines = list(worked_steps(self.book, work, ruled)) if ruled else []
        if self._follows_record(case.get("recorded", {})):
            record = ", ".join(f"{name} {cases.value_text(value)}" for name, value in key.items())
            lines.append(f"Graded against the record: {record}.")
        return lines

    def case_file(self) -> CaseFile:
        return RulebookFile(self, self.book)

    def make_case(self, entry: Entry) -> Case:
        book, facts, recorded = self.book, self._facts(entry), cases.record_of_entry(self.book, entry)
        needed = [each.name for each in self.columns.answers[:1] if each.name not in self._read_answers]
        if needed and self._follows_record(recorded) and (first := needed[0]) not in recorded:
            raise BadCase(f"The case has no record of `{first}`, its first answer.", field=first)
        try:
            key = self._keys(facts, recorded)[0]
        except CaseError as error:
            on_line = error.line != NO_LINE and error.field not in book.fields
            raise BadCase(
                str(error), field=error.field, line=facts.line_ids[error.line] if on_line else None
            ) from None
        except OverBudget as error:
            raise BadCase(str(error)) from None
        for table in (each for each in book.answers if each.kind == "table" and each.name in key):
            if max(map(len, rows_by_key(table, key[table.name]).values()), default=0) > MAX_ROWS_WITH_ONE_KEY:
                raise BadCase(
                    f"Over {MAX_ROWS_WITH_ONE_KEY:,} rows of `{table.name}` have no key, or the same. "
                    "In the rulebook, give the table a `key` that tells them apart.",
                    field=table.name,
                )
        return cases.write_case(book, facts, recorded)

    def unrecorded(self, entry: Entry) -> Iterable[str]:
        with suppress(BadCase, CaseError, OverBudget):
            key, work = self._keys(self._facts(entry), cases.record_of_entry(self.book, entry))
            return unrecorded(self.book, work, key)
        return ()

    def differences(self, entry: Entry) -> Iterator[Difference]:
        """A record is not compared where the rules give no answer, or the answer does not apply."""
        with suppress(BadCase, CaseError, OverBudget):
            key = by_rules(self.book, Work(self._facts(entry)))
            recorded = cases.exact_values(entry.recorded)
            for answer in (
                answer for answer in self.book.answers if answer.has_rule and answer.name in recorded
            ):
                given = cases.value_to_json(recorded[answer.name])
                if mark(answer, given, key) not in (None, 1):
                    yield Difference(answer.name, given, write_value(answer, key[answer.name]))

    def entry_of(self, case: Case) -> Entry:
        columns, facts = self.columns, cases.all_fields(case)
        return Entry(
            values_from_json(columns.fields, facts),
            [
                Line(line[self.book.line_id_key], values_from_json(columns.lines, line))
                for line in facts.get("lines", ())
            ],
            values_from_json(columns.answers, case.get("recorded", {})),
        )

    def keyed_values(self, case: Case) -> dict[Spot, Json]:
        return dict(spots.keyed_values(self.book, self._solve(case).key))

    def departures(self, case: Case, action: Action) -> dict[Spot, Json]:
        return dict(spots.departures(self.book, self._solve(case).key, action))

    def field_at(self, case: Case, spot: Spot) -> tables.Field | None:
        answer = spots.answer_at(self.book, spot)
        if answer is None or answer.kind == "table":
            return None
        field = _recorded_column(answer)
        if answer.kind == "line_ids":
            return replace(field, type="set", values=cases.line_ids(self.book, cases.all_fields(case)))
        return field

    def is_same(self, spot: Spot, one: Json, other: Json) -> bool:
        answer = spots.answer_at(self.book, spot)
        return answer is not None and spots.is_same(answer, one, other)

    def corrected(self, case: Case, values: Mapping[Spot, Json]) -> Entry:
        entry, due = self.entry_of(case), self.expected(case)
        fields, lines, recorded = dict(entry.fields), entry.lines, dict(case.get("recorded", {}))
        named = {spot.field.partition(".")[0] for spot in values}
        changed = [each for each in self.book.answers if each.name in named]
        by_the_rules = not self._follows_record(recorded)
        if any(each.has_rule for each in changed) and by_the_rules:
            # A record takes the place of all the rules, so it must keep what they gave.
            ruled = self._solve(case).key
            recorded |= {
                each.name: due[each.name]
                for each in self.book.answers
                if each.has_rule and each.name in ruled
            }
        # What went with an overruled value would contradict the ruling. A record must have the first answer.
        steps = {each.step.name for each in changed if each.step and each.kind != "reasons"}
        for answer in (each for each in self.book.answers[1:] if each not in changed):
            is_its_reason = answer.kind == "reasons" and answer.step and answer.step.name in steps
            if is_its_reason or (by_the_rules and steps & answer.uses):
                recorded.pop(answer.name, None)
        for answer in changed:
            if answer.kind == "table":
                rows = spots.corrected_rows(answer, due[answer.name] or (), values)
                if answer.is_field:
                    lines = self._with_rows(lines, rows)
                else:
                    recorded[answer.name] = list(rows.values())
            elif answer.is_field:
                fields[answer.name] = from_json(
                    _column(self.book.fields[answer.name]), values[Spot(answer.name)]
                )
            else:
                recorded[answer.name] = values[Spot(answer.name)]
        return Entry(fields, lines, values_from_json(self.columns.answers, recorded))

    def _with_rows(self, lines: Sequence[Line], rows: Mapping[int, Row]) -> list[Line]:
        """Gives the withheld lines that these rows, by their places, stand for."""
        blank, taken = dict.fromkeys(self.book.lines), {line.id for line in lines}
        free_ids = (id_ for number in count(len(lines)) if (id_ := f"L{number}") not in taken)
        return [
            replace(line, fields=line.fields | values_from_json(self.columns.lines, row))
            for place, row in rows.items()
            for line in [lines[place] if place < len(lines) else Line(next(free_ids), blank)]
        ]

    def best_constant_score(self, some_cases: Sequence[Case]) -> float | None:
        """Gives None where answers are read from documents, for which the search knows no marks."""
        if any(answer.is_read for answer in self.book.answers):
            return None
        return baselines.best_constant_score(self.book, [self.key_of(case) for case in some_cases])

    def key_of(self, case: Case) -> Key:
        return self._solve(case).key

    def _facts(self, entry: Entry) -> Facts:
        return self._known_texts.respell(cases.facts_of_entry(entry))

    @cached_property
    def _known_texts(self) -> KnownTexts:
        return KnownTexts(self.book)

    def _weighted(self, earned: dict[str, Number]) -> float:
        return float(sum(self._weights[name] * share for name, share in earned.items()))

    def _marks(self, case: Case, action: Action | None) -> Marks:
        solution = self._solve(case)
        return Marks(self.book, action or dict.fromkeys(self.weights), solution.key, solution.ungraded)

    def _follows_record(self, recorded: Key) -> bool:
        """Whether a record takes the place of the rules, and does not just give what no rule does."""
        if not self.columns.has_rules:
            return True
        return bool(recorded) and any(each.has_rule and each.name in recorded for each in self.book.answers)

    def _keys(self, facts: Facts, recorded: Key) -> tuple[Key, Work]:
        """Finds the key, and gives it with the work that its `only_if`s read."""
        book = self.book
        if self._follows_record(recorded):
            work, key = under_record(book, facts, recorded), {}
        else:
            key = by_rules(book, work := Work(facts))
        if keyed := recorded | cases.asked_fields(book, facts):
            key |= by_record(book, work, keyed)
        return key, work

    def _solve(self, case: Case) -> Solution:
        book, recorded = self.book, cases.read_record(self.book, case)
        facts = cases.read_facts(book, cases.all_fields(case))
        key, work = self._keys(facts, recorded)
        if not self._follows_record(recorded):
            ungraded = unrecorded(book, work, key) if self._recorded_beside_steps else []
            return Solution(facts, key, key if book.steps else None, work, ungraded)
        ungraded = unrecorded(book, work, key)
        with suppress(CaseError, OverBudget):
            if book.steps:
                return Solution(facts, key, by_rules(book, work := Work(facts)), work, ungraded)
        return Solution(facts, key, None, Work(facts), ungraded)


def _column(field: BookField) -> tables.Field:
    signed = field.type == "money" and field.range is not None and field.range[0] < 0
    bounds = (-inf, inf) if signed else None
    column = tables.Field(
        field.name, field.type, field.optional, field.values, field.says, bounds, field.range
    )
    return replace(column, is_compared=not field.shown)


def _recorded_column(answer: Answer, *, pairs_rows: bool = False) -> tables.Field:
    type_: tables.FieldType = "set" if answer.kind == "reasons" else answer.kind
    return tables.Field(
        answer.name,
        "money" if answer.money else type_,
        not pairs_rows,
        answer.options,
        answer.says,
        bounds=(-inf, inf) if answer.money else None,
        may_be_blank=answer.optional,
        has_no_rule=answer.is_only_recorded,
        columns=[_recorded_column(column, pairs_rows=column in answer.key) for column in answer.columns],
        never_empty=answer.kind == "reasons" and answer.only_if is not None,
        never_empty_with=_with_reasons(answer.step) if answer.kind == "reasons" and answer.step else None,
        is_compared=True,
    )


def _with_reasons(step: Step) -> tuple[str, list[str]]:
    """Gives a step's name, and those of its values that always have a reason."""
    without = {rule.then.text for rule in step.rules if not rule.reason}
    return step.name, [rule.then.text for rule in step.rules if rule.then.text not in without]
