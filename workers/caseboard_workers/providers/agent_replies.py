"""Finds an HTTP agent's answer in its reply, and tells a bad answer from a failure or a wrong path.

It runs the task's code, so it is used in a thread.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, TypeAlias

from msgspec.structs import replace

from caseboard.paths import NotThere, Part, follow, path_parts, write_path
from caseboard.tasks import Json, Task
from caseboard.tasks.answer_maps import AnswerMap
from caseboard.tasks.contract import Case
from caseboard.tasks.play import has_a_value, read_move
from caseboard.tasks.turns import Turn
from caseboard_workers.providers import payloads
from caseboard_workers.providers.agent_failures import (
    Report,
    failing_status,
    is_error_text,
    report_in,
    without_verdicts,
)
from caseboard_workers.providers.calls import Failure, Reply
from caseboard_workers.providers.failures import classify, failure, read_error
from caseboard_workers.providers.http_agent_format import in_agents_words
from caseboard_workers.providers.redaction import Redactor

Found: TypeAlias = Literal["answer", "doubt", "nothing"]
"""What reading came upon: an answer at the path or elsewhere, or text that may be a bad answer."""
_Path: TypeAlias = Sequence[Part]
_MOST_VALUES_SEARCHED = 500
_QUOTED_CHARACTERS = 400
_BESIDE_AN_ANSWER = (
    "An answer stands beside this. If `{}` speaks of the case and not of the call, "
    "have the agent give it another name."
)


class AgentReply:
    """The whole of one successful response, to one step of a case."""

    def __init__(
        self,
        whole: Reply,
        answer_path: str,
        task: Task,
        case: Case,
        sent: Mapping[str, Json],
        redactor: Redactor,
        answers: AnswerMap | None = None,
    ) -> None:
        self._answers = answers if answers and answers.applies_to(task) else None
        self._whole, self._payload, self._path = whole, whole.turn.action, answer_path
        self._task, self._case, self._redactor = task, case, redactor
        self._own: Mapping[str, Json] = task.action_schema.get("properties", {})
        if self._answers:
            starts = (path_parts(source.path)[:1] for source in self._answers.sources.values())
            self._own = {**self._own, **{str(start[0]).lower(): {} for start in starts if start}}
        # An agent may send its request back, and that has examples of answers in it.
        self._sent = [value for value in sent.values() if value and not isinstance(value, int)]
        self.found: Found = "nothing"

    def read(self, *, trusts_path: bool = False, doubts_path: bool = False) -> Reply | Failure:
        """Gives what is to be graded, or the reason why nothing is.

        With `trusts_path`, a bad answer at the path is graded even if a better one stands elsewhere.
        With `doubts_path`, it is graded only if it has a field that the task asks for.
        """
        parts, answer, missing = path_parts(self._path), None, ""
        try:
            answer = follow(self._path, self._payload)
            if not isinstance(answer, str | dict | list):
                found = payloads.encode(answer).decode()
                raise NotThere(f"`{self._path}` is {found}, and not text, an object or a list.")
        except NotThere as error:
            answer, missing = None, str(error)
        envelope, is_answered = list(self._envelope(parts)), self._holds_answer(answer)
        if is_answered:
            envelope = without_verdicts(envelope, self._move(answer))
        for fields in envelope:
            if (report := self._report_in(fields, parts)) and report.is_certain:
                advice = _BESIDE_AN_ANSWER.format(report.name) if is_answered else ""
                return self._failed(report, fields, advice)
        if is_answered:
            self.found = "answer"
            return self._reply(answer)
        if (missing or not trusts_path) and (elsewhere := self._find_answer()):
            self.found = "answer"
            missing = missing or f"`{self._path}` holds no answer to the case."
            return self._misread(f"{missing} There is one at `{write_path(elsewhere[0])}`.", elsewhere[1])
        # Beside some answer, an error in a list is more likely that of a step which the agent got past.
        for _, value in self._values(self._payload, into_lists=not answer):
            if isinstance(value, dict) and (report := self._report_in(value, parts)):
                return self._failed(report, value)
        written = payloads.decode(answer) if isinstance(answer, str) else answer
        at_path = [*payloads.as_objects([written]), *payloads.as_objects(written)]
        for fields in envelope + at_path:
            if report := self._report_in(fields, parts):
                return self._failed(report, fields)
        if isinstance(answer, str) and is_error_text(answer):
            return self._billed(failure("agent_failed", f"It said: {answer[:_QUOTED_CHARACTERS]}"))
        if missing:
            return self._misread(missing)
        needed = self._task.action_schema.get("required") or list(self._own)
        # A reply that does not fit the agent's `answers` is stored, and waits there for them to be mended.
        if (
            doubts_path
            and not self._answers
            and not any(name.lower() in needed for fields in at_path for name in fields)
        ):
            # Text may be a bad answer. An object with other fields is of a shape that must change.
            self.found = "nothing" if at_path else "doubt"
            return self._misread(
                f"`{self._path}` holds no answer to the case, and the agent has yet to give one there. "
                f"An answer has the fields: {', '.join(needed)}."
            )
        return self._reply(answer)

    def _reply(self, answer: Json) -> Reply:
        """Takes out the secrets that the agent sent back, unless that would change its answer."""
        cleaned = self._without_secrets(answer, None)
        if cleaned != answer and self._move(cleaned) == self._move(answer):
            answer = cleaned
        return replace(self._whole, turn=_turn(answer))

    def _find_answer(self) -> tuple[_Path, Json] | None:
        values = self._values(self._payload, into_lists=True)
        return next(((path, value) for path, value in values if self._holds_answer(value)), None)

    def _envelope(self, parts: _Path) -> Iterator[dict[str, Json]]:
        """The objects that speak for the call: the top one, those around the answer, and their `status`."""
        for depth in range(max(1, len(parts))):
            with suppress(NotThere):
                fields = payloads.as_object(follow(write_path(parts[:depth]), self._payload))
                yield fields
                if parts[depth : depth + 1] != ["status"]:
                    yield payloads.as_object(fields.get("status"))

    def _values(self, top: Json, *, into_lists: bool) -> Iterator[tuple[_Path, Json]]:
        """The shallowest values, each with its path."""
        waiting: deque[tuple[_Path, Json]] = deque([([], top)])
        for _ in range(_MOST_VALUES_SEARCHED):
            if not waiting:
                return
            path, value = waiting.popleft()
            if value in self._sent:
                continue
            yield path, value
            items: Json = ()
            if isinstance(value, dict):
                items = value.items()
            elif isinstance(value, list) and into_lists:
                items = enumerate(value)
            room = _MOST_VALUES_SEARCHED - len(waiting)
            nested = (([*path, key], item) for key, item in items if isinstance(item, str | dict | list))
            waiting.extend(islice(nested, max(0, room)))

    def _move(self, value: Json) -> Json:
        """The answer or the tool calls in a value, as the task reads them."""
        if not isinstance(value, str | dict | list):
            return None
        try:
            return read_move(self._task, self._case, _turn(value), self._answers)
        except Exception:
            # A paid reply is kept even if the task fails on it. The grader will meet the fault and report it.
            return [value]

    def _holds_answer(self, value: Json) -> bool:
        move = self._move(value)
        return has_a_value(move) if isinstance(move, dict) else bool(move)

    def _report_in(self, fields: dict[str, Json], parts: _Path) -> Report | None:
        report, own = report_in(fields, parts), self._own
        # A task's answer may itself have a field such as `status`.
        if report and self._holds_answer(fields):
            return report_in({name: item for name, item in fields.items() if name.lower() not in own}, parts)
        return report

    def _failed(self, report: Report, fields: dict[str, Json], advice: str = "") -> Failure:
        told = {report.name: report.value} | {
            name: fields[name] for name in ("message", "detail", "reason", "errorMessage") if fields.get(name)
        }
        said = payloads.encode(told).decode()[:_QUOTED_CHARACTERS]
        # An error may name a cause that has a remedy of its own, such as a rate limit.
        given = fields.get("error") or {"code": failing_status(report.value), "message": said}
        if error := read_error(200, {}, {"error": given}, said.encode()):
            known = in_agents_words(classify(error, None), error)
            if known.code != "provider_error":
                return self._billed(known)
        return self._billed(failure("agent_failed", f"It said: {said} {advice}"))

    def _misread(self, detail: str, answer: Json = None) -> Failure:
        found = self._billed(failure("bad_answer_path", detail))
        return replace(found, kept=payloads.encode(self._without_secrets(self._payload, answer)).decode())

    def _without_secrets(self, value: Json, answer: Json) -> Json:
        """What is kept is shown to readers, and may quote the request. The answer alone stays as it is."""
        if value is answer:
            return value
        if isinstance(value, dict):
            return {name: self._without_secrets(item, answer) for name, item in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(item, answer) for item in value]
        return self._redactor.clean_error(value) if isinstance(value, str) else value

    def _billed(self, found: Failure) -> Failure:
        whole = self._whole
        return replace(
            found,
            message=self._redactor.clean_message(found),
            usage=whole.usage,
            cost_microusd=whole.cost_microusd,
            response=whole.response,
            maybe_billed=found.remedy != "throttle",
        )


def _turn(answer: Json) -> Turn:
    return Turn(reply=answer) if isinstance(answer, str) else Turn(action=answer)
