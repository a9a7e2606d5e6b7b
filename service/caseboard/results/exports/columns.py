"""Which columns a table of episodes has, and each episode's cells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from msgspec import Struct, structs
from sqlalchemy import select

from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError
from caseboard.evaluations.queries import find_evaluation
from caseboard.results.episodes.filters import case_sets_of_task
from caseboard.results.episodes.records import case_inputs, narrowed_to, table_fields
from caseboard.results.exports.versions import VERSION_COLUMNS, version_cells
from caseboard.schemas.episodes import EpisodeFilter, EpisodeRow, GradedItem
from caseboard.schemas.exports import ExportedEpisode, ExportOptions
from caseboard.store.database import Database, TenantTransaction
from caseboard.store.tables.suites import case_sets, datasets
from caseboard.suites.cases import CaseHandle, CaseLoader, CaseNumber
from caseboard.suites.catalog import PinnedTask, find_case_sets
from caseboard.suites.dataset_versions import datasets_by_set
from caseboard.suites.holdouts import require_unsealed
from caseboard.suites.parts import read_parts, require_open
from caseboard.suites.queries import find_suite
from caseboard.tasks.confidence import graded_answers
from caseboard.tasks.counts import ERRORS, VERDICTS, row_verdicts, total_of

_SAMPLED_CASES = 26
_OTHER_INPUTS = "input.other"
_SCALARS = {"string", "number", "integer", "boolean", "null"}
_OF_UPLOADS = (*VERSION_COLUMNS, "rescored_from")
_OF_THE_EPISODE = (
    *(name for name in EpisodeRow.__struct_fields__ if name not in _OF_UPLOADS),
    *("input_tokens", "output_tokens", "task_version", "grader_version", "components", "harm"),
    *("tags", "diagnoses", "reply", "action", "expected", "prompt_status"),
)
_COUNTS = (*(f"values.{verdict}" for verdict in VERDICTS), *(f"fields.{verdict}" for verdict in ERRORS))
_OF_THE_ITEM = tuple(f"item.{name}" for name in GradedItem.__struct_fields__)
_READABLE = (
    "id",
    "model",
    "revision",
    "case_id",
    "repeat",
    "status",
    "outcome",
    "score",
    "diagnoses",
    "reply",
)
# Every item of an episode would repeat these, which may be long.
_NOT_ON_ITEMS = (
    "reply",
    "action",
    "expected",
    "components",
    "harm",
    "cost_usd",
    "input_tokens",
    "output_tokens",
)


class _Sources(Struct):
    tasks: set[PinnedTask]
    has_uploads: bool
    groups: list[str] = []
    recorded: list[str] = []
    some_cases: list[CaseHandle] = []


async def column_names(
    database: Database, tenant_id: UUID, wanted: EpisodeFilter, options: ExportOptions
) -> list[str]:
    async with database.tenant(tenant_id) as db:
        sources = await _sources(db, wanted, with_cases=options.inputs)
    return await in_thread(_names, sources, options)


def rows_of(episode: ExportedEpisode, names: Sequence[str], *, items: bool) -> Iterator[dict[str, object]]:
    """An episode with no items, such as an unanswered one, still has a row."""
    cells = _episode_cells(episode)
    parts = {
        "action": episode.action or {},
        "expected": episode.expected or {},
        "input": episode.inputs or {},
    }
    each_item: Sequence[GradedItem | None] = episode.items if items else ()
    for item in each_item or [None]:
        row = cells | (
            _prefixed("item", structs.asdict(item) | {"tags": " ".join(item.tags)}) if item else {}
        )
        for prefix, fields in parts.items():
            row |= _prefixed(prefix, narrowed_to(item.id, fields) if item else fields)
        # A field that the sampled cases lacked has no column of its own, and must not be lost.
        other = {
            name[6:]: value for name, value in row.items() if name.startswith("input.") and name not in names
        }
        row[_OTHER_INPUTS] = other or None
        yield {name: row.get(name) for name in names}


def _episode_cells(episode: ExportedEpisode) -> dict[str, object]:
    usages = [each.usage for each in episode.submissions if each.usage]
    return {
        **structs.asdict(episode),
        "error": episode.error and f"{episode.error.code}: {episode.error.message}",
        "input_tokens": sum(usage.input_tokens for usage in usages) if usages else None,
        "output_tokens": sum(usage.output_tokens for usage in usages) if usages else None,
        "tags": " ".join(episode.tags),
        "diagnoses": " ".join(episode.diagnoses),
        "reply": episode.submissions[-1].reply if episode.submissions else None,
        **version_cells([episode.dataset] if episode.dataset else []),
        **_count_cells(episode),
        **_prefixed("group", episode.groups or {}),
        **_prefixed("recorded", episode.recorded or {}),
    }


def _count_cells(episode: ExportedEpisode) -> dict[str, object]:
    """Counts the values with each verdict, and names the fields and tables with each kind of error."""
    if not (episode.fields or episode.tables):
        return {}
    counts = [*episode.fields, *map(row_verdicts, episode.tables)]
    named: dict[str, str] = {
        verdict: " ".join(each.name for each in counts if getattr(each, verdict)) for verdict in ERRORS
    }
    return _prefixed("values", structs.asdict(total_of(episode.fields, episode.tables))) | _prefixed(
        "fields", named
    )


def _prefixed(prefix: str, fields: Mapping[str, object]) -> dict[str, object]:
    return {f"{prefix}.{name}": value for name, value in fields.items()}


async def _sources(db: TenantTransaction, wanted: EpisodeFilter, *, with_cases: bool) -> _Sources:
    if wanted.evaluation or wanted.suite:
        source = await (
            find_evaluation(db, wanted.evaluation)
            if wanted.evaluation
            else find_suite(db, wanted.suite or "")
        )
        require_open(parts := read_parts(source.parts))
        await require_unsealed(db, set_ids := [part.case_set_id for part in parts])
    else:
        set_ids = await db.values(select(case_sets.c.id).where(~case_sets.c.sealed))
    if wanted.task:
        set_ids = list(set(set_ids).intersection(await case_sets_of_task(db, wanted.task)))
    sets = await find_case_sets(db, set_ids)
    tasks = {each.task for each in sets.values()}
    has_uploads = bool(await datasets_by_set(db, set_ids))
    if not with_cases:
        return _Sources(tasks, has_uploads)
    groups = await db.values(select(datasets.c.groups).join(case_sets).where(case_sets.c.id.in_(set_ids)))
    recorded = await db.values(
        """
        SELECT DISTINCT jsonb_object_keys(recorded) FROM cases
        WHERE case_set_id = ANY(:ids) AND jsonb_typeof(recorded) = 'object'
        """,
        ids=[each.source_id for each in sets.values()],
    )
    one_set_a_task = {each.task: set_id for set_id, each in sorted(sets.items())}.values()
    numbers = [CaseNumber(set_id, number) for set_id in one_set_a_task for number in range(_SAMPLED_CASES)]
    handles = await CaseLoader().load(db, numbers)
    existing = [
        each
        for number, each in zip(numbers, handles, strict=True)
        if each.stored or not sets[number.case_set_id].stored
    ]
    return _Sources(tasks, has_uploads, [name for names in groups for name in names], recorded, existing)


def _names(sources: _Sources, options: ExportOptions) -> list[str]:
    """A column for each plain field of an answer, so that a spreadsheet can work with the amounts."""
    names = list(_READABLE if options.format == "markdown" else _OF_THE_EPISODE)
    if options.items:
        names = [name for name in names if name not in _NOT_ON_ITEMS] + list(_OF_THE_ITEM)
    answers: set[str] = set()
    for pinned in sources.tasks:
        with suppress(CaseboardError):  # Results outlive the plug-in that made them.
            answers.update(_answer_fields(graded_answers(pinned.load()), of_items=options.items))
    if options.format != "markdown":
        names += [f"{side}.{name}" for name in sorted(answers) for side in ("action", "expected")]
    if options.format != "markdown" and not options.items:
        names += _COUNTS
    if options.inputs:
        names += [f"input.{name}" for name in _input_fields(sources.some_cases, of_items=options.items)]
        names += [_OTHER_INPUTS, *(f"group.{name}" for name in sources.groups)]
        names += [f"recorded.{name}" for name in sorted(sources.recorded)]
    if sources.has_uploads:
        names += _OF_UPLOADS
    return list(dict.fromkeys(names))


def _answer_fields(schemas: Mapping[str, Any], *, of_items: bool) -> Iterator[str]:
    for name, field in schemas.items():
        kind = field.get("type", "object") if isinstance(field, Mapping) else "object"
        if name not in _OF_THE_EPISODE and _SCALARS.issuperset([kind] if isinstance(kind, str) else kind):
            yield name
        elif of_items and kind == "array":
            yield from field.get("items", {}).get("properties", ())


def _input_fields(handles: Iterable[CaseHandle], *, of_items: bool) -> Iterator[str]:
    for handle in handles:
        with suppress(Exception):  # A broken task costs its columns, and not the export.
            inputs = case_inputs(handle.task.context(handle.case))
            yield from table_fields(inputs) if of_items else inputs
