"""Every task by id and version: the built-in ones, then those of installed plug-ins."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from caseboard.errors import Invalid, Unavailable, suggest
from caseboard.tasks.claim_investigation.task import ClaimInvestigation
from caseboard.tasks.claims.task import ClaimSettlement
from caseboard.tasks.contract import Task
from caseboard.tasks.documents import STEP_LIMITS
from caseboard.tasks.underwriting.task import EdgeCaseBatch, Portfolio, SingleApplicant
from caseboard.tasks.underwriting_review.task import UnderwritingReview

ENTRY_POINT_GROUP = "caseboard.tasks"
STANDARD_TASK_IDS = ("task_1_easy", "task_2_medium", "task_3_hard", "claim_settlement")
AGENTIC_TASK_IDS = ("underwriting_review", "claim_investigation")

_REQUIRED_TEXT = ("id", "environment", "name", "description", "system_prompt")


def get_task(task_id: str, version: int | None = None) -> Task:
    """The latest version unless one is named. A broken plug-in does not affect built-in tasks."""
    versions = _built_in().get(task_id) or _plugged_in().get(task_id)
    if not versions:
        hint = suggest(task_id, [*_built_in(), *_plugged_in()])
        raise Invalid(f"No task {task_id[:100]!r}. {hint}", code="unknown_task", field="tasks")
    if version is None:
        return versions[max(versions)]
    if version not in versions:
        installed = ", ".join(map(str, sorted(versions)))
        message = f"Task {task_id!r} has no version {version}. Installed: {installed}."
        raise Invalid(message, code="unknown_task", field="tasks")
    return versions[version]


def all_tasks() -> list[Task]:
    """The latest version of each task, built-in ones first."""
    return [get_task(task_id) for task_id in (*_built_in(), *_plugged_in())]


@cache
def _built_in() -> dict[str, dict[int, Task]]:
    tasks: list[Task] = [
        SingleApplicant(),
        Portfolio(),
        EdgeCaseBatch(),
        ClaimSettlement(),
        *map(UnderwritingReview, STEP_LIMITS),
        *map(ClaimInvestigation, STEP_LIMITS),
    ]
    by_id: dict[str, dict[int, Task]] = {}
    for task in tasks:
        by_id.setdefault(task.id, {})[task.version] = task
    return by_id


@cache
def _plugged_in() -> dict[str, dict[int, Task]]:
    by_id: dict[str, dict[int, Task]] = {}
    owners = dict.fromkeys(_built_in(), "Caseboard")
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: (entry.name, entry.value)):
        owner = f"the package {entry.dist.name!r}" if entry.dist else f"the plug-in {entry.name!r}"
        for task in _load(entry):
            if owners.setdefault(task.id, owner) != owner or task.version in by_id.get(task.id, {}):
                raise _broken(entry, f"{owners[task.id]} already has a task {task.id!r}")
            by_id.setdefault(task.id, {})[task.version] = task
    return by_id


def _load(entry: EntryPoint) -> list[Task]:
    try:
        given = entry.load()
        members = given if isinstance(given, Iterable) else [given]
        tasks = [member() if isinstance(member, type) else member for member in members]
    except (Exception, SystemExit) as error:
        raise _broken(entry, f"loading it raised {type(error).__name__}: {error}") from error
    for task in tasks:
        if not isinstance(task, Task):
            raise _broken(
                entry, f"it gives a {type(task).__name__}, not a Task, a Task class or a list of them"
            )
        missing = [name for name in _REQUIRED_TEXT if not isinstance(getattr(task, name, None), str)]
        if not hasattr(task, "action_schema"):
            missing.append("action_schema")
        if missing:
            raise _broken(entry, f"{type(task).__name__} does not set {', '.join(missing)}")
    return tasks


def _broken(entry: EntryPoint, cause: str) -> Unavailable:
    package = f"the package {entry.dist.name!r}" if entry.dist else "it"
    return Unavailable(
        f"The task plug-in {entry.name!r} ({entry.value}) cannot be used: {cause}. "
        f"Fix or uninstall {package}.",
        code="broken_plugin",
    )
