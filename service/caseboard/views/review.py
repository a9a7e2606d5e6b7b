"""The values of a key that wait for a person. Pure."""

from collections.abc import Collection, Iterator

from caseboard import formats
from caseboard.formats import count
from caseboard.schemas.reviews import Review
from caseboard.views.blocks import Block, Column, Note, Table, card, names
from caseboard.views.links import Link
from caseboard.views.text import Span
from caseboard.views.versions import versions
from caseboard.views.wording import in_dollars, listed, shortened, value_text

_LONGEST_VALUE = 80
_ROWS_SHOWN = 100


def review_view(
    review: Review, *, most_items: int | None = None, amounts: Collection[str] = ()
) -> Iterator[Block]:
    name, items = review.dataset.rpartition("@")[0], review.items[:most_items]
    yield from versions([review.version])
    causes = "the record and the rules differ"
    if review.models:
        causes = f"the replies of {listed(review.models)} go against the key, or {causes}"
    yield Note(
        f"{count(review.disputes, 'value')} in doubt, where {causes}. Then {review.sampled:,} drawn at "
        "random, to learn how often the key is wrong where nobody disputes it."
    )
    if not review.models:
        yield Note(
            "No model has given a readable answer yet. Evaluate some, and more doubts may show.", "info"
        )
    if review.unlisted:
        yield Note(f"{count(review.unlisted, 'more dispute')} will be listed once these are applied.", "warn")
    cases = [Span(each.case_id, link=Link(f"/ui/datasets/{name}/review/{each.id}")) for each in items]
    rivals = [
        _side_by_side(in_dollars([rival.text for rival in each.rivals], amounts, each.field))
        for each in items
    ]
    ruled = [in_dollars(each.ruling.text, amounts, each.field) if each.ruling else "" for each in items]
    rulings = [each.ruling for each in items]
    table = Table(
        [
            names("Case", cases),
            Column("Value", [place_text(each.field, each.row) for each in items], "words"),
            Column("Rivals", rivals, "words"),
            Column("At stake", [formats.dollars(each.dollars) if each.dollars else "" for each in items]),
            Column("Ruling", [shortened(text, _LONGEST_VALUE) for text in ruled], "words"),
            Column("By", [each.by if each else "" for each in rulings], "words"),
        ],
        "dense",
        footnote=f"These are the first {len(items):,}." if len(items) < len(review.items) else "",
        shown=None if most_items else _ROWS_SHOWN,
    )
    if items:
        yield card("The values", table)
    if review.ruled:
        yield Note(f"{count(review.ruled, 'ruling')} stored, and not yet applied to the key.", "info")


def _side_by_side(texts: list[str]) -> str:
    """Long ones are cut to where they differ."""
    shared = next((place for place, each in enumerate(zip(*texts, strict=False)) if len(set(each)) > 1), None)
    start = max((min(map(len, texts)) if shared is None else shared) - _LONGEST_VALUE // 4, 0)
    if len(texts) > 1 and start and max(map(len, texts)) > _LONGEST_VALUE:
        texts = [f"…{text[start:]}" for text in texts]
    return " | ".join(shortened(text, _LONGEST_VALUE) for text in texts)


def place_text(field: str, row: str) -> str:
    return f"{field}, {row}" if row else field


def ruled_text(value: object) -> str:
    """Writes a value of a key, which may be a table's whole row."""
    if isinstance(value, dict):
        return "; ".join(f"{name}: {value_text(cell)}" for name, cell in value.items() if cell is not None)
    return value_text(value)
