"""Which data set, rulebook and key some results rest on, said in the same way everywhere."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from caseboard.schemas.datasets import KEY_PHRASES, DatasetVersion, OlderRulebook
from caseboard.schemas.episodes import Episode
from caseboard.schemas.evaluations import Evaluation, EvaluationEstimate, EvaluationWarning
from caseboard.views.blocks import Block, Note
from caseboard.views.links import Link, page
from caseboard.views.text import NextStep, Text

_CASES = {"all": "", "working": ", working cases", "held_out": ", held-out cases"}


def dataset_title(dataset: DatasetVersion) -> str:
    return f"{dataset.name}, version {dataset.version}{_CASES[dataset.cases]}"


def key_phrase(dataset: DatasetVersion) -> str:
    return KEY_PHRASES[dataset.key] + ", with corrections from a review" * dataset.corrected


def grading(dataset: DatasetVersion) -> str:
    rulebook = (
        f"Rulebook {dataset.rulebook}, version {dataset.rulebook_version}. " if dataset.rulebook else ""
    )
    return f"{rulebook}Graded against {key_phrase(dataset)}."


def dataset_line(dataset: DatasetVersion) -> str:
    return f"Data set {dataset_title(dataset)}. {grading(dataset)}"


def versions(datasets: Sequence[DatasetVersion]) -> Iterator[Block]:
    for each in datasets:
        yield Note(dataset_line(each), "quiet")
        if each.corrected_in:
            suite = f"{each.name}@{each.corrected_in}" + "~holdout" * (each.cases == "held_out")
            step = NextStep(
                "See the results under it",
                page("leaderboard", suite=suite),
                ("leaderboard", "--suite", suite),
            )
            yield Note([f"This key has since been corrected, in version {each.corrected_in}.", step], "warn")


def episode_versions(episode: Episode) -> Iterator[Block]:
    yield from versions([episode.dataset] if episode.dataset else [])
    if episode.rescored_from:
        text = "Rescored, with no call: the reply was first given in another episode."
        yield Note([text, _original("episodes", episode.rescored_from, episode.original_deleted)], "info")


def evaluation_versions(evaluation: Evaluation) -> Iterator[Block]:
    yield from versions(evaluation.datasets)
    if evaluation.rescored_from:
        text = "Rescored, with no call: these are the replies of an evaluation of an earlier version."
        yield Note(
            [text, _original("evaluations", evaluation.rescored_from, evaluation.original_deleted)], "info"
        )
    yield from warnings_view(evaluation.warnings)


def estimate_versions(estimate: EvaluationEstimate, task_ids: Sequence[str] = ()) -> Iterator[Block]:
    """`task_ids` are those that a form had chosen before its suite was."""
    yield from versions(estimate.datasets)
    yield from warnings_view(estimate.warnings)
    yield from _other_version_chosen(task_ids, estimate.datasets)


def warnings_view(warnings: Sequence[EvaluationWarning]) -> Iterator[Block]:
    for each in warnings:
        yield Note([each.message, NextStep(each.advice, Link(each.page), each.command)], "warn")


def older_rulebook_warning(older: OlderRulebook) -> EvaluationWarning:
    """Only a data set's newest version can be upgraded, so the advice is always about that one."""
    dataset, newest = older.dataset, f"{older.dataset.name}@{older.newest_version}"
    message = (
        f"The data set {dataset.name}, version {dataset.version}, is under version "
        f"{dataset.rulebook_version} of the rulebook {dataset.rulebook}. "
        f"The rulebook's newest is version {older.newest_rulebook_version}, which is not used here."
    )
    if older.is_upgraded:
        suite = newest + "~holdout" * (dataset.cases == "held_out")
        return EvaluationWarning(
            message=message,
            advice=f"Evaluate on {suite}, which is under it",
            command=["eval", "--suite", suite],
            page=f"/ui/evaluations/new?suite={suite}",
        )
    return EvaluationWarning(
        message=message,
        advice="Move the cases to it",
        command=["datasets", "upgrade", dataset.name],
        page=f"/ui/datasets/{newest}/upgrade",
    )


def _other_version_chosen(task_ids: Sequence[str], datasets: Sequence[DatasetVersion]) -> Iterator[Block]:
    """For someone who set out from one version of a rulebook, and then picked cases under a later one."""
    for name, _, version in (each.partition("@") for each in task_ids):
        for dataset in (each for each in datasets if each.rulebook == name and version.isdecimal()):
            if int(version[:9]) < (dataset.rulebook_version or 0):
                yield Note(
                    f"You chose version {version} of the rulebook {name}, but these cases are under "
                    f"version {dataset.rulebook_version}, and that is what would run.",
                    "warn",
                )


def _original(kind: str, id_: UUID, is_deleted: bool) -> Text:
    if is_deleted:
        return " The original has been deleted."
    return NextStep("See the original", page(f"{kind}/{id_}"), (kind, "show", id_))
