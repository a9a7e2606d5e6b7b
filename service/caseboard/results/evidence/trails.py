"""How the key of some cases came about: its corrections, what they did to each score, and any holdout."""

from collections.abc import Sequence

from msgspec import convert, to_builtins
from msgspec.structs import replace
from sqlalchemy import func, select, update

from caseboard.datasets.queries import find_dataset, matching
from caseboard.results.evidence.scope import counted_episodes, scopes_of_models
from caseboard.schemas.datasets import DatasetDetail
from caseboard.schemas.reviews import AppliedRuling, Holdout, KeyChange, KeySample, ScoreChange, Trail
from caseboard.stats.error_bounds import exact_interval
from caseboard.store.database import TenantTransaction
from caseboard.store.deleted import KEPT_SQL
from caseboard.store.tables.episodes import episodes
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.reviews import rulings
from caseboard.store.tables.suites import case_sets, datasets
from caseboard.suites.holdouts import find_holdout
from caseboard.suites.parts import SuitePart, read_parts
from caseboard.suites.queries import dataset_suite_name, find_suite

MOST_RULINGS = 1000
INPUTS_SQL = "md5(CAST(CAST(data AS jsonb) - 'recorded' - 'recorded_only' - 'withheld' AS text))"
"""Is the same for two rows of `cases` that differ in their keys alone."""

_UNSETTLED = """
    SELECT id, name, version FROM datasets, LATERAL (SELECT key_changes -> -1 AS last) AS change
    WHERE tenant_id = :tenant_id AND (last ->> 'version')::int = version
        AND (last ->> 'is_settled')::boolean IS NOT TRUE AND name = coalesce(:name, name) AND EXISTS (
            SELECT FROM json_array_elements(last -> 'scores') AS score
            WHERE score ->> 'model' = coalesce(:model, score ->> 'model')
        )
    ORDER BY id
"""
_SEEN = f"""
    WITH sides AS (
        SELECT {INPUTS_SQL} AS inputs, 1 AS held FROM cases WHERE case_set_id = :set_id
        UNION ALL
        SELECT {INPUTS_SQL}, 0 FROM cases WHERE (case_set_id, number) IN (
            SELECT e.case_set_id, e.case_number
            FROM case_sets AS s JOIN episodes AS e ON e.case_set_id = s.id
            JOIN model_revisions AS m ON m.id = e.revision_id AND m.provider <> 'baseline'
            WHERE s.tenant_id = :tenant_id AND s.dataset_id IS NOT NULL AND s.probe IS NULL AND NOT s.sealed
                AND split_part(s.task_id, '@', 1) = split_part(:task_id, '@', 1) AND {KEPT_SQL}
                AND NOT (s.held_out AND s.dataset_id IN (SELECT id FROM datasets WHERE name = :name))
        )
    )
    SELECT coalesce(sum(held), 0)::int
    FROM (SELECT sum(held) AS held FROM sides GROUP BY inputs HAVING min(held) = 0) AS seen
"""


async def read_trails(
    db: TenantTransaction, parts: Sequence[SuitePart], *, with_rulings: bool
) -> list[Trail]:
    """Gives one for each data set behind the parts. It has a holdout only if the part is the held-out one."""
    trails = []
    for part in (part for part in parts if part.stored):
        named = select(*datasets.c["name", "version"], case_sets.c.held_out).join(case_sets)
        if found := await db.first(named.where(case_sets.c.id == part.case_set_id)):
            reference = dataset_suite_name(found.name, found.version)
            trail = await read_trail(db, reference, with_holdout=found.held_out)
            trails.append(trail if with_rulings else replace(trail, rulings=[]))
    return trails


async def read_trail(db: TenantTransaction, reference: str, *, with_holdout: bool = True) -> Trail:
    dataset = await find_dataset(db, reference)
    changes = await read_changes(db, dataset.suite)
    newest = await find_dataset(db, dataset.name)
    later = await read_changes(db, newest.suite) if newest.version > dataset.version else []
    ruling, made = rulings.c, [each.version for each in changes if each.cause == "rulings"]
    applied = (
        select(rulings, ruling.ruled_by.label("by"))
        .where(ruling.tenant_id == db.tenant_id, ruling.dataset == dataset.name, ruling.version.in_(made))
        .order_by(ruling.changes_key.desc(), ruling.version.desc(), ruling.id)
    )
    return Trail(
        dataset=dataset.suite,
        changes=changes,
        sample=key_sample([each for each in changes if each.cause == "rulings"]),
        rulings=await db.rows_as(AppliedRuling, applied.limit(MOST_RULINGS)) if made else [],
        later_changes=[each for each in later if each.version > dataset.version],
        erased_count=dataset.erased_count,
        holdout=await _holdout(db, dataset) if with_holdout else None,
    )


