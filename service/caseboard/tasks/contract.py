"""What a task provides: cases, a prompt, a reader for answers, and a grader."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from msgspec import Struct

Json: TypeAlias = Any
Case: TypeAlias = dict[str, Json]
"""One problem as plain JSON, hidden facts included. Cases are cached: never change one."""
Action: TypeAlias = dict[str, Json]
"""An answer in the task's own shape, as plain JSON."""
NOT_UNDERSTOOD = "not understood"
"""In an answer or a row: the values that could not be read, by name. Each is None in its own place."""
Observation: TypeAlias = dict[str, Json]
Strategy: TypeAlias = Callable[[Observation], Json]
"""Plays one step from the observation alone. Returns an answer, or `{"tool_calls": [{name, arguments}]}`."""


class Stakes(Struct, frozen=True, kw_only=True):
    """What a task's answers do to the people whose cases they are. Evidence about harm is read through this.

    It names things that grades already hold, so that it applies to stored results without a regrade.
    """

    person: str = "applicant"
    """What the person whose case it is would be called."""
    grant: str | None = None
    """The decision that gives them what they asked for, as an `Item` spells it."""
    refer: str | None = None
    """The decision that hands the case to a person."""
    decision_item: str | None = None
    """The id of the item that holds the decision. With None, every item is one person's decision."""
    pays: bool = False
    """Whether an answer is an amount paid out."""
    too_much: tuple[str, ...] = ()
    """The harms that count dollars wrongly granted or overpaid."""
    too_little: tuple[str, ...] = ()
    """The harms that count dollars wrongly refused or underpaid."""
    critical: tuple[str, ...] = ()
    """The harms that count errors which must never happen."""
    close_calls: tuple[str, ...] = ()
    """The tags of cases that lie close to a threshold."""
    critical_tags: tuple[str, ...] = ()
    """The tags of the cases in which a critical error can happen. With none, it can in any."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Mapping[str, Json]
    """A JSON Schema of the arguments."""


class Item(Struct, frozen=True):
    """The verdict on one part of a case, such as an applicant or a claim line."""

    id: str
    expected: str
    given: str | None
    """The answer's decision, or None if it gave no valid one."""
    correct: bool
    """Whether everything about the item is right, not its decision alone."""
    tags: tuple[str, ...] = ()


ValueVerdict: TypeAlias = Literal["right", "wrong", "missed", "invented", "blank", "ungraded"]
"""`blank`: neither the key nor the reply has a value. `ungraded`: nobody keyed the right one in."""


class FieldCount(Struct, frozen=True):
    """How the values of one answer fared in one episode. A `table.column` counts over paired rows."""

    name: str
    right: int = 0
    wrong: int = 0
    missed: int = 0
    invented: int = 0
    blank: int = 0
    ungraded: int = 0


class TableCount(Struct, frozen=True):
    name: str
    rows: int
    """In the key."""
    rows_right: int = 0
    rows_missed: int = 0
    rows_invented: int = 0
    cells_missed: int = 0
    """The values in the rows that were missed, which no `FieldCount` holds. Likewise the next."""
    cells_invented: int = 0


class MarkedValue(Struct, frozen=True):
    """One answer or cell beside the right one. Both are plain JSON, and None where there is no value."""

    field: str
    """An answer's name, or `table.column`. A whole row that was missed or invented has the table's."""
    verdict: ValueVerdict
    expected: Json
    given: Json
    row: str | None = None
    """What a person would find the row by: its key, or else its number."""


class Grade(Struct, frozen=True):
    score: float
    solved: bool
    components: dict[str, float] = {}
    items: tuple[Item, ...] = ()
    diagnoses: tuple[str, ...] = ()
    """Codes for what went wrong, described in `Task.glossary`. Empty when solved."""
    harm: dict[str, float] = {}
    """What the errors would cost. Names that end in `_usd` are dollars, the others counts."""
    unknown_ids: tuple[str, ...] = ()
    fields: tuple[FieldCount, ...] = ()
    tables: tuple[TableCount, ...] = ()


