"""What a file of answers that already exist must look like, given its tasks and its model's `answers`."""

from collections.abc import Mapping, Sequence

from caseboard.agents.answer_files import AnsweredEpisode
from caseboard.agents.states import EpisodeState
from caseboard.errors import Invalid
from caseboard.files.answers import FileShape
from caseboard.files.problems import Problems, printable
from caseboard.paths import path_parts
from caseboard.tasks import Json, TableTask, Task
from caseboard.tasks.answer_maps import AnswerMap, properties_of
from caseboard.tasks.confidence import CONFIDENCE
from caseboard.tasks.play import judge


def shape_for(
    tasks: Sequence[Task], answers: AnswerMap, id_column: str | None, encoding: str | None
) -> FileShape:
    """The answers can be columns only where the suite has one task."""
    task = tasks[0]
    ids, schemas = ["case_id"], _required(task.action_schema) if len(tasks) == 1 else {}
    if len(tasks) == 1 and isinstance(task, TableTask) and (layout := task.columns.layout):
        ids.append(layout.id)
        if layout.lines_per_case == 1 and not answers.sources:
            # The case is one line, so the line's id and answers are the case's.
            ids += layout.line_ids
            [of_line] = [properties_of(each["items"]) for each in schemas.values() if "items" in each] or [{}]
            schemas = {each.name: of_line.get(each.name, {}) for each in task.columns.line_answers}
    id_columns = (id_column,) if id_column else (*dict.fromkeys(ids), "id")
    day_first = task.columns.day_first if isinstance(task, TableTask) else None
    advice = "Name the one that holds the cases' ids (`--id-column NAME`)."
    states = schemas and (task.asks_confidence or answers.names_confidence(task))
    stated = _columns({CONFIDENCE: {"type": "string"}} if states else {}, answers)
    graded = _columns(
        {name: each for name, each in schemas.items() if not states or name != CONFIDENCE}, answers
    )
    return FileShape(id_columns, advice, stated | graded, encoding, day_first, tuple(stated.keys() - graded))


def _required(schema: Mapping[str, Json]) -> dict[str, Json]:
    properties = properties_of(schema)
    return {name: each for name, each in properties.items() if name in schema.get("required", properties)}


def _columns(schemas: Mapping[str, Json], answers: AnswerMap) -> dict[str, Json]:
    """A row with no reply is the reply, so an answer's column is the first name in its path."""
    columns = {}
    for name, schema in schemas.items():
        source = answers.sources.get(name)
        match path_parts(source.path) if source else (name,):
            case (str(column),) if not (source and source.codes):
                columns[column] = schema
            case (str(column), *_) if column != "reply":
                columns[column] = {"type": ["string", "object", "array"]}
    return columns


class ReplyCheck:
    """Finds the files that would leave an evaluation waiting, or score a model 0 for a format of its own."""

    def __init__(self, answers: AnswerMap, problems: Problems) -> None:
        self._answers, self._problems = answers, problems
        self._fitting: set[str] = set()
        self._misfits: dict[str, tuple[str, str]] = {}
        """For a task, or one answer of it, the task and the first reason why a reply did not fit."""

    def see(self, state: EpisodeState, episode: AnsweredEpisode) -> None:
        row, last, handle = episode.rows[-1], episode.submissions[-1], state.handle
        if not last.final:
            cause = "The case ends with a tool call. Give its final answer too, as the next `step`."
            self._problems.add(row, None, cause)
        elif not self._fitting >= {handle.task_id, *self._answers.fit_keys(handle.task)}:
            verdict = judge(handle.task, handle.case, last.turn, self._answers)
            is_json = last.turn.action is not None or (last.turn.reply or "").strip("` \njson")[:1] == "{"
            if verdict.misfit is None:
                self._fitting.add(handle.task_id)
            # With no map, a reply that is not even JSON is only a bad reply.
            elif self._answers.sources or is_json:
                self._misfits.setdefault(handle.task_id, (handle.task_id, f"Row {row}: {verdict.misfit}"))
            self._fitting.update(verdict.fit.confirmed)
            for key, reason in verdict.fit.doubts.items():
                self._misfits.setdefault(key, (handle.task_id, f"Row {row}: {reason}"))

    def raise_if_none_fits(self) -> None:
        for key, (task_id, misfit) in self._misfits.items():
            if key not in self._fitting:
                cure = "Mend" if self._answers.sources else "If the replies have a format of their own, give"
                message = (
                    f"No reply in the file holds the answers of {task_id}. {printable(misfit)} "
                    f"{cure} the map that says where each answer is (`--answers FILE`)."
                )
                raise Invalid(message, code="bad_answers", field="answers")
