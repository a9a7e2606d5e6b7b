"""Accepting an evaluation. Its episodes are written later, so a million are accepted as fast as one."""

from collections.abc import Iterable, Sequence
from uuid import UUID

import structlog
from msgspec import Struct, to_builtins
from sqlalchemy import insert, select

from caseboard.errors import Invalid
from caseboard.evaluations.caps import check_quota, require_bounded_cost
from caseboard.evaluations.entering import check_entrant, count_attempt, entered_suite
from caseboard.evaluations.queries import get_evaluation
from caseboard.evaluations.stopping import check_contest, open_contest
from caseboard.models.documents import documents_of
from caseboard.models.own_prompts import own_prompt
from caseboard.models.queries import find_revision, source_of
from caseboard.money import to_microusd
from caseboard.schemas.evaluations import MAX_EPISODES, Evaluation, NewEvaluation
from caseboard.settings import Settings
from caseboard.store.database import TenantTransaction
from caseboard.store.ids import new_id
from caseboard.store.jobs import Plan
from caseboard.store.rows import ModelRow
from caseboard.store.tables.evaluations import evaluations, runs
from caseboard.store.tables.tenants import tenants
from caseboard.suites.catalog import tasks_of_parts
from caseboard.suites.choosing import ChosenSuite, choose_suite
from caseboard.suites.edits import record_plug_ins, refuse_edited_plug_ins
from caseboard.suites.holdouts import count_evaluation, require_unsealed
from caseboard.suites.parts import SuitePart
from caseboard.suites.queries import without_photos
from caseboard.tasks import Task
from caseboard.tasks.answer_maps import AnswerMap
from caseboard.tasks.shown_fields import require_fit


class Resolved(Struct):
    """What a request names, found and checked."""

    suite: ChosenSuite
    parts: list[SuitePart]
    tasks: dict[str, Task]
    models: list[ModelRow]
    episodes_per_model: int
    plug_ins: list[Task]
    """Those of whose version nothing, or not all, is on record yet."""


async def submit_evaluation(
    db: TenantTransaction, settings: Settings, new: NewEvaluation, evaluation_id: UUID | None = None
) -> Evaluation:
    """`evaluation_id` is for a caller that has the answers, and had to know the episodes' ids first."""
    resolved = await resolve(db, new, has_answers=evaluation_id is not None)
    await check_quota(db, settings, resolved.episodes_per_model * len(resolved.models))
    await record_plug_ins(db, resolved.plug_ins)
    evaluation_id = evaluation_id or new_id()
    structlog.contextvars.bind_contextvars(evaluation_id=evaluation_id)
    await db.execute(
        insert(evaluations).values(
            id=evaluation_id,
            tenant_id=db.tenant_id,
            suite_id=await resolved.suite.keep(db),
            repeats=new.repeats,
            reuse=new.reuse,
            stop_early=new.stop_early,
            label=new.label,
            criteria=to_builtins(new.criteria),
            max_cost_microusd=to_microusd(new.max_cost_usd),
        )
    )
    total = resolved.episodes_per_model
    shared = {"tenant_id": db.tenant_id, "evaluation_id": evaluation_id, "total": total}
    if new.stop_early:
        shared["held_back"] = total
        await open_contest(db, evaluation_id, resolved.parts)
    its_runs = [
        {"id": new_id(), "revision_id": model.id, "position": position, **shared}
        for position, model in enumerate(resolved.models)
    ]
    await db.execute(insert(runs).values(its_runs))
    if any(model.provider != "baseline" for model in resolved.models):
        await count_evaluation(db, resolved.parts)
    if new.enter is not None:
        await count_attempt(db, new.enter, evaluation_id)
    db.enqueue(Plan(db.tenant_id))
    return await get_evaluation(db, evaluation_id)


async def resolve(
    db: TenantTransaction, new: NewEvaluation, unsaved: Sequence[ModelRow] = (), *, has_answers: bool = False
) -> Resolved:
    """It stores nothing. `unsaved` models stand for their names."""
    if new.enter is None:
        suite = await choose_suite(db, new)
    else:
        suite = await entered_suite(db, new.enter, new)
    parts = suite.parts
    if parts[0].probe and new.repeats > 1:
        raise Invalid(
            "A probe plays each twin once. For a finer result, give it more cases.", field="repeats"
        )
    pinned = await tasks_of_parts(db, parts)
    tasks = {task_id: task.load() for task_id, task in pinned.items()}
    plug_ins = await refuse_edited_plug_ins(db, pinned.values())
    given = {model.name: model for model in unsaved}
    found = [given.get(name) or await find_revision(db, name, field="models") for name in new.models]
    models = list({model.id: model for model in found}.values())
    for model in models:
        check_entrant(model, parts)
        _check_playable(model, suite.source_name, parts, tasks.values())
    if not has_answers and any(model.provider == "external" for model in models):
        await require_unsealed(db, [part.case_set_id for part in parts], "are handed to no outside agent")
    if new.stop_early:
        check_contest(new, models)

    episodes_per_model = sum(part.count for part in parts) * new.repeats
    if episodes_per_model * len(models) > MAX_EPISODES:
        raise Invalid(
            f"That is {episodes_per_model * len(models):,} episodes, and an evaluation holds at most "
            f"{MAX_EPISODES:,}. Ask for fewer seeds, repeats or models.",
            code="too_many_episodes",
            field="seeds",
        )
    if new.max_cost_usd is not None:
        require_bounded_cost(models, "A cost cap", field="max_cost_usd")
    elif (
        await db.value(select(tenants.c.monthly_budget_microusd).where(tenants.c.id == db.tenant_id))
        is not None
    ):
        require_bounded_cost(models, "The monthly budget", field="models")
    return Resolved(suite, parts, tasks, models, episodes_per_model, plug_ins)


def _check_playable(model: ModelRow, suite: str, parts: Sequence[SuitePart], tasks: Iterable[Task]) -> None:
    if model.archived_at:
        raise Invalid(f"The model {model.name!r} is archived. Restore it, or add it again.", field="models")
    is_blind = source_of(model.provider) == "endpoint" and not documents_of(model)
    if is_blind and any(part.photos for part in parts):
        plain = (
            f"the suite {without_photos(suite)!r}"
            if "@" in suite
            else "its data sets' -without-photos suites"
        )
        cure = "documents sent as PDFs, images or text"
        cure = "{{attachments}} in its prompt" if model.prompt else cure
        raise Invalid(
            f"The suite {suite!r} has photos or documents, and {model.name!r} is sent none. Add the model "
            f"with {cure}, or leave them out with {plain}.",
            code="images_required",
            field="models",
        )
    answers, prompt = AnswerMap(model.answers), own_prompt(model)
    if prompt and not any(part.photos for part in parts) and prompt.shows_only_attachments:
        message = f"The prompt of {model.name!r} shows only attachments, and the suite {suite!r} has none."
        raise Invalid(message, code="bad_template", field="models")
    for task in tasks:
        if prompt:
            require_fit(prompt.paths, task, model.name)
        answers.check_against(task)
        if model.provider == "baseline" and model.model not in task.strategies:
            message = f"{model.name} cannot play {task.id!r}, which has no {model.model!r} strategy."
            raise Invalid(message, code="no_strategy", field="models")
