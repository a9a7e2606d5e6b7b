"""Real calls to a model, to find out whether it works. The API asks for them, and a worker makes them."""

import asyncio
import time
from datetime import date, timedelta
from uuid import UUID

import msgspec
from sqlalchemy import delete, func, insert, select, text, update

from caseboard.cleaning import clean_json
from caseboard.concurrency.limiter import RETRY_SECONDS
from caseboard.errors import Conflict, Invalid, TooMany
from caseboard.evaluations.caps import require_bounded_cost
from caseboard.execution.ledger import Account, Bill, budget_left, charge_unconfirmed, correct
from caseboard.models.queries import find_revision
from caseboard.schemas.models import ModelCheck
from caseboard.store.database import Database, TenantTransaction, Transaction
from caseboard.store.ids import new_id
from caseboard.store.jobs import OF_THE_JOBS_TENANT, CheckModels
from caseboard.store.locks import Lock
from caseboard.store.rows import ModelRow
from caseboard.store.tables.models import model_checks as checks
from caseboard.store.tables.models import model_revisions as revisions
from caseboard.store.tables.tenants import tenants
from caseboard.suites.cases import CaseHandle, CaseLoader
from caseboard.suites.catalog import PinnedTask, find_task, usable_tasks
from caseboard.tasks.rulebooks.task import RulebookTask

CALL_SECONDS = 60
WORKER_SECONDS = 20
CHECKS_EACH = 16
"""How many of a tenant's checks may be under way at once."""
_LONGEST_SECONDS = 2 * WORKER_SECONDS + CALL_SECONDS
_POLL_SECONDS = 0.1
# Far from the seeds that suites use, so that a check shows an agent no case that it is ranked on.
_TRIAL_SEED = 987_654_321
# A data set with attachments has two sets: the first with them, and the second without.
_UPLOADED_CASE = """
    SELECT c.case_set_id, c.number AS case_number FROM case_sets AS s
    JOIN LATERAL (SELECT case_set_id, number FROM cases WHERE case_set_id = s.id LIMIT 1) AS c ON true
    WHERE s.tenant_id = :tenant_id AND s.task_id = :task_id AND NOT s.deleted AND NOT s.held_out
    ORDER BY s.dataset_id DESC, CASE WHEN :with_documents THEN s.id ELSE -s.id END LIMIT 1
"""


class Reservation(msgspec.Struct, frozen=True):
    month: date
    microusd: int | None


def is_tried_on_a_case(model: ModelRow) -> bool:
    """Only a real case shows whether a template, a prompt or `answers` fit."""
    return bool(model.http or model.prompt or model.answers)


async def request_check(db: TenantTransaction, reference: str, task_id: str | None = None) -> UUID:
    """Commit this, then pass the id to `await_check`."""
    model = await find_revision(db, reference, field="model")
    if model.base_url is None:
        message = f"{model.name!r} has no endpoint, so there is nothing to call."
        raise Conflict(message, code="no_endpoint", field="model")
    if task_id is not None:
        if not is_tried_on_a_case(model):
            message = "Only an HTTP agent, an own prompt or `answers` is checked on a case. Leave task out."
            raise Invalid(message, field="task")
        task_id = (await find_task(db, task_id)).id
    budget = await db.value(select(tenants.c.monthly_budget_microusd).where(tenants.c.id == db.tenant_id))
    if budget is not None:
        require_bounded_cost([model], "The monthly budget", field="model")
    # Kept for longer than the idempotency keys that lead to them.
    await db.execute(delete(checks).where(checks.c.created_at < func.now() - text("interval '7 days'")))
    await _require_room(db)
    check_id = new_id()
    await db.execute(
        insert(checks).values(id=check_id, tenant_id=db.tenant_id, revision_id=model.id, task_id=task_id)
    )
    db.enqueue(CheckModels(db.tenant_id))
    return check_id


async def _require_room(db: TenantTransaction) -> None:
    """One whose API process died is never concluded, so only recent ones count."""
    await db.lock(Lock.MODEL_CHECKS, db.tenant_id)
    is_recent = checks.c.created_at > func.now() - timedelta(seconds=_LONGEST_SECONDS)
    under_way = select(func.count()).where(
        checks.c.tenant_id == db.tenant_id, checks.c.result.is_(None), is_recent
    )
    if await db.value(under_way) >= CHECKS_EACH:
        message = f"{CHECKS_EACH} of your model checks are under way. Check this one when another has ended."
        raise TooMany(message, code="too_many_checks", retry_after_seconds=RETRY_SECONDS)


