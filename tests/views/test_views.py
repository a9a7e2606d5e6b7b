"""`make test PYTEST_ARGS="tests/views --snapshot-update"` records a change of layout that is meant."""

import re
import time

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from caseboard.schemas.probes import Finding
from caseboard.schemas.served import ServedModel
from caseboard.views import report
from caseboard.views.blocks import Column, Note, Table, card, names
from caseboard.views.board import board_view
from caseboard.views.groups import groups_view
from caseboard.views.highlights import highlights
from caseboard.views.render.markdown import to_markdown
from tests.support.views import VIEWS, in_terminal, on_a_page, read_aloud, sample, sample_memo, view_of
from tests.support.visitor import MARKUP

each_view = pytest.mark.parametrize("name", VIEWS)
HOSTILE = f"# [red]{MARKUP}|\x1b[2J{{0}}"
CHOSEN_BY_USERS = (
    "small",
    "small alone",
    "large",
    "baseline/naive",
    "female",
    "sex",
    "spring",
    "march",
    "local",
    "budget_binds",
    "regular_pay",
    "critical_errors<=0",
    "channel: web",
)


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def figures(text):
    return set(re.findall(r"\$?\d[\d,]*(?:\.\d+)?%?", text))


@each_view
def test_a_view_in_a_terminal(name, snapshot):
    assert in_terminal(view_of(name)) == snapshot


@each_view
def test_a_view_on_a_page(name, snapshot):
    assert read_aloud(on_a_page(view_of(name))) == snapshot


def test_a_gate_in_markdown(snapshot):
    assert to_markdown(view_of("gate")) == snapshot


@each_view
@pytest.mark.parametrize("width", [60, 80])
def test_a_narrow_terminal_cuts_no_figure(name, width):
    assert figures(in_terminal(view_of(name), width)) == figures(in_terminal(view_of(name), 400))


@each_view
def test_what_users_wrote_stays_text_in_every_renderer(name):
    view = view_of(name, dict.fromkeys(CHOSEN_BY_USERS, HOSTILE))
    page, terminal = on_a_page(view), in_terminal(view, 400)
    assert "<script" not in page and "<img" not in page
    assert not re.search(
        "<(script|img|h1|a )", MarkdownIt("js-default", {"html": True}).render(to_markdown(view))
    )
    assert "\x1b" not in terminal
    # Automation names nothing that a user chose.
    assert ("[red]<script>" in terminal) == (name != "automation")


def test_a_group_column_may_have_the_name_of_a_figure():
    usual, named = (groups_view(sample("groups", {"sex": name})) for name in ("region", "score"))
    assert read_aloud(on_a_page(usual)).replace("Region", "Score").replace("region", "score") == read_aloud(
        on_a_page(named)
    )


def test_a_new_section_of_a_report_shows_in_the_terminal_the_dashboard_and_the_memo(monkeypatch):
    def unread(task):
        yield card("Unread replies", Table([names("Kind", ["Any"]), Column("Replies", [task.unanswered])]))

    monkeypatch.setattr(report, "_SECTIONS", [*report._SECTIONS, unread])

    assert re.search(r"Unread replies\nKind +Replies\n.*\nAny +68", in_terminal(view_of("report")))
    for html in (on_a_page(view_of("report")), sample_memo()):
        assert "Unread replies\nKind | Replies |\nAny | 68 |" in read_aloud(html)


def test_a_memo_has_no_link_and_nothing_to_click():
    html = sample_memo()
    assert not re.search(r"<script|<link|<img|href=|src=|url\(|<details(?![^>]* open)", html)
    assert "And 3 more." in html and "See its history" not in html


def test_folded_rows_are_shown_when_all_are_asked_for():
    assert "and 3 more (--all)" in in_terminal(view_of("report"))
    everything = in_terminal(report.report_view(sample("report"), everything=True))
    [task] = sample("report").tasks.values()
    assert "--all" not in everything and all(row.tag in everything for row in task.slices)


@pytest.mark.parametrize(
    ("order", "models", "next_order"),
    [
        ("rank", "large medium small baseline/naive", "-rank"),
        ("-score", "baseline/naive small medium large", "score"),
        ("model", "baseline/naive large medium small", "-model"),
        ("-cost", "large medium small baseline/naive", "cost"),
    ],
)
def test_a_board_is_sorted_as_asked_and_its_heading_reverses_that(order, models, next_order):
    page = on_a_page(board_view(sample("board"), order, {"suite": "loans"}))
    assert re.findall(r'href="/ui/report\?model=([^@]+)@', page) == models.split()
    assert re.findall(r'aria-sort="\w+"><a href="/here\?sort=([^"]+)"', page) == [next_order]


def test_a_tie_is_named_and_only_a_real_saving_is_recommended():
    board = sample("board")
    large, medium, *_ = board.entries
    nearly_as_dear = replace(medium, cost_per_episode_usd=0.8 * large.cost_per_episode_usd)
    tied = [large, replace(large, model="twin"), nearly_as_dear]
    said = read_aloud(on_a_page(highlights(replace(board, entries=tied))))
    assert "2 tied" in said and "for less money" not in said


@pytest.mark.parametrize("tied", [False, True])
def test_a_highlighted_model_carries_its_caveats(tied):
    board = sample("board")
    large, medium, *_ = board.entries
    finding = Finding(**dict.fromkeys(Finding.__struct_fields__) | {"name": "Pays less", "speaks": True})
    served = [ServedModel(name=name, episodes=1, first_at=board.as_of, last_at=board.as_of) for name in "ab"]
    for change, caveat in (
        ({"findings": [finding]}, "A probe found: Pays less."),
        ({"served": served}, "mix 2 served models"),
        ({"served_since": served[1]}, "now serves another model, b."),
        ({"source": "self_reported"}, "answers were supplied"),
    ):
        entries = [*[replace(large, model="twin")] * tied, replace(large, **change), medium]
        assert caveat in read_aloud(on_a_page(highlights(replace(board, entries=entries))))
        assert caveat not in read_aloud(
            on_a_page(highlights(replace(board, entries=[replace(large, served=[])])))
        )


def test_a_card_with_nothing_in_it_is_left_out():
    view = [card("Empty", Table([names("Kind", [])]), Note(""))]
    assert (in_terminal(view), to_markdown(view), on_a_page(view).strip()) == ("", "", "")