class Task(ABC):
    """A versioned case generator and grader. Every method is a pure function of its arguments."""

    id: str
    environment: str
    name: str
    description: str
    difficulty: str = "medium"
    version: int = 1
    """Goes up when the cases or the prompt change."""
    grader_version: int = 1
    """Goes up when scoring changes."""
    max_steps: int = 1
    tools: Sequence[Tool] = ()
    system_prompt: str
    action_schema: Mapping[str, Json]
    """A JSON Schema of an answer."""
    weights: Mapping[str, float] = MappingProxyType({})
    """Each component's share of the score."""
    glossary: Mapping[str, str] = MappingProxyType({})
    """A short phrase for every tag, diagnosis and harm that the task reports."""
    strategies: Mapping[str, Strategy] = MappingProxyType({})
    """Ways to play with no model. `rules`, `cautious`, `naive` and `random` back the baselines."""
    tag_shares: Mapping[str, tuple[float, float]] = MappingProxyType({})
    """The lowest and highest share of cases promised for a tag, which the conformance check verifies."""
    paired: bool = False
    """Whether the cases of seeds 2k and 2k + 1 are near copies. Intervals then count by the pair."""
    has_large_cases: bool = False
    """Whether a case takes about 100 KB or more, so that fewer are kept in memory."""
    has_long_answers: bool = False
    """Whether an answer may hold thousands of values, so that more work is allowed for finding it."""
    asks_confidence: bool = False
    """Whether its prompt and schema also ask for a `confidence`, which `read_action` leaves out."""
    stakes: Stakes = Stakes()
    """Which decisions grant or refer, and which harms are dollars or critical."""

    @abstractmethod
    def generate(self, seed: int) -> Case:
        """The case of a seed, which is any whole number from 0 up."""

    @abstractmethod
    def context(self, case: Case) -> dict[str, Json]:
        """What an agent sees before its first step."""

    @abstractmethod
    def read_action(self, case: Case, value: Json) -> Action | None:
        """The answer in a JSON value, tidied, or None if the value has another shape. Never raises."""

    @abstractmethod
    def grade(self, case: Case, action: Action) -> Grade:
        """Score what `read_action` returned."""

    @abstractmethod
    def expected(self, case: Case) -> Action:
        """An answer that scores exactly 1."""

    def read_plain_reply(self, case: Case, text: str) -> Action | None:
        """Reads the text of a reply that holds no answer as JSON. None if it holds none. Never raises."""
        return None

    def grade_no_answer(self, case: Case) -> Grade:
        """Grades a reply that held no answer. It scores 0, and may count every field as missed."""
        return Grade(0.0, False, dict.fromkeys(self.weights, 0.0))

    def marked_values(self, case: Case, action: Action | None) -> Sequence[MarkedValue]:
        """Sets each answer beside the right one, for an episode's page. A table gives only its errors."""
        return ()

    def withheld(self, case: Case) -> Mapping[str, Json]:
        """The fields that are keyed in and never shown, for the page of a graded episode."""
        return {}

    def ungraded(self, case: Case) -> Mapping[str, int]:
        """Counts, by field, the values that apply to a case and that its key does not have."""
        return {}

    def inputs(self, case: Case) -> Json:
        """Gives what a model is asked about, less any ids. Uploaded cases that agree on it count as one."""
        return [self.context(case), list(self.photos(case))]

    def prompt(self, case: Case) -> str:
        """The first user message."""
        return json.dumps(self.context(case), ensure_ascii=False)

    def answer_only_prompt(self) -> str:
        """The system prompt less any request to write reasoning in the reply, which some providers refuse."""
        return self.system_prompt

    def call_tool(self, case: Case, name: str, arguments: Mapping[str, Json]) -> Json:
        """The result of one of `tools`. Bad arguments give `{"error": ...}`, never an exception."""
        return {"error": "This task has no tools."}

    def tags(self, case: Case) -> Sequence[str]:
        """The rules in play in a case."""
        return ()

    def working(self, case: Case) -> Sequence[str]:
        """How the right answer is reached, a line a step."""
        return ()

    def photos(self, case: Case) -> Sequence[str]:
        """The ids of the stored photos that belong to a case."""
        return ()

    def write_reply(self, action: Action) -> str:
        """An answer as the text that the prompt asks for."""
        return json.dumps(action)
