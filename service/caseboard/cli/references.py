"""Evaluations by the end of their id, which is the part that differs: ids start with the time."""

from typing import Annotated
from uuid import UUID

from cyclopts import Parameter

from caseboard.client import Client, Evaluation, Invalid, NotFound

EvaluationReference = Annotated[
    str, Parameter(name="ID", help="An evaluation's id, the end of it as listed, or `latest`.")
]
LATEST = "latest"
_SHORT_LENGTH = 8
_SHORTEST = 4


def short_id(evaluation: Evaluation) -> str:
    return str(evaluation.id)[-_SHORT_LENGTH:]


def find_evaluation(client: Client, reference: str) -> Evaluation:
    if reference == LATEST:
        for evaluation in client.evaluations.list(limit=1):
            return evaluation
        raise NotFound("There are no evaluations yet. Start one with: caseboard eval")
    if is_uuid(reference):
        return client.evaluations.get(UUID(reference))
    candidates = client.evaluations.list() if len(reference) >= _SHORTEST else ()
    matches = [each for each in candidates if str(each.id).endswith(reference.lower())]
    if len(matches) > 1:
        raise Invalid(f"Several ids end in {reference}: {', '.join(str(each.id) for each in matches)}.")
    if not matches:
        raise NotFound(f"No evaluation {reference!r}. List them with: caseboard evaluations")
    return matches[0]


def latest_suite(client: Client) -> str:
    return next((latest.suite for latest in client.evaluations.list(limit=1)), "standard")


def is_uuid(text: str) -> bool:
    try:
        UUID(text)
    except ValueError:
        return False
    return True
