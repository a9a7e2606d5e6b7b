"""Rules on a data set's doubtful values at a terminal, or lists them."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated
from uuid import uuid4

from cyclopts import Parameter

from caseboard import formats
from caseboard.cli.options import connect
from caseboard.cli.output import write_output
from caseboard.cli.terminal import err, out, print_fields, print_heading, print_hint, print_view, printed_json
from caseboard.client import Client, Conflict, Invalid, NotFound, ReviewCase
from caseboard.views.review import place_text, review_view

_FIRST_ITEMS = 50
_CHOICES = [*ascii_lowercase, *(one + two for one in ascii_lowercase for two in ascii_lowercase)]


def review(
    name: str,
    /,
    *,
    only_list: Annotated[bool, Parameter(name="--list", show_default=False)] = False,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    reviewer: Annotated[str | None, Parameter(metavar="NAME")] = None,
) -> None:
    """Rule on the values of a data set's key that are in doubt, and on a random sample of the others.

    Each ruling is stored as you give it. No score changes until you run: caseboard datasets correct NAME

    Parameters
    ----------
    only_list
        List the values, and ask nothing.
    output
        Write them to a .xlsx file, to fill in and give to `caseboard datasets correct NAME FILE`.
    reviewer
        Your name, for the memo, where several people share a key.
    """
    if output and output.suffix.lower() != ".xlsx":
        raise Invalid("The review is a workbook. Name a .xlsx file.")
    if output and output.exists():
        raise Invalid(f"{output} exists, and may hold rulings. Choose another name.")
    with connect() as client:
        with err.status("Finding the values in doubt"):
            queue = client.reviews.get(name)
        name = queue.dataset.rpartition("@")[0]
        if output:
            write_output([client.reviews.workbook(queue.dataset)], output)
            print_hint("Fill in `ruling` and `reason`, then", "datasets", "correct", name, output)
        elif printed_json(queue):
            return
        elif only_list or not sys.stdin.isatty():
            print_view(f"Review of {queue.dataset}", review_view(queue, most_items=_FIRST_ITEMS))
        else:
            print_view(f"Review of {queue.dataset}", review_view(queue, most_items=0))
            with tempfile.TemporaryDirectory(prefix="caseboard-review-") as folder:
                Sitting(client, name, reviewer, client.reviews.rule, Path(folder)).run()


class Sitting:
    def __init__(
        self,
        client: Client,
        name: str,
        reviewer: str | None,
        store: Callable[..., object],
        folder: Path = Path(),
    ) -> None:
        """`store` sends a ruling. A case's documents, if it has any, are saved in `folder`."""
        self._store = store
        self._client, self._name, self._reviewer, self._folder = client, name, reviewer, folder
        self._last_reason = ""

    def run(self) -> None:
        sitting, after = uuid4().hex, None
        try:
            while case := self._client.reviews.next(self._name, reviewer=sitting, after=after):
                self.take(case)
                after = case.item.id
            err.print("\nEvery value has a ruling.")
        except (EOFError, KeyboardInterrupt):
            err.print("\nYour rulings are stored.")
        print_hint("Apply them, and rescore", "datasets", "correct", self._name)

    def take(self, case: ReviewCase) -> None:
        self._show(case)
        self._ask(case)

    def _show(self, case: ReviewCase) -> None:
        item = case.item
        print_heading(f"{case.place:,} of {case.total:,}: case {item.case_id}")
        out.print(case.prompt)
        out.print()
        print_fields(
            {
                "Documents": "\n".join(map(str, self._documents(case))),
                "Value": place_text(item.field, item.row),
                "Meaning": case.says,
                "Rest of its row": "; ".join(f"{name}: {cell}" for name, cell in case.row_values.items()),
                "At stake": formats.dollars(item.dollars) if item.dollars else None,
            }
        )
        for letter, rival in zip(_CHOICES, item.rivals, strict=False):
            out.print(f"  {letter}) {rival.text}")

    def _documents(self, case: ReviewCase) -> list[Path]:
        """Saves them where a viewer can open them, until the command ends."""
        saved = []
        for file in case.files:
            for path in [file.pdf] if file.pdf else file.pages:
                saved.append(self._folder / f"{path.rpartition('/')[2][:12]}.{'pdf' if file.pdf else 'jpg'}")
                if not saved[-1].exists():
                    saved[-1].write_bytes(self._client.datasets.photo(path))
        return saved

    def _ask(self, case: ReviewCase) -> None:
        """Returns once the item has a ruling, or has been skipped."""
        rivals = dict(zip(_CHOICES, case.item.rivals, strict=False))
        other = ", =VALUE for another" * case.takes_other_value
        while typed := err.input(
            f"A letter{other}, ? for the policy, Enter to skip, Ctrl-C to stop: "
        ).strip():
            if typed == "?":
                out.print(case.instructions)
            elif typed.lower() in rivals:
                if self._rule(case, rivals[typed.lower()].text):
                    return
            elif typed.startswith("=") and self._rule(case, typed[1:]):
                return

    def _rule(self, case: ReviewCase, value: str) -> bool:
        again = f" (Enter for: {self._last_reason})" if self._last_reason else ""
        self._last_reason = reason = err.input(f"Why{again}? ").strip() or self._last_reason
        try:
            self._store(self._name, case.item.id, value, reason=reason, reviewer=self._reviewer)
        except Invalid as error:
            err.print(error.message, style="red")
            return False
        except (Conflict, NotFound) as error:
            err.print(f"{error.message} Yours was not stored.", style="yellow")
        return True
