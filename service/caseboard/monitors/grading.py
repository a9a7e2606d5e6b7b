"""Grades one logged case with its task's own grader: by a person's check, or else by the rules."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from uuid import UUID

import msgspec
from msgspec.structs import asdict, replace

from caseboard.datasets.entries import differences_of
from caseboard.files.problems import BadCell
from caseboard.monitors.rows import CaseRow, CaseRuling, Dispute, Graded, Logged, Values, digest
from caseboard.results.analysis.decisions import decides, dollars_overlap, is_error
from caseboard.review.values import in_blind_order, read_value
from caseboard.tasks import BadCase, Case, Entry, Field, Json, Line, TableTask
from caseboard.tasks.contract import Action, Grade
from caseboard.tasks.counts import errors_counted
from caseboard.tasks.reviews import ReviewedTask, Spot, values_from_json

_LONGEST_RIVAL = 5000


def live_answers(task: TableTask) -> list[Field]:
    """Lists what a log may give for a whole case: the answers, and the fields that a model reads."""
    asked = task.action_schema.get("properties", ())
    read = [each for each in task.columns.fields if each.is_compared and each.name in asked]
    return [*task.columns.answers, *(replace(each, optional=True) for each in read)]


class Grader:
    """Its methods run the task's code, and raise `BadCase` where a case can have no right answer."""

    def __init__(self, task: TableTask) -> None:
        self.task, self._columns = task, task.columns
        declared = task.columns
        self._live = live_answers(task)
        self._without_rule = {each.name for each in declared.answers if each.has_no_rule}
        self._choices = {
            each.name for each in (*self._live, *declared.line_answers) if each.type in ("choice", "yes_no")
        }
        asked = task.action_schema.get("properties", {})
        # A table of withheld lines is asked for, though no log can give it.
        lists = [name for name, schema in asked.items() if self._live and schema.get("type") == "array"]
        self._asked = list(
            dict.fromkeys([*(each.name for each in self._live or declared.line_answers), *lists])
        )
        fields = (*declared.fields, *declared.lines)
        # Documents are not in a log, so cases that look alike there need not be.
        self._reads_documents = any(each.type == "attachments" and not each.optional for each in fields)
        self._reads_documents |= not declared.has_rules and any(each.type == "attachments" for each in fields)
        version = task.id if "@" in task.id else f"{task.id} version {task.version}"
        self._version_mark = f"task:{version}, grader {task.grader_version}"

    def regraded(self, row: CaseRow) -> CaseRow:
        assert row.logged
        graded = self.grade(row.key, row.logged, row.rulings)
        graded.was_wrong |= row.was_wrong
        return replace(row, **asdict(graded))

    def grade(self, key: UUID, logged: Logged, rulings: Sequence[CaseRuling] = ()) -> Graded:
        entry = self._entry(logged)
        given = self.task.record_of(
            _with_record(entry, logged.answered, self._live, self._columns.line_answers)
        )
        given = dict.fromkeys(logged.answered.get("", ())) | given
        names = {*given, *(name for values in logged.answered.values() for name in values)}
        result = Graded(
            by_rules=self._columns.has_rules and bool(names - self._without_rule),
            checked=bool(logged.check),
            ruled_on=bool(rulings) and not logged.check,
            unit=key
            if self._reads_documents
            else digest(msgspec.json.encode([logged.day, *logged.fields.values()])),
            marks=[self._version_mark, *self._marks_of(logged, names)],
        )
        case = self.task.make_case(entry) if self._columns.has_rules else None
        if case is not None:
            result.marks += [f"tag:{tag}" for tag in self.task.tags(case)]
        keyed = self._keyed(entry, case, logged.check, rulings)
        checked = {name for values in logged.check.values() for name in values}
        if keyed is None or not (result.by_rules or names & checked):
            return result
        unchecked = (names if case is None else names & self._without_rule) - checked
        result.marks += [f"ungraded:{name}" for name in sorted(unchecked)]
        is_whole = names.issuperset(self._asked)
        action = self._action(keyed, given, is_whole=is_whole)
        grade = self.task.grade(keyed, action)
        result.graded = True
        result.wrong = result.was_wrong = self._is_error(grade)
        if result.wrong:
            self._describe_error(result, keyed, action, grade)
            if not logged.check:
                result.dispute = self._dispute(keyed, action, rulings, result.too_much + result.too_little)
        elif case is not None and keyed is not case:
            result.was_wrong = self._is_error(
                self.task.grade(case, self._action(case, given, is_whole=is_whole))
            )
        return result

    def case_of(self, logged: Logged, rulings: Sequence[CaseRuling] = ()) -> Case:
        """Gives the case as the rules and these rulings have it."""
        entry = self._entry(logged)
        case = self.task.make_case(entry)
        return self._keyed(entry, case, {}, rulings) or case

    def _entry(self, logged: Logged) -> Entry:
        def read(fields: Sequence[Field], values: dict[str, Json]) -> dict[str, object]:
            return values_from_json(fields, {each.name: values.get(each.name) for each in fields})

        lines = [Line(id_, read(self._columns.lines, values)) for id_, values in logged.fields.items() if id_]
        return Entry(read(self._columns.fields, logged.fields[""]), lines)

    def _marks_of(self, logged: Logged, names: set[str]) -> Iterator[str]:
        yield from (f"group:{name}: {value}" for name, value in logged.groups.items())
        yield from (f"ungraded:{name}" for name in self._asked if name not in names)
        answers = ((name, value) for values in logged.answered.values() for name, value in values.items())
        yield from {
            f"answer:{name}: {_word(value)}": None for name, value in answers if name in self._choices
        }

    def _keyed(
        self, entry: Entry, case: Case | None, check: Values, rulings: Sequence[CaseRuling]
    ) -> Case | None:
        """The rules complete a check, so that one of the decision alone cannot hide a wrong rate."""
        task, declared = self.task, self._columns
        if not check:
            if rulings and case is not None and isinstance(task, ReviewedTask):
                values = {Spot(each.dispute.field, each.dispute.row): each.ruling.value for each in rulings}
                return task.make_case(task.corrected(case, values))
            return case
        checked = _with_record(entry, check, declared.answers, declared.line_answers)
        if case is None:
            return task.make_case(checked)
        if kept := {name: value for name, value in checked.recorded.items() if name in self._without_rule}:
            case = task.make_case(replace(entry, recorded=kept))
        if not (differences := differences_of(task, checked)):
            return case
        if isinstance(task, ReviewedTask):
            ruled = task.corrected(
                case, {Spot(each.answer, each.line or ""): each.recorded for each in differences}
            )
            lines = [
                replace(line, recorded=by_rules.recorded | line.recorded)
                for line, by_rules in zip(checked.lines, ruled.lines, strict=True)
            ]
            checked = replace(checked, recorded=ruled.recorded | checked.recorded, lines=lines)
        return task.make_case(checked)

    def _action(self, case: Case, given: Json, *, is_whole: bool) -> Action:
        """An answer that the log has no column for is taken to be right."""
        value = given if is_whole else _over(self.task.expected(case), given, by_line=not self._live)
        if (action := self.task.read_action(case, value)) is None:
            raise BadCase("The task cannot read the live answer.")
        return action

    def _is_error(self, grade: Grade) -> bool:
        stakes = self.task.stakes
        decisions = (each for each in grade.items if stakes.decision_item in (None, each.id))
        harms = any(map(grade.harm.get, (*stakes.critical, *stakes.too_much, *stakes.too_little)))
        harms |= decides(stakes) and any(each.given != each.expected for each in decisions)
        return is_error(stakes, grade.diagnoses, solved=grade.solved, harms=harms)

    def _describe_error(self, result: Graded, case: Case, action: Action, grade: Grade) -> None:
        stakes = self.task.stakes
        result.critical = any(map(grade.harm.get, stakes.critical))
        result.too_much = self._dollars(grade, stakes.too_much)
        result.too_little = self._dollars(grade, stakes.too_little)
        fields = set(errors_counted(grade))
        if not fields and isinstance(self.task, ReviewedTask):
            fields = {spot.field for spot in self.task.departures(case, action)}
        result.marks += [f"cause:{code}" for code in dict.fromkeys(grade.diagnoses)]
        result.marks += [f"field:{name}" for name in sorted(fields)]

    def _dollars(self, grade: Grade, harms: Sequence[str]) -> float:
        amounts = [grade.harm.get(name, 0) for name in harms]
        return max(amounts, default=0) if dollars_overlap(self.task.stakes) else sum(amounts)

    def _dispute(
        self, case: Case, action: Action, rulings: Sequence[CaseRuling], dollars: float
    ) -> Dispute | None:
        """Gives the first value in doubt. Once a person has ruled against one, the error is settled."""
        if not isinstance(task := self.task, ReviewedTask):
            return None
        departures, keyed = task.departures(case, action), task.keyed_values(case)
        if any(Spot(each.dispute.field, each.dispute.row) in departures for each in rulings):
            return None
        for spot, given in departures.items():
            if field := task.field_at(case, spot):
                return Dispute(spot.field, spot.row, _rivals(field, keyed.get(spot), given), dollars)
        return None


