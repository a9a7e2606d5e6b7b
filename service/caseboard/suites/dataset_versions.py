"""Which version of which data set some cases are, and whether its rulebook has moved on."""

from collections.abc import Collection, Iterable, Sequence

from caseboard.schemas.datasets import DatasetVersion, OlderRulebook
from caseboard.store.database import AnyRow, Transaction
from caseboard.suites.parts import SuitePart

# An upload that changes the key takes the place of the rulings before it.
_OF_SETS = """
    SELECT s.id, d.name, d.version, d.key, r.name AS rulebook, r.version AS rulebook_version,
        CASE WHEN s.held_out OR source.held_out THEN 'held_out' WHEN d.held_out > 0 THEN 'working' ELSE 'all'
        END AS cases,
        (
            SELECT change ->> 'cause' = 'rulings'
            FROM json_array_elements(d.key_changes) WITH ORDINALITY AS changes (change, place)
            WHERE change ->> 'cause' <> 'rulebook' AND (change ->> 'changed_cases')::int > 0
            ORDER BY place DESC LIMIT 1
        ) IS TRUE AS corrected,
        (
            SELECT max(later.version) FROM datasets AS later, json_array_elements(later.key_changes) AS change
            WHERE later.tenant_id = d.tenant_id AND later.name = d.name AND later.version > d.version
                AND (change ->> 'version')::int = later.version AND change ->> 'cause' = 'rulings'
                AND (change ->> 'changed_cases')::int > 0
        ) AS corrected_in
    FROM case_sets AS s JOIN case_sets AS source ON source.id = coalesce(s.source_id, s.id)
    JOIN datasets AS d ON d.id = source.dataset_id
    LEFT JOIN rulebooks AS r ON r.id = source.rulebook_id
    WHERE s.id = ANY(:ids)
"""
_BEHIND = """
    SELECT s.id, newest.version AS newest_rulebook_version, latest.version AS newest_version,
        latest.task_id = r.name || '@' || newest.version AS is_upgraded
    FROM case_sets AS s JOIN case_sets AS source ON source.id = coalesce(s.source_id, s.id)
    JOIN datasets AS d ON d.id = source.dataset_id
    JOIN rulebooks AS r ON r.id = source.rulebook_id
    CROSS JOIN LATERAL (
        SELECT max(version) AS version FROM rulebooks
        WHERE tenant_id = r.tenant_id AND name = r.name AND archived_at IS NULL
    ) AS newest
    CROSS JOIN LATERAL (
        SELECT version, task_id FROM datasets WHERE tenant_id = d.tenant_id AND name = d.name
        ORDER BY version DESC LIMIT 1
    ) AS latest
    WHERE s.id = ANY(:ids) AND newest.version > r.version
"""


def uploaded_sets(parts: Iterable[SuitePart]) -> list[int]:
    return [part.case_set_id for part in parts if part.stored and not part.scores_only]


async def datasets_by_set(db: Transaction, set_ids: Collection[int]) -> dict[int, DatasetVersion]:
    """Leaves out the case sets that belong to no data set."""
    rows = await db.rows(_OF_SETS, ids=list(set_ids)) if set_ids else []
    return {row.id: _version(row) for row in rows}


async def datasets_of(db: Transaction, parts: Sequence[SuitePart]) -> list[DatasetVersion]:
    found = await datasets_by_set(db, set_ids := uploaded_sets(parts))
    return [found[id_] for id_ in set_ids if id_ in found]


async def older_rulebooks(db: Transaction, by_set: dict[int, DatasetVersion]) -> dict[int, OlderRulebook]:
    """Finds those of these data sets whose rulebook has a later version in use."""
    set_ids = [id_ for id_, dataset in by_set.items() if dataset.rulebook]
    return {
        row.id: OlderRulebook(
            by_set[row.id], row.newest_rulebook_version, row.newest_version, row.is_upgraded
        )
        for row in (await db.rows(_BEHIND, ids=set_ids) if set_ids else [])
    }


def _version(row: AnyRow) -> DatasetVersion:
    return DatasetVersion(**{name: getattr(row, name) for name in DatasetVersion.__struct_fields__})
