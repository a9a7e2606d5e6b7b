from typing import Annotated
from uuid import UUID

from msgspec import Meta, Struct

MOST_KEPT_DAYS = 36_500


class NewErasure(Struct, forbid_unknown_fields=True):
    case_id: Annotated[str, Meta(min_length=1, max_length=1000)]


class ErasedCase(Struct, frozen=True):
    dataset: str
    case_id: str
    """Its id in that version, which differs if the cases were numbered by their rows."""
    same_inputs: bool
    """False where it was found by following its id."""


class QuotingMemo(Struct):
    id: UUID
    title: str
    signed_off_by: str | None


class Erasure(Struct, kw_only=True):
    """What erasing a case takes, and what it leaves."""

    dataset: str
    case_id: str
    cases: list[ErasedCase]
    skipped_rows: int
    """Notes on rows with this id that an upload left out."""
    episodes: int
    attachments: int
    shared_attachments: int
    """These stay, since other cases have them too."""
    memos: list[QuotingMemo]
    """Stored memos that have its id, which may be by chance. They stay until they are deleted."""
    copies: list[str]
    """The ids of other cases here with the same inputs. They may be other people, and are not touched."""
    other_datasets: list[str]
    """Those that have a case with the same id. They are not touched."""
    monitors: list[str] = []
    """Likewise."""


class Retention(Struct, forbid_unknown_fields=True):
    kept_days: Annotated[int, Meta(ge=1, le=MOST_KEPT_DAYS)] | None
    """Each version is deleted so long after its cases were uploaded. Null keeps them."""
