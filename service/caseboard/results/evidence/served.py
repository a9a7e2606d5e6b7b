"""The served models behind a scope's results."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Label, Select, Subquery, func, select

from caseboard.models.served import latest_served
from caseboard.results.evidence.scope import (
    KEPT_STATEMENTS,
    ResultScope,
    ScopeKind,
    counted_episodes_of_any,
    read_each,
)
from caseboard.schemas.served import ServedModel, last_served
from caseboard.store.database import AnyRow, Transaction
from caseboard.suites.parts import SuitePart

MAX_SERVED = 20
"""Of a server that names more, the commonest are kept."""


async def served_models(
    db: Transaction, scopes: Sequence[ResultScope], parts: Sequence[SuitePart]
) -> list[list[ServedModel]]:
    """Gives each scope's, oldest first. Episodes whose replies named no model are in none."""
    named = [scope for scope in scopes if scope.is_endpoint]
    rows = await read_each(db, named, lambda kind: _served_to_any(kind, tuple(parts)))
    found = dict(zip(named, rows, strict=True))
    return [[read_served(row) for row in found.get(scope, ())] for scope in scopes]


async def served_among(db: Transaction, counted: Subquery) -> list[ServedModel]:
    return await db.rows_as(ServedModel, _served(counted))


def read_served(row: AnyRow) -> ServedModel:
    return ServedModel(name=row.name, episodes=row.episodes, first_at=row.first_at, last_at=row.last_at)


async def served_since(
    db: Transaction, scope: ResultScope, served: Sequence[ServedModel]
) -> ServedModel | None:
    """Finds the model that answers now, to any revision, if it is not the one that `served` ends on."""
    if (last := last_served(served)) is None:
        return None
    later = await latest_served(db, scope.revision_id, last.last_at)
    return later if later and later.name != last.name else None


def served_columns(counted: Subquery) -> list[Label[Any]]:
    """Those of a `ServedModel`, for episodes that are grouped by `served_by`."""
    episode = counted.c
    return [
        episode.served_by.label("name"),
        func.count().label("episodes"),
        func.min(episode.served_at).label("first_at"),
        func.max(episode.served_at).label("last_at"),
    ]


def add_served(known: Sequence[ServedModel], more: Sequence[ServedModel]) -> list[ServedModel]:
    by_name = {each.name: each for each in known}
    for new in more:
        old = by_name.get(new.name, replace(new, episodes=0))
        by_name[new.name] = replace(
            new,
            episodes=old.episodes + new.episodes,
            first_at=min(old.first_at, new.first_at),
            last_at=max(old.last_at, new.last_at),
        )
    commonest = sorted(by_name.values(), key=lambda each: (-each.episodes, each.name))[:MAX_SERVED]
    return sorted(commonest, key=lambda each: (each.first_at, each.name))


@lru_cache(KEPT_STATEMENTS)
def _served_to_any(kind: ScopeKind, parts: tuple[SuitePart, ...]) -> Select[*tuple[Any, ...]]:
    counted = counted_episodes_of_any(kind, parts)
    return _served(counted, counted.c.scope_id)


def _served(counted: Subquery, *by: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    name = counted.c.served_by
    place = func.row_number().over(partition_by=by or None, order_by=(func.count().desc(), name))
    named = (
        select(*by, *served_columns(counted), place.label("place"))
        .where(name.is_not(None))
        .group_by(*by, name)
        .subquery()
    )
    return select(named).where(named.c.place <= MAX_SERVED).order_by(named.c.first_at, named.c.name)