async def read_changes(db: TenantTransaction, suite: str) -> list[KeyChange]:
    """The scores after its own change are read from its results. Those of earlier ones were kept."""
    row = await db.one(select(*datasets.c["version", "key_changes"]).where(matching(db, suite)))
    changes = convert(row.key_changes, list[KeyChange])
    if changes and (last := changes[-1]).version == row.version and last.scores and not last.is_settled:
        rescored = {
            (each.model, each.revision): each for each in await scores_on(db, suite, copies_only=True)
        }
        for score in last.scores:
            if (after := rescored.get((score.model, score.revision))) and after.cases == score.cases:
                score.after, score.errors_after = after.before, after.errors_before
    return changes


async def settle_changes(db: TenantTransaction, *, name: str | None = None, model: str | None = None) -> None:
    """Keeps the scores after each change as they stand. Call it before any result changes for another cause.

    The scores before were kept when the key changed, so that cause would pass for the key's doing.
    The keywords narrow it to one data set, or to the changes that one model was scored on.
    """
    for row in await db.rows(_UNSETTLED, tenant_id=db.tenant_id, name=name, model=model):
        changes = await read_changes(db, dataset_suite_name(row.name, row.version))
        changes[-1].is_settled = True
        await db.execute(
            update(datasets).where(datasets.c.id == row.id).values(key_changes=to_builtins(changes))
        )


async def scores_on(db: TenantTransaction, suite: str, *, copies_only: bool = False) -> list[ScoreChange]:
    """Gives each model's score over all its results there, as `before`. Baselines are left out."""
    [part], model, scores = read_parts((await find_suite(db, suite)).parts), model_revisions.c, []
    has_results = select(episodes.c.id).where(
        episodes.c.status == "graded",
        episodes.c.revision_id == model.id,
        episodes.c.case_set_id == part.case_set_id,
    )
    for scope in await scopes_of_models(
        db, db.tenant_id, (model.provider != "baseline") & has_results.exists()
    ):
        episode = counted_episodes(scope, [part]).c
        by_case = select(
            func.avg(episode.score).label("score"), func.count().filter(~episode.solved).label("errors")
        )
        case = (
            by_case.where(*[episode.origin_id.is_not(None)] * copies_only)
            .group_by(episode.case_number)
            .subquery()
            .c
        )
        cases, mean, errors = await db.one(
            select(func.count(), func.avg(case.score), func.count().filter(case.errors > 0))
        )
        if cases:
            found = {"cases": cases, "before": round(mean, 10), "errors_before": int(errors)}
            scores.append(ScoreChange(model=scope.name, revision=scope.revision, **found))
    return sorted(scores, key=lambda each: (each.model, each.revision))


def key_sample(reviews: Sequence[KeyChange]) -> KeySample | None:
    if not reviews:
        return None
    ruled, wrong = sum(each.sample_ruled for each in reviews), sum(each.sample_wrong for each in reviews)
    # What one review leaves of its sample is drawn again by the next.
    drawn = so_far = 0
    for each in reviews:
        drawn, so_far = max(drawn, so_far + each.sample_drawn), so_far + each.sample_ruled
    return KeySample(
        drawn=drawn, ruled=ruled, wrong=wrong, interval=exact_interval(wrong, ruled) if ruled else None
    )


async def _holdout(db: TenantTransaction, dataset: DatasetDetail) -> Holdout | None:
    if not (dataset.holdout_suite and (kept := await find_holdout(db, dataset.name))):
        return None
    [part] = read_parts((await find_suite(db, dataset.holdout_suite)).parts)
    seen = await db.value(
        _SEEN, set_id=part.case_set_id, tenant_id=db.tenant_id, task_id=dataset.task_id, name=dataset.name
    )
    return Holdout(
        suite=dataset.holdout_suite,
        share=kept.share,
        cases=dataset.held_out,
        evaluations=kept.evaluations,
        unsealed_at=kept.unsealed_at,
        unsealed_by=kept.unsealed_by,
        seen_cases=seen,
    )
