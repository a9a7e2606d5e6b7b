"""What erasing a case takes, and what it leaves. Pure."""

from collections.abc import Iterator

from caseboard.formats import count
from caseboard.schemas.erasure import Erasure
from caseboard.views.blocks import Block, Column, Note, Table, names
from caseboard.views.links import Link
from caseboard.views.text import NextStep, Span
from caseboard.views.wording import listed


def erasure_view(erasure: Erasure, *, is_done: bool) -> Iterator[Block]:
    cases, memos = erasure.cases, erasure.memos
    taken = [
        f"the case in {count(len({each.dataset for each in cases}), 'version')}" * bool(cases),
        f"{count(erasure.episodes, 'episode')} with their replies" * bool(erasure.episodes),
        count(erasure.attachments, "attachment") * bool(erasure.attachments),
        f"the notes on {count(erasure.skipped_rows, 'skipped row')}" * bool(erasure.skipped_rows),
    ]
    yield Note(f"{'Erased' if is_done else 'This erases'} {listed(filter(None, taken))}.")
    found_by = [
        "The same inputs" if each.same_inputs else "Following its id. The inputs differ" for each in cases
    ]
    yield Table(
        [
            names("Version", [each.dataset for each in cases]),
            Column("Case", [each.case_id for each in cases], "words"),
            Column("Found by", found_by, "words"),
        ],
        "dense",
    )
    if erasure.shared_attachments:
        yield Note(f"Other cases have {erasure.shared_attachments:,} of its attachments, which stay.", "warn")
    if copies := erasure.copies:
        yield Note(
            f"The same inputs are also in {listed(copies)}. Erase any that is the same person.", "warn"
        )
    if others := erasure.other_datasets:
        yield Note(
            f"A case with this id is also in {listed(others)}. Erase it there too if it is the same.", "warn"
        )
    for name in erasure.monitors:
        link, command = (
            Link(f"/ui/monitors/{name}", anchor="settings"),
            ("monitor", "erase", name, erasure.case_id),
        )
        step = NextStep("Erase it there too if it is the same", link, command)
        yield Note([f"A case with this id is also in the monitor {name}.", step], "warn")
    if not memos:
        yield Note("No stored memo names it.", "quiet")
        return
    yield Note(
        f"Its id is in {count(len(memos), 'stored memo')} on this data set. A memo never changes, so read "
        "each, and delete it unless that is another case's id or a figure.",
        "warn",
    )
    yield Table(
        [
            names("Memo", [Span(each.title, link=Link(f"/ui/memos/{each.id}")) for each in memos]),
            Column("Id", [str(each.id) for each in memos], "words"),
            Column("Signed off by", [each.signed_off_by or "" for each in memos], "words"),
        ],
        "dense",
    )
