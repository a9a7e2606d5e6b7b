"""What the pickers on many pages offer."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias
from uuid import UUID

from caseboard.errors import NotFound
from caseboard.evaluations.queries import find_evaluation, latest_plain_suite
from caseboard.models.queries import list_models
from caseboard.pages import MAX_LIMIT, Paging
from caseboard.schemas.models import Model
from caseboard.schemas.suites import Suite
from caseboard.store.database import TenantTransaction
from caseboard.suites.naming import given_names, is_generated, suites_named
from caseboard.suites.queries import DEFAULT_SUITE, list_suites
from caseboard.tasks.builtin.suites import SUITES
from caseboard.views.task_words import task_name
from caseboard.views.wording import moment
from caseboard.web.suite_titles import suite_label, title_of_suite

ALL = Paging(MAX_LIMIT)
Options: TypeAlias = list[tuple[str, str]]
"""Values and their labels."""


async def suite_choices(db: TenantTransaction, *, entered: bool = False) -> list[Suite]:
    """Built-in ones first, and those named by their content last, unless someone has named them."""
    suites, given = (await list_suites(db, ALL, entered=entered)).data, await given_names(db)
    return sorted(
        (suite for suite in suites if suite.name not in given),
        key=lambda suite: (suite.name != DEFAULT_SUITE, suite.name not in SUITES, is_generated(suite.name)),
    )


async def suite_options(db: TenantTransaction, chosen: str | None) -> Options:
    """Every suite that can have results. The chosen one is among them, even if it is archived."""
    titles = {suite.name: suite_label(suite) for suite in await suite_choices(db, entered=True)}
    if chosen and chosen not in titles:
        title = await title_of_suite(db, chosen)
        labels = [suite_label(suite) for suite in await suites_named(db, [chosen])]
        # A name that was given to the same cases stands for them.
        titles[chosen] = titles.pop(title, labels[0] if labels else title)
    uses = Counter(titles.values())
    return [(name, title if uses[title] == 1 else f"{title} ({name})") for name, title in titles.items()]


async def task_options(db: TenantTransaction, suite_name: str) -> Options:
    suites = await suites_named(db, [suite_name])
    return [(task.task_id, task_name(task.task_id)) for suite in suites for task in suite.tasks]


async def revision_options(db: TenantTransaction, *chosen: str) -> Options:
    """Each model's revisions, the newest first, and baselines last. A `chosen` run of one comes first."""
    models = (await list_models(db, ALL, all_revisions=True)).data
    models.sort(key=lambda model: (model.source == "baseline", model.name.casefold(), -model.revision))
    revisions = Counter(model.name for model in models)
    return await _run_options(db, chosen) + [
        (
            f"{model.name}@{model.revision}",
            model.name if revisions[model.name] == 1 else f"{model.name}, revision {model.revision}",
        )
        for model in models
    ]


async def _run_options(db: TenantTransaction, references: Iterable[str]) -> Options:
    """Words for those that name a model in one evaluation."""
    options = []
    for reference in dict.fromkeys(references):
        evaluation_id, _, model = reference.partition(":")
        with suppress(ValueError, NotFound):
            evaluation = await find_evaluation(db, UUID(evaluation_id))
            # A narrow picker shows only the start.
            about = [model.removesuffix("@1"), evaluation.label, moment(evaluation.created_at)]
            options.append((reference, f"{', '.join(filter(None, about))} (evaluation {evaluation_id[-8:]})"))
    return options


async def model_choices(db: TenantTransaction) -> list[Model]:
    """Baselines last."""
    models = (await list_models(db, ALL)).data
    return sorted(models, key=lambda model: (model.source == "baseline", model.name.casefold()))


async def latest_suite(db: TenantTransaction) -> str:
    """What a visitor who names no suite most likely wants."""
    return await latest_plain_suite(db) or DEFAULT_SUITE
