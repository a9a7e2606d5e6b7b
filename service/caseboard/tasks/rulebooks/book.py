"""A rulebook once it has been read and checked."""

from typing import Literal, TypeAlias

from msgspec import Struct

from caseboard.tasks.contract import Json
from caseboard.tasks.rulebooks.formulas import Formula, Rule, Step, Value, Written
from caseboard.tasks.rulebooks.numbers import Number
from caseboard.tasks.rulebooks.tolerance import Tolerance
from caseboard.tasks.spelling.texts import Match
from caseboard.tasks.tables import FieldType

AnswerKind: TypeAlias = Literal[
    "choice", "yes_no", "number", "line_ids", "set", "reasons", "text", "date", "table"
]
Row: TypeAlias = dict[str, Json]
"""One row of a table, in a key or a reply."""
LIST_KINDS = ("line_ids", "set", "reasons")
LINES = "lines"
NEWEST_VERSION = 2


class BookField(Struct, frozen=True):
    name: str
    type: FieldType
    says: str = ""
    optional: bool = False
    range: tuple[Value, Value] | None = None
    values: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()
    shown: bool = True
    """False if it is keyed in but withheld, so that a model must find it in the documents."""


class Answer(Struct, eq=False):
    name: str
    kind: AnswerKind
    weight: Number = 1
    says: str = ""
    options: tuple[str, ...] = ()
    """A choice's or a set's values, or the ids of the rules that count as reasons."""
    step: Step | None = None
    members: tuple[Formula, ...] = ()
    """For each of a set's values, whether the set holds it."""
    money: bool = False
    tolerance: Tolerance = Tolerance()
    only_if: Written | None = None
    favourable: str | bool | None = None
    refer: str | bool | None = None
    at_stake: str | None = None
    uses: frozenset[str] = frozenset()
    """The fields and steps that its value may need."""
    optional: bool = False
    """Whether its right value may be none."""
    match: Match = "text"
    columns: "tuple[Answer, ...]" = ()
    key: "tuple[Answer, ...]" = ()
    """The columns by which a table's rows are paired."""
    is_field: bool = False
    """Whether it asks for a withheld field, or for the withheld lines."""
    is_read: bool = False
    """Whether it is read from a document, rather than decided."""
    pays: bool | None = None
    """Whether it is money that is paid out. None only until the whole rulebook has been read."""

    @property
    def has_rule(self) -> bool:
        return bool(self.step or self.members)

    @property
    def is_only_recorded(self) -> bool:
        return not (self.has_rule or self.is_field)


class Rulebook(Struct, eq=False):
    name: str
    title: str
    source: str
    """The file's text, with Unix line ends."""
    digest: str
    """The SHA-256 of `source`, in hex."""
    policy: str
    fields: dict[str, BookField]
    lines: dict[str, BookField]
    assumptions: tuple[Written, ...]
    steps: dict[str, Step]
    answers: tuple[Answer, ...]
    day_first: bool | None = None
    asks_confidence: bool = False

    @property
    def version(self) -> int:
        """The version of its prompts. Version 2 differs from 1 only in asking for a small number's digits."""
        values = [each for answer in self.answers for each in answer.columns or [answer]]
        return 2 if any(each.tolerance.asks_for_digits for each in values) else 1

    @property
    def withholds(self) -> bool:
        return not all(field.shown for field in (*self.fields.values(), *self.lines.values()))

    @property
    def withholds_lines(self) -> bool:
        """Whether a model is not even told how many there are."""
        return bool(self.lines) and not any(field.shown for field in self.lines.values())

    @property
    def reads_documents(self) -> bool:
        return self.withholds or any(answer.is_read for answer in self.answers)

    @property
    def rules(self) -> list[Rule]:
        return [rule for step in self.steps.values() for rule in step.rules]

    @property
    def decision(self) -> Answer | None:
        """The first answer that says which value grants or refers, else the first choice or yes/no."""
        choices = [
            answer for answer in self.answers if answer.kind in ("choice", "yes_no") and not answer.is_read
        ]
        marked = [answer for answer in choices if (answer.favourable, answer.refer) != (None, None)]
        return next(iter(marked or choices), None)

    @property
    def line_id_key(self) -> str:
        """Where a line keeps its id, beside its fields."""
        return "line id" if "id" in self.lines else "id"