def _rivals(field: Field, keyed: Json, given: Json) -> list[Json]:
    if field.type in ("choice", "yes_no"):
        return [*(field.values or (True, False)), *[None] * field.may_be_blank]
    rivals = [keyed]
    with suppress(BadCell):
        if len(str(given)) <= _LONGEST_RIVAL:
            rivals.append(read_value(field, given))
    return in_blind_order(rivals)


def _with_record(
    entry: Entry, record: Values, answers: Sequence[Field], line_answers: Sequence[Field]
) -> Entry:
    def read(fields: Sequence[Field], id_: str) -> dict[str, object]:
        values = record.get(id_, {})
        # A file's reader gives a rate as a float, where other numbers are decimals.
        rates = {each.name: values[each.name] for each in fields if each.is_rate and each.name in values}
        return values_from_json(fields, values) | rates

    lines = [replace(line, recorded=read(line_answers, line.id)) for line in entry.lines]
    return Entry(entry.fields, lines, read(answers, ""))


def _over(due: Action, given: Json, *, by_line: bool) -> Action:
    """Where answers are `by_line`, each list has an object for each line, in the lines' order."""
    if not by_line:
        return due | dict(given)
    return due | {
        name: [(right or {}) | (live or {}) for right, live in zip_longest(due.get(name, ()), lines)]
        for name, lines in given.items()
    }


def _word(value: Json) -> str:
    return "blank" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)
