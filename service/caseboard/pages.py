"""The shape of every list."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from uuid import UUID

from msgspec import Struct

from caseboard.errors import Invalid

if TYPE_CHECKING:
    from sqlalchemy import Select

T = TypeVar("T")
Query = TypeVar("Query", bound="Select[*tuple[Any, ...]]")
DEFAULT_LIMIT = 100
MAX_LIMIT = 1000


class Page(Struct, Generic[T]):
    data: list[T]
    next_cursor: str | None = None


class Paging(Struct, frozen=True):
    limit: int = DEFAULT_LIMIT
    cursor: str | None = None

    def after_id(self) -> UUID | None:
        """The cursor of a list that is ordered by id."""
        try:
            return UUID(self.cursor) if self.cursor else None
        except ValueError:
            raise self.bad_cursor() from None

    def bad_cursor(self) -> Invalid:
        message = "That cursor is not from this list. Pass `next_cursor` as it came."
        return Invalid(message, code="bad_cursor", field="cursor")

    def oldest_first(self, query: Query, id_column: Any) -> Query:
        if after := self.after_id():
            query = query.where(id_column > after)
        return query.order_by(id_column).limit(self.limit + 1)

    def newest_first(self, query: Query, id_column: Any) -> Query:
        if after := self.after_id():
            query = query.where(id_column < after)
        return query.order_by(id_column.desc()).limit(self.limit + 1)

    def slice(self, items: Sequence[T], cursor_of: Callable[[T], str]) -> Page[T]:
        """A page of a short list that is held whole."""
        cursors = [cursor_of(item) for item in items]
        if self.cursor and self.cursor not in cursors:
            raise self.bad_cursor()
        return self.page(items[cursors.index(self.cursor) + 1 if self.cursor else 0 :], cursor_of)

    def page(self, items: Sequence[T], cursor_of: Callable[[T], object]) -> Page[T]:
        """Cut `items`, fetched with one more than the limit, to a page."""
        more = len(items) > self.limit
        return Page(list(items[: self.limit]), str(cursor_of(items[self.limit - 1])) if more else None)
