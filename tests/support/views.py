"""What the API answered on simulated models, and each view of it as text. No service runs."""

import io
import json
import re
from html import unescape
from pathlib import Path

import msgspec
from rich.console import Console

from caseboard.schemas.analysis import Comparison, Gate, Report
from caseboard.schemas.evaluations import Evaluation
from caseboard.schemas.groups import GroupReport
from caseboard.schemas.history import History
from caseboard.schemas.leaderboards import Leaderboard
from caseboard.schemas.models import Model
from caseboard.schemas.monitors import Monitor
from caseboard.schemas.probes import ProbeFindings
from caseboard.schemas.setups import AutomationReport, Recommendation
from caseboard.schemas.sharing import PublicLeaderboard
from caseboard.views.board import board_view, public_board_view
from caseboard.views.comparison import comparison_view
from caseboard.views.findings import findings_view
from caseboard.views.gate import gate_view
from caseboard.views.groups import groups_view
from caseboard.views.highlights import cost_chart, highlights
from caseboard.views.history import history_view
from caseboard.views.links import link
from caseboard.views.memo.contents import Judged, MemoContents, PageOne, TestedTask
from caseboard.views.memo.document import memo_html
from caseboard.views.memo.summary import summarise
from caseboard.views.memo.verdict import verdict_of
from caseboard.views.model_settings import settings_view
from caseboard.views.monitor import monitor_view
from caseboard.views.render.html import HtmlRenderer
from caseboard.views.render.terminal import TerminalRenderer, styled
from caseboard.views.report import report_view
from caseboard.views.setups import automation_view, recommendation_view

SAMPLES = Path(__file__).parents[1] / "views" / "samples"


def whole_board(board):
    return [*highlights(board), *board_view(board, scope={"suite": board.suite}), *cost_chart(board)]


VIEWS = {
    "board": (Leaderboard, whole_board),
    "board_of_pairs": (Leaderboard, whole_board),
    "public_board": (PublicLeaderboard, public_board_view),
    "models": (list[Model], settings_view),
    "report": (Report, report_view),
    "report_by_line": (Report, report_view),
    "report_of_documents": (Report, report_view),
    "comparison_of_documents": (Comparison, comparison_view),
    "groups": (GroupReport, groups_view),
    "automation": (AutomationReport, automation_view),
    "recommendation": (Recommendation, recommendation_view),
    "comparison": (Comparison, comparison_view),
    "gate": (Gate, gate_view),
    "history": (History, history_view),
    "findings": (ProbeFindings, findings_view),
    "monitor": (Monitor, monitor_view),
}


def sample(name, rename=None):
    """`rename` puts other words in the place of some that users chose."""
    text = (SAMPLES / f"{name}.json").read_text()
    for old, new in (rename or {}).items():
        text = text.replace(f':"{old}"', f":{json.dumps(new)}")
    return msgspec.json.decode(text, type=Evaluation if name == "evaluation" else VIEWS[name][0])


def view_of(name, rename=None):
    return list(VIEWS[name][1](sample(name, rename)))


def sample_memo():
    board, evaluation = sample("board"), sample("evaluation")
    task = TestedTask(
        id="home-loans@1", name="Home loans", version=1, cases=598, is_rulebook=True, digest="d", dataset=None
    )
    memo = MemoContents(
        id=evaluation.id,
        title="A memo",
        tenant="A lender",
        as_of=board.as_of,
        evaluation=evaluation,
        entries=board.entries,
        lead=board.entries[2],
        comparisons=[sample("gate").comparison],
        report=sample("report"),
        groups=sample("groups"),
        automation=sample("automation"),
        recommendation=sample("recommendation"),
        probes=[],
        failures=None,
        models=sample("models"),
        tasks={task.id: task},
        judged=Judged(),
    )
    return memo_html(memo, PageOne(verdict_of(memo), summarise(memo)))


def in_terminal(view, width=80):
    console, renderer = Console(file=io.StringIO(), width=width), TerminalRenderer(width)
    for each in renderer.lay_out(view):
        console.print(each)
    steps = [f"{step.label}: {' '.join(map(str, step.command))}" for step in renderer.steps]
    return "\n".join(
        [
            *map(str.rstrip, console.file.getvalue().splitlines()),
            *(styled(each).plain for each in dict.fromkeys(steps)),
        ]
    )


def on_a_page(view):
    return str(HtmlRenderer(lambda **changes: link("/here", **changes))(view))


def read_aloud(html):
    """A page's words without its drawings: a line for each row or paragraph, and a bar between cells."""
    html = " ".join(re.sub(r"(?s)<(svg|style)\b.*?</\1>", "", html).split())
    html = re.sub(r"</(td|th|dt)>", " | ", re.sub(r"</(tr|p|h\d|dd|li|summary)>", "\n", html))
    lines = (" ".join(line.split()) for line in unescape(re.sub(r"<[^>]+>", "", html)).splitlines())
    return "\n".join(filter(None, lines))
