import hashlib
import io

import pytest

from tests.support.logs import MAPPING, RULEBOOK, loan, month_of_loans
from tests.support.uploads import as_csv


@pytest.fixture
async def started(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.yaml").write_text(RULEBOOK)
    (tmp_path / "log.yaml").write_text(MAPPING)
    for name, month, errors in (("jan", "2026-01", 6), ("feb", "2026-02", 33), ("jun", "2026-06", 5)):
        (tmp_path / f"{name}.csv").write_bytes(as_csv(*month_of_loans(month, errors)))
    await cli("rulebooks add loans.yaml")
    return await cli("monitor add live jan.csv --task loans --map log.yaml")


async def test_a_fall_from_98_to_89_percent_exits_6_while_it_is_the_latest_month(cli, started, tmp_path):
    assert "2026-01: reference." in started.words

    added = await cli("monitor add live feb.csv", code=6)
    assert (
        "2026-02: alarm. The error rate is 11.0% (33 of 300), against 2.0% (6 of 300) in 2026-01."
        in added.words
    )
    assert (await cli("monitor show live --json", code=6)).json["status"] == "alarm"
    assert "Errors by rule" in (await cli("monitor show live", code=6)).words

    later = await cli("monitor add live jun.csv")
    for said in (
        "2026-06: no rise found.",
        "Also in alarm: 2026-02.",
        "No log has a case in 2026-03, 2026-04 and 2026-05.",
    ):
        assert said in later.words
    assert "2026-06 (out of date)" in (await cli("monitor list")).words

    memo = (await cli("monitor memo live --from 2026-06 --to 2026-06 -o june.html --json")).json
    html = (tmp_path / "june.html").read_bytes()
    assert hashlib.sha256(html).hexdigest() == memo["sha256"]
    assert b"2026-02: alarm." in html and b"L2001" not in html
    await cli(f"memo sign-off {memo['id']}")
    assert [each["id"] for each in (await cli("memo list --json")).json] == [memo["id"]]

    await cli("monitor delete live --yes")
    assert (await cli("memo list --json")).json == []
    assert "No monitor 'live'" in (await cli("monitor show live", code=1)).words


async def test_a_bad_row_is_named_and_text_stays_text(cli, started, tmp_path):
    rows = [loan(1, "2026-02", Channel="[red]web[/red]", wrong=True), loan(2, "2026-02", Live="maybe")]
    (tmp_path / "bad.csv").write_bytes(as_csv(*rows))

    refused = await cli("monitor add live bad.csv", code=1)
    assert "row 3, column Live" in refused.words and "--skip-bad-rows" in refused.words
    await cli("monitor add live bad.csv --skip-bad-rows")
    shown = (await cli("monitor show live")).words
    assert (
        "channel: [red]web[/red]" in shown
        and "Bad rows were skipped, and may hold errors: 1 in 2026-02." in shown
    )


async def test_a_log_with_no_mapping_gets_a_draft(cli, started, tmp_path):
    assert "jan.draft.yaml" in (await cli("monitor add other jan.csv --task loans", code=1)).words
    draft = (tmp_path / "jan.draft.yaml").read_text()
    assert "\ndate:" in draft and "\nanswered:\n" in draft and "rate: Live rate" in draft


async def test_a_person_rules_at_a_terminal(cli, started, monkeypatch):
    typed = io.StringIO("c\nThe file shows a second lien.\n")
    typed.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", typed)

    assert "case L1005" in (await cli("monitor review live")).words

    [month] = (await cli("monitor show live --json")).json["months"]
    assert (month["errors"], month["cleared"], month["chosen_checks"]) == (5, 1, 1)
