"""Stored grades as decisions and payments, read through a task's stakes. Groups and set-ups query this."""

import re
from collections.abc import Sequence

from sqlalchemy import Executable, Subquery, select, text
from sqlalchemy.dialects.postgresql import JSONB

from caseboard.errors import Invalid
from caseboard.results.evidence.scope import AnySelect
from caseboard.schemas.setups import Errors
from caseboard.store.tables.episodes import grades
from caseboard.suites.parts import SuitePart
from caseboard.tasks.contract import Stakes
from caseboard.tasks.counts import HARMLESS

# An item is stored as [id, expected, given, correct, tags].
_DECIDED = """
    SELECT graded.*, people.*, harm.*
    FROM graded, LATERAL (
        SELECT count(*) AS people, array_agg(given) AS decisions,
            CASE WHEN min(due) = max(due) THEN min(due) END AS due,
            count(*) FILTER (WHERE given IS DISTINCT FROM due) AS wrong_decisions,
            count(*) FILTER (WHERE given IS NULL OR given = :refer) AS undecided,
            count(*) FILTER (WHERE due = :grant) AS due_grants,
            count(*) FILTER (WHERE given = :grant) AS grants,
            count(*) FILTER (WHERE given = :grant AND given <> due) AS wrongly_granted,
            count(*) FILTER (WHERE due = :grant AND given <> due AND given IS DISTINCT FROM :refer)
                AS wrongly_refused
        FROM (
            SELECT item ->> 1 AS due, item ->> 2 AS given
            FROM jsonb_array_elements(findings -> 'items') AS item
            WHERE :decides AND coalesce(item ->> 0 = :decision_item, true)
        ) AS person
    ) AS people, LATERAL (
        SELECT coalesce({total}(value::float8) FILTER (WHERE key = ANY(:too_much)), 0) AS too_much,
            coalesce({total}(value::float8) FILTER (WHERE key = ANY(:too_little)), 0) AS too_little,
            coalesce(sum(value::float8) FILTER (WHERE key = ANY(:critical)), 0) AS critical
        FROM jsonb_each(findings -> 'harm')
    ) AS harm
"""


def decides(stakes: Stakes) -> bool:
    """Whether the task's items hold decisions about people."""
    return (stakes.grant, stakes.refer, stakes.decision_item) != (None, None, None)


def is_graded_whole(stakes: Stakes) -> bool:
    """Whether the task names no decision or payment, so that any case not solved is an error."""
    return not (decides(stakes) or stakes.pays)


def is_error(
    stakes: Stakes, diagnoses: Sequence[str], *, solved: bool, harms: bool, errors: Errors = "any"
) -> bool:
    """Anything wrong that reaches the customer. It `harms` if a decision, an amount or a critical rule is."""
    if harms or solved:
        return harms
    is_harmless = bool(diagnoses) and all(re.match(HARMLESS, code) for code in diagnoses)
    return is_graded_whole(stakes) or (errors == "any" and not is_harmless)


def dollars_overlap(stakes: Stakes) -> bool:
    """A claim that is wrongly denied is also underpaid, so its dollars are the larger of the two."""
    return decides(stakes) and stakes.pays


def query_decisions(sql: str, counted: Subquery, grader_version: int, stakes: Stakes) -> Executable:
    """`sql` selects from `decided`, which has a row for each of the episodes that this grader scored."""
    episode = counted.c
    graded = (
        select(
            *episode["id", "case_number", "score", "solved"],
            (episode.outcome == "answered").label("answered"),
            grades.c.diagnoses,
            grades.c.findings.cast(JSONB).label("findings"),
        )
        .join_from(counted, grades, grades.c.episode_id == episode.id)
        .where(episode.grader_version == grader_version, grades.c.grader_version == grader_version)
        # The offset keeps Postgres from parsing the findings again at each mention.
        .offset(0)
    )
    return with_decisions(sql, graded, stakes)


def with_decisions(sql: str, graded: AnySelect, stakes: Stakes) -> Executable:
    """`decided` has the rows of `graded`, which has `findings` as JSONB, with what those say."""
    decided = text(_DECIDED.format(total="max" if dollars_overlap(stakes) else "sum")).bindparams(
        decides=decides(stakes),
        grant=stakes.grant,
        refer=stakes.refer,
        decision_item=stakes.decision_item,
        too_much=list(stakes.too_much),
        too_little=list(stakes.too_little),
        critical=list(stakes.critical),
    )
    return text(sql).columns().add_cte(graded.cte("graded"), decided.columns().cte("decided"))


def require_plain_cases(parts: Sequence[SuitePart]) -> None:
    if any(part.probe for part in parts):
        message = "A probe's cases are altered copies of each other. Ask about a plain evaluation instead."
        raise Invalid(message, code="is_a_probe")
