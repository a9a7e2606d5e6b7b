"""Whether a model's stated confidence means anything."""

from caseboard import formats
from caseboard.formats import exact_percent, fine_percent
from caseboard.schemas.analysis import StatedConfidence, TaskReport
from caseboard.views.blocks import Blocks, Column, Note, Table, card, intervals, names
from caseboard.views.text import interval


def stated_confidence(task: TaskReport) -> Blocks:
    if not (found := task.confidence):
        return
    bands = found.bands
    columns = [
        names("It said", [f"{exact_percent(b.at_least)} and up" if b.at_least else "Less" for b in bands]),
        Column("Cases", [band.cases for band in bands]),
        Column("On average", [fine_percent(band.stated) for band in bands]),
        Column("Solved", [fine_percent(1 - band.errors / band.cases) for band in bands]),
        intervals("Solved", [interval(band.solved_interval, fine_percent) for band in bands]),
    ]
    footnote = "Each case counts once, by its first answer and in one row. The confidence is never graded."
    yield card("Stated confidence", Note(_meaning(found)), Table(columns, "dense", footnote))


def _meaning(found: StatedConfidence) -> str:
    if found.result == "too_few_cases":
        return "There are too few wrong answers, or too few right ones, to tell whether it means anything."
    lower = f"A wrong answer states less than a right one {formats.percent(found.separation)} of the time"
    said = f"{lower}, where chance gives 50%."
    if found.result == "not_shown":
        return f"It is not shown to mean anything. {said}"
    boasts = any(band.stated > band.solved_interval[1] and band.errors for band in found.bands)
    return f"It helps to find the errors. {said}" + " But it claims more than it solves." * boasts
