"""Finds which of a task's values are money, so that pages write 35299.5 as $35,299.50."""

from uuid import UUID

from msgspec.structs import replace

from caseboard.api.context import Context
from caseboard.api.routes.episodes import read_episode
from caseboard.errors import CaseboardError
from caseboard.results.episodes.detail import find_episode
from caseboard.schemas.episodes import Episode
from caseboard.suites.cases import CaseLoader
from caseboard.suites.parts import read_parts
from caseboard.suites.queries import find_suite
from caseboard.suites.stored_cases import task_of_set
from caseboard.tasks import TableTask, Task
from caseboard.tasks.probes.twins import Twins
from caseboard.views.wording import in_dollars


def amounts_of(task: Task | None) -> frozenset[str]:
    """Names the fields and answers that are money. A table's column is `table.column`."""
    task = task.original if isinstance(task, Twins) else task
    if not isinstance(task, TableTask):
        return frozenset()
    declared = task.columns
    fields = {each.name: each for each in (*declared.fields, *declared.lines, *declared.answers)}
    fields |= {f"{table.name}.{each.name}": each for table in declared.answers for each in table.columns}
    return frozenset(name for name, field in fields.items() if field.type == "money")


async def amounts_of_dataset(context: Context, suite: str) -> frozenset[str]:
    async with context.transaction() as db:
        [part, *_] = read_parts((await find_suite(db, suite)).parts)
    return amounts_of(await task_of_set(context.services.database, context.tenant_id, part.case_set_id))


async def read_shown_episode(context: Context, episode_id: UUID) -> tuple[Episode, Task | None]:
    """Reads an episode with its case and answers in dollars, and its task unless that plug-in is gone."""
    episode = await read_episode(context, episode_id)
    async with context.transaction() as db:
        [handle] = await CaseLoader().load(db, [await find_episode(db, episode_id)])
    try:
        task = handle.task
    except CaseboardError:
        return episode, None
    amounts = amounts_of(task)
    values = [
        replace(
            each,
            given=in_dollars(each.given, amounts, each.field),
            expected=in_dollars(each.expected, amounts, each.field),
        )
        for each in episode.values
    ]
    observation, withheld = in_dollars(episode.observation, amounts), in_dollars(episode.withheld, amounts)
    return replace(episode, values=values, observation=observation, withheld=withheld), task
