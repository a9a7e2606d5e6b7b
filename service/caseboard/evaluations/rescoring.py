"""Scores a data set's stored replies on its next version, with no call.

Each evaluation of the old version gets one like it on the new, with its sample, repeats and criteria. So a
run that went badly comes along, and a correction cannot be used to leave it behind.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Select, insert, or_, select

from caseboard.errors import Conflict
from caseboard.formats import model_name
from caseboard.schemas.evaluations import ACTIVE
from caseboard.store.database import AnyRow, TenantTransaction
from caseboard.store.ids import new_id
from caseboard.store.jobs import Plan
from caseboard.store.rows import ModelRow
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.models import model_revisions
from caseboard.store.tables.suites import suites
from caseboard.suites.parts import SuitePart, read_parts
from caseboard.suites.queries import store_suite

_ON_SUITES = evaluations.join(suites, suites.c.id == evaluations.c.suite_id)


async def require_at_rest(db: TenantTransaction, parts: Sequence[SuitePart]) -> None:
    if evaluation_id := await db.value(_active_on(db, parts)):
        raise Conflict(
            f"The evaluation {evaluation_id} is still running on these cases, and its later replies would be "
            "left behind. Let it end, or pause it, and try again. Nothing is lost meanwhile.",
            code="dataset_in_use",
        )


async def is_being_rescored(db: TenantTransaction, parts: Sequence[SuitePart]) -> bool:
    active = _active_on(db, parts).where(evaluations.c.rescored_from.is_not(None))
    return await db.value(active) is not None


def _active_on(db: TenantTransaction, parts: Sequence[SuitePart]) -> Select[UUID]:
    active = select(evaluations.c.id).select_from(_ON_SUITES).where(evaluations.c.status.in_(ACTIVE))
    return active.where(_draws_on(db, [each.case_set_id for each in parts])).limit(1)


async def models_to_rescore(db: TenantTransaction, parts: Sequence[SuitePart]) -> list[ModelRow]:
    """Lists the revisions that have results on the parts, baselines aside."""
    model = model_revisions.c
    graded = select(runs.c.revision_id).select_from(_ON_SUITES.join(runs)).where(runs.c.graded > 0)
    answered = model.id.in_(graded.where(_draws_on(db, [each.case_set_id for each in parts])))
    query = select(model_revisions).where(answered, model.provider != "baseline")
    return await db.rows_as(ModelRow, query.order_by(model.name, model.revision))


async def rescore(
    db: TenantTransaction, old: str, new: str, moves: Mapping[int, SuitePart], asked_anew: Collection[UUID]
) -> tuple[list[UUID], list[str]]:
    """`moves` gives the whole of the new set for each old one. Returns the evaluations, and who was left out.

    Probes are not rescored: they compare replies with each other, and already speak for every version.
    """
    earlier = await db.rows(
        select(evaluations, suites.c.name, suites.c.parts)
        .select_from(_ON_SUITES)
        .where(_draws_on(db, moves))
        .order_by(evaluations.c.id)
    )
    runs_of, left_out, made = defaultdict(list), set(), []
    for run in await db.rows(
        select(runs, *model_revisions.c["name", "revision", "provider"])
        .join(model_revisions)
        .where(
            runs.c.evaluation_id.in_(
                select(evaluations.c.id).select_from(_ON_SUITES).where(_draws_on(db, moves))
            )
        )
        .where(runs.c.graded > 0)
        .order_by(runs.c.position)
    ):
        if run.revision_id in asked_anew:
            left_out.add(model_name(run.name, run.revision))
        else:
            runs_of[run.evaluation_id].append(run)
    # The order of ids is that of history, and those made in one millisecond would be in none.
    wanted = [each for each in earlier if runs_of[each.id]]
    for evaluation, evaluation_id in zip(wanted, sorted(new_id() for _ in wanted), strict=True):
        parts = [_moved(part, moves, old, new) for part in read_parts(evaluation.parts)]
        suite = await store_suite(db, _renamed(evaluation.name, old, new), parts)
        await _submit(db, evaluation_id, evaluation, suite.id, runs_of[evaluation.id])
        made.append(evaluation_id)
    return made, sorted(left_out)


def _draws_on(db: TenantTransaction, set_ids: Collection[int]) -> ColumnElement[bool]:
    holds_one = or_(*(suites.c.parts.contains([{"case_set_id": each}]) for each in set_ids))
    return (evaluations.c.tenant_id == db.tenant_id) & holds_one


def _moved(part: SuitePart, moves: Mapping[int, SuitePart], old: str, new: str) -> SuitePart:
    if (whole := moves.get(part.case_set_id)) is None:
        return part
    _, slash, dataset = part.task_id.partition("/")
    return replace(
        whole,
        task_id=whole.task_id + slash + _renamed(dataset, old, new) * bool(slash),
        count=part.count,
        seeds=part.seeds,
        erased=part.erased,
    )


def _renamed(suite: str, old: str, new: str) -> str:
    """A suite with a name of its own becomes `NAME~DATASET@2`."""
    renamed, found = re.subn(rf"(?<![^~]){re.escape(old)}(?![0-9])", new, suite)
    return renamed if found else f"{suite}~{new}"


async def _submit(
    db: TenantTransaction, evaluation_id: UUID, earlier: AnyRow, suite_id: UUID, its_runs: Sequence[AnyRow]
) -> None:
    await db.execute(
        insert(evaluations).values(
            id=evaluation_id,
            tenant_id=db.tenant_id,
            suite_id=suite_id,
            repeats=earlier.repeats,
            reuse=True,
            # It has no contest of its own, but its results are those of runs that were stopped.
            stop_early=earlier.stop_early,
            label=earlier.label,
            criteria=earlier.criteria,
            rescored_from=earlier.rescored_from or earlier.id,
        )
    )
    rescoring = [
        {
            "id": new_id(),
            "tenant_id": db.tenant_id,
            "evaluation_id": evaluation_id,
            "revision_id": run.revision_id,
            "position": position,
            "total": run.total,
            "held_back": run.total if earlier.stop_early else 0,
            # A baseline costs nothing, and may follow rules that its prompt does not show. It plays again.
            "rescored_from": None if run.provider == "baseline" else run.id,
            "last_reply_at": run.last_reply_at,
        }
        for position, run in enumerate(its_runs)
    ]
    await db.execute(insert(runs).values(rescoring))
    db.enqueue(Plan(db.tenant_id))