async def await_check(database: Database, tenant_id: UUID, check_id: UUID) -> ModelCheck:
    """Holds no connection while it waits, and gives up on a worker that never comes or never returns."""
    started = time.monotonic()
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        waited = time.monotonic() - started
        async with database.tenant(tenant_id) as db:
            check = await db.one(select(checks).where(checks.c.id == check_id).with_for_update())
            if check.result:
                return msgspec.convert(check.result, ModelCheck)
            if not check.claimed and waited > WORKER_SECONDS:
                message = "No worker took the check, so no call was made. Start one with `caseboard worker`."
                await _give_up(db, check_id, "no_worker", message)
            elif waited > _LONGEST_SECONDS:
                message = "The worker stopped during the call, which may have been billed. Check again."
                await _give_up(db, check_id, "worker_lost", message)


async def waiting_checks(db: Transaction, tenant_id: UUID | None) -> list[UUID]:
    """Finds those that somebody may still be waiting for. An older one is not worth paying for."""
    return await db.values(
        f"""
        SELECT id FROM model_checks
        WHERE NOT claimed AND created_at > now() - interval '{WORKER_SECONDS} s' AND {OF_THE_JOBS_TENANT}
        """,
        tenant_id=tenant_id,
    )


async def claim_check(db: Transaction, check_id: UUID) -> ModelRow | None:
    """The model to call. Only one claim ever succeeds, so a check is never paid for twice."""
    revision_id = await db.value(
        update(checks)
        .where(checks.c.id == check_id, ~checks.c.claimed)
        .values(claimed=True)
        .returning(checks.c.revision_id)
    )
    return await db.first_as(ModelRow, select(revisions).where(revisions.c.id == revision_id))


async def cases_to_try(db: TenantTransaction, check_id: UUID, *, with_documents: bool) -> list[CaseHandle]:
    """Gives a case of the task that the check names, else of each, the tenant's own first."""
    task_id = await db.value(select(checks.c.task_id).where(checks.c.id == check_id))
    tasks = await usable_tasks(db) if task_id is None else [await find_task(db, task_id)]
    handles = []
    for task in sorted(tasks, key=lambda task: not isinstance(task, RulebookTask)):
        if isinstance(task, RulebookTask) and task.why_no_seeds:
            rows = await db.rows(
                _UPLOADED_CASE, tenant_id=db.tenant_id, task_id=task.id, with_documents=with_documents
            )
            if task_id and not rows:
                task.require_seeds()
            handles += await CaseLoader().load(db, rows)
        else:
            handles.append(CaseHandle(PinnedTask.of(task), _TRIAL_SEED))
    return handles


async def reserve_check(
    db: Transaction, check_id: UUID, model: ModelRow, worst_case: int | None
) -> Reservation | None:
    """Charge the worst case as an unconfirmed call, or conclude the check if that breaks the budget."""
    left = await budget_left(db, model.tenant_id)
    if left is not None and (worst_case is None or worst_case > left):
        message = "The call might not fit in what is left of the monthly budget, so it was not made."
        await conclude_check(db, check_id, failed_check(model, "monthly_budget", message))
        return None
    return Reservation(await charge_unconfirmed(db, Account(model.tenant_id), [worst_case]), worst_case)


async def settle_check(db: Transaction, model: ModelRow, reservation: Reservation, bill: Bill) -> None:
    """Replace what `reserve_check` charged with what the call cost."""
    await correct(db, Account(model.tenant_id), reservation.month, [reservation.microusd], [bill])


def failed_check(model: ModelRow, code: str, message: str) -> ModelCheck:
    return ModelCheck(model=model.name, revision=model.revision, ok=False, code=code, message=message)


async def conclude_check(db: Transaction, check_id: UUID, result: ModelCheck) -> None:
    stored = clean_json(msgspec.to_builtins(result))
    await db.execute(update(checks).where(checks.c.id == check_id).values(claimed=True, result=stored))


async def _give_up(db: Transaction, check_id: UUID, code: str, message: str) -> None:
    model = await db.one_as(ModelRow, select(revisions).join(checks).where(checks.c.id == check_id))
    await conclude_check(db, check_id, failed_check(model, code, message))
