"""Reads a rulebook's file, and refuses it with every slip that can be told apart."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from caseboard.tasks.confidence import CONFIDENCE
from caseboard.tasks.rulebooks import read_values as read
from caseboard.tasks.rulebooks.book import NEWEST_VERSION, Answer, BookField, Rulebook
from caseboard.tasks.rulebooks.examples import Example, try_examples
from caseboard.tasks.rulebooks.formulas import Step, StepValue, Written
from caseboard.tasks.rulebooks.parser import UsesRefusedName, Vocabulary
from caseboard.tasks.rulebooks.policy_files import policy_of
from caseboard.tasks.rulebooks.read_answers import AnswerReader, settle_roles
from caseboard.tasks.rulebooks.read_fields import declare, read_field
from caseboard.tasks.rulebooks.read_steps import StepReader
from caseboard.tasks.yaml_nodes import Node, Slip, Slips, read_yaml

MAX_STEPS = 500
MAX_RULES = 2_000
MAX_TITLE_LENGTH = 200
NAME = re.compile("[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_KEYS = (
    "format",
    "name",
    "title",
    "dates",
    "policy",
    "fields",
    "lines",
    "assume",
    "steps",
    "answers",
    "confidence",
    "examples",
)
_TEXT_KEYS = ("title", "policy", "says", "values", "samples")


def read_rulebook(text: str, version: int = NEWEST_VERSION) -> Rulebook:
    """Reads a rulebook that was accepted, under the `version` that it was stored with.

    Raises `Invalid`, whose `errors` are `{line, cause}`. The examples are not tried.
    """
    return _Reader(text, version).book


def read_with_examples(text: str, *, is_new: bool = True) -> tuple[Rulebook, list[Example]]:
    """Reads a rulebook, and refuses it if it fails an example.

    A new one is also refused if YAML cut one of its texts, or if its `policy` is only a file's name.
    """
    reader = _Reader(text, NEWEST_VERSION, is_new=is_new)
    examples = try_examples(reader.book, reader.items("examples"), reader.slips)
    reader.slips.raise_if_any()
    return reader.book, examples


class _Reader:
    def __init__(self, text: str, version: int, *, is_new: bool = False) -> None:
        # The same rulebook saved on another system is the same version.
        source = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        source = source if source.endswith("\n") else source + "\n"
        self.slips = Slips("rulebook")
        self._keys: dict[str, Node] = {}
        self._scope = Vocabulary()
        self._named_at: dict[str, int] = {}
        with self.slips.noting():
            root = read_yaml(source)
            if is_new:
                self._refuse_cut_texts(root)
            self._read_outline(root)
        self.slips.raise_if_any()
        name, title, policy = self._heading(is_new=is_new)
        fields, lines = self._fields("fields"), self._fields("lines")
        steps = self._steps()
        assumptions, answers = self._assumptions(), self._answers(fields, lines, version)
        day_first, asks_confidence = self._day_first(), self._asks_confidence()
        self._check_withheld(fields | lines)
        self.slips.raise_if_any()
        digest = hashlib.sha256(source.encode()).hexdigest()
        self.book = Rulebook(
            name, title, source, digest, policy, fields, lines, assumptions, steps, answers, day_first
        )
        self.book.asks_confidence = asks_confidence
        settle_roles(self.book)

    def items(self, key: str) -> list[Node]:
        return self._keys[key].items() if key in self._keys else []

    def _entries(self, key: str) -> list[Node]:
        return list(self._keys[key].entries().values()) if key in self._keys else []

    @contextmanager
    def _noting(self) -> Iterator[None]:
        with self.slips.noting(), suppress(UsesRefusedName):
            yield

    def _refuse_cut_texts(self, root: Node) -> None:
        """Any other value that is cut is no longer valid, and is refused for that."""
        for node in root.walk():
            if node.comment and (node.key in _TEXT_KEYS or node.text().count("'") % 2):
                with self.slips.noting():
                    node.whole_text()

    def _read_outline(self, root: Node) -> None:
        """What must be right before the parts can be read, the limits first."""
        if (stated := root.entries().get("format")) and stated.text().strip() != "1":
            raise stated.slip("This release reads `format: 1`. Upgrade Caseboard, or remove the line.")
        keys = root.entries(_KEYS, required=("name", "fields", "answers"))
        self._keys = {key: node for key, node in keys.items() if not node.is_null or key == "name"}
        if len(steps := self._entries("steps")) > MAX_STEPS:
            raise steps[MAX_STEPS].slip(f"A rulebook has at most {MAX_STEPS} steps.")
        firsts = [step.value.get("first") for step in steps if isinstance(step.value, dict)]
        rules = [rule for first in firsts if first and isinstance(first.value, list) for rule in first.value]
        if len(rules) > MAX_RULES:
            raise rules[MAX_RULES].slip(f"A rulebook has at most {MAX_RULES:,} rules.")
        self._scope.has_lines = bool(self._entries("lines"))
        if not (self._entries("fields") or self._scope.has_lines):
            raise keys["fields"].slip("`fields` is empty. Add one, as in `amount: {type: money}`.")
        if not self._entries("answers"):
            raise keys["answers"].slip("`answers` is empty. Name what the model must give.")
        for key in ("assume", "examples"):
            self.items(key)

    def _heading(self, *, is_new: bool) -> tuple[str, str, str]:
        name = title = policy = ""
        with self._noting():
            if not NAME.fullmatch(name := self._keys["name"].text().strip()):
                cause = "`name` takes up to 64 letters, digits, dots, _ and -, as in purchase-loans."
                raise self._keys["name"].slip(cause)
        with self._noting():
            title = read.sentence(self._keys, "title") or name
            if title != name and (len(title) > MAX_TITLE_LENGTH or read.CONTROL.search(title)):
                raise self._keys["title"].slip(f"`title` is one line of up to {MAX_TITLE_LENGTH} characters.")
        with self._noting():
            policy = policy_of(self._keys["policy"], is_new=is_new) if "policy" in self._keys else ""
        return name, title, policy

    def _day_first(self) -> bool | None:
        with self._noting():
            if "dates" in self._keys:
                return read.one_of(self._keys["dates"], ("month_first", "day_first")) == "day_first"
        return None

    def _asks_confidence(self) -> bool:
        with self._noting():
            if (node := self._keys.get(CONFIDENCE)) and node.yes_no():
                if any(answer.key.casefold() == CONFIDENCE for answer in self._entries("answers")):
                    raise node.slip("One of the answers is named `confidence` too. Rename that answer.")
                return True
        return False

    def _check_withheld(self, fields: dict[str, BookField]) -> None:
        withheld = [name for name, field in fields.items() if not field.shown]
        if withheld and not any(
            each.shown and each.type in ("attachments", "text") for each in fields.values()
        ):
            cause = (
                f"`{withheld[0]}` is not shown, and the case has no document to find it in. "
                "Add a field such as `document: {type: attachments}`."
            )
            with self._noting():
                raise Slip(self._named_at[withheld[0]], cause)

    def _claim(self, node: Node) -> None:
        """Until it has been read whole, formulas that use the name are passed over."""
        if line := self._named_at.get(node.key):
            raise node.slip(f"The name `{node.key}` is taken at line {line}. Choose another.")
        self._named_at[node.key] = node.line
        self._scope.barred[node.key] = None
        read.check_name(node)

    def _fields(self, key: str) -> dict[str, BookField]:
        fields = {}
        for node in self._entries(key):
            with self._noting():
                self._claim(node)
                fields[node.key] = read_field(node)
                declare(self._scope, fields[node.key], each_line=key == "lines")
        return fields

    def _steps(self) -> dict[str, Step]:
        scope, reader, steps = self._scope, StepReader(self._scope, self.slips), {}
        for node in self._entries("steps"):
            below = f"The step `{node.key}` is further down, at line {node.line}. Move it above this one."
            scope.barred.setdefault(node.key, below)
        for node in self._entries("steps"):
            with self._noting():
                self._claim(node)
                scope.barred[node.key] = f"The step `{node.key}` cannot use itself, only the steps above it."
                try:
                    step = reader.read(node)
                finally:
                    scope.barred[node.key] = None
                if step:
                    steps[step.name] = step
                    scope.names[step.name] = StepValue(step.type, (), 1, 0, step)
        return steps

    def _assumptions(self) -> tuple[Written, ...]:
        found = []
        for node in self.items("assume"):
            with self._noting():
                found.append(read.formula(node, self._scope, each_line=self._scope.has_lines, kind="yes/no"))
        return tuple(found)

    def _answers(
        self, fields: dict[str, BookField], lines: dict[str, BookField], version: int
    ) -> tuple[Answer, ...]:
        reader = AnswerReader(
            self._scope, fields, lines, has_steps=bool(self._entries("steps")), version=version
        )
        answers = []
        for index, node in enumerate(self._entries("answers")):
            with self._noting():
                answers.append(reader.read(node, first=index == 0))
            self._scope.barred.setdefault(node.key, f"`{node.key}` cannot be used in a formula.")
        return tuple(answers)
