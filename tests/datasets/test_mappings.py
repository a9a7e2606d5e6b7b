import json
import random
from datetime import date

import pytest

from caseboard.errors import CaseboardError, Invalid
from caseboard.tasks import Columns, Field, TableTask
from caseboard.tasks.tables import to_json
from tests.files.test_fuzz import damage
from tests.support.exports import LOANS_MAP, SCREEN, loans, rulebook_task, screened
from tests.support.uploads import as_csv, as_xlsx, read_cases, refused

TASK = rulebook_task(SCREEN)
LOANS = loans(40)


class OneField(TableTask):
    """A plug-in whose case is the value that was read."""

    id = "one_field"
    generate = read_action = grade = None

    def __init__(self, field):
        self.columns = Columns([field])

    def make_case(self, entry):
        return {"value": to_json(entry.fields[self.columns.fields[0].name])}

    def context(self, case):
        return case

    def prompt(self, case):
        return ""

    def expected(self, case):
        return case


def values(type, cells, source="x", top="", *, save=as_csv, name="field", **declared):
    task = OneField(Field(name, type, **{"optional": True} | declared))
    data = save(*({"row": at, "x": cell} for at, cell in enumerate(cells)))
    return [
        json.loads(case)["value"]
        for case in read_cases(data, task, f"{top}\nfields:\n  {name}: {source}").cases
    ]


def semicolons(*rows):
    return as_csv(*rows, delimiter=";")


def test_an_export_gives_the_rules_answers_and_keeps_its_groups_and_records_apart():
    contents = read_cases(as_csv(*LOANS), TASK, LOANS_MAP)
    assert contents.keys == [str(row) for row in range(2, 42)]
    assert [TASK.expected(json.loads(case))["decision"] for case in contents.cases] == list(
        map(screened, LOANS)
    )
    records = ["approve" if loan["approved"] else "deny" for loan in LOANS]
    assert [json.loads(case.recorded)["decision"] for case in contents.stored] == records
    differing = [at + 2 for at, loan in enumerate(LOANS) if screened(loan) != records[at]]
    assert [found.row for found in contents.disagreements] == differing
    assert (contents.differing_count, contents.key) == (len(differing), "rules")
    assert contents.constant_score == list(map(screened, LOANS)).count("approve") / 40
    sexes = [{1: "male", 2: "female"}.get(loan["applicant_sex"], "unknown") for loan in LOANS]
    assert [json.loads(case.groups)["sex"] for case in contents.stored] == sexes
    assert not any(word in case for case in contents.cases for word in ("male", "recorded", "approve"))


def _decimal_commas(loan):
    return {name: str(cell).replace(".", ",") for name, cell in loan.items()}


SAVED = {
    "semicolons and decimal commas": semicolons(*map(_decimal_commas, LOANS)),
    "tabs in UTF-16": as_csv(*LOANS, delimiter="\t").decode().encode("utf-16"),
    "capitals": as_csv(*LOANS).upper(),
    "a title and blank rows": b"Loans of 2022\n\n" + as_csv(*LOANS).replace(b"\r\n", b"\n\n"),
    "a workbook": as_xlsx(*LOANS),
    "JSON Lines": "\n".join(
        json.dumps({k: v for k, v in loan.items() if v != ""}) for loan in LOANS
    ).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_an_export_as_people_save_it_gives_the_same_version(form):
    clean = read_cases(as_csv(*LOANS), TASK, LOANS_MAP)
    saved = read_cases(SAVED[form], TASK, LOANS_MAP)
    assert (saved.stored, saved.digest) == (clean.stored, clean.digest)


def test_a_cell_is_a_code_then_missing_then_otherwise_and_only_a_read_cell_is_multiplied():
    source = "{column: x, codes: {A: 7, 5: 1, NA: 2, gone: null}, times: 1000, if_missing: 3}"
    cells = [" a ", "5.0", "05", "na", "n/a", "", "-999.0", "gone", "29.125", "1.5"]
    assert values("money", cells, source, "missing: [-999]") == [7, 1, 1, 2, 3, 3, 3, None, 29125, 1500]
    assert values("text", ["1", "9", ""], "{column: x, codes: {1: a}, otherwise: b}") == ["a", "b", None]
    assert values("text", ["1", "01"], "{column: x, codes: {1: a, 01: b}}") == ["a", "b"]
    assert values("yes_no", ["?"], "{always: no}", "id: row") == [False]


def test_only_a_cell_that_is_not_of_its_type_takes_if_unreadable():
    source = "{column: x, if_unreadable: 0, times: 10}"
    assert values("money", ["$1,200.50", "see file", "20%-<30%", ""], source) == [12005, 0, 0, None]
    assert "not between" in refused(lambda: values("money", ["-5"], source))[0][2]
    assert values("choice", ["A", "?"], "{column: x, if_unreadable: b}", values=("a", "b")) == ["a", "b"]


def test_otherwise_replaces_numbers_only_in_a_column_of_codes():
    assert values("integer", ["1", "3"], "{column: x, codes: {1: 30}, otherwise: 0}") == [30, 0]
    for codes in ("{}", "{low: 1}", "{-999: null}"):
        with pytest.raises(Invalid, match="would replace the valid values"):
            values("integer", ["3"], f"{{column: x, codes: {codes}, otherwise: 0}}")


def test_a_declared_choice_is_never_a_missing_value_and_its_marks_count():
    choices = ("NA", "A", "A-", "second_home", "5")
    cells = ["na", "n/a", "a-", "Second Home", "5.0"]
    assert values("choice", cells, values=choices) == ["NA", None, "A-", "second_home", "5"]
    assert "not one of" in refused(lambda: values("choice", ["A+"], values=choices))[0][2]


@pytest.mark.parametrize(
    ("cells", "save", "read"),
    [
        (["79.245", "1,200", "80.5"], as_csv, [79.245, 1200, 80.5]),
        (["79.245", "80.5"], semicolons, [79.245, 80.5]),
        (["79,245", "1.200", "80,5"], semicolons, [79.245, 1200, 80.5]),
    ],
)
def test_the_files_other_numbers_say_what_three_digits_after_a_mark_are(cells, save, read):
    assert values("number", cells, save=save) == read


@pytest.mark.parametrize(
    ("type", "cells", "options", "words"),
    [
        ("number", ["79.245"], {"save": semicolons}, "ambiguous"),
        ("number", ["43%"], {}, "times: 0.01"),
        ("number", ["1e50"], {}, "40 digits"),
        ("number", ["11"], {"bounds": (0, 10)}, "between"),
        ("integer", ["1.5"], {}, "whole"),
        ("money", ["-5"], {}, "between"),
        ("money", ["NA"], {"optional": False}, "required"),
        ("money", ["0.02"], {"name": "wind_deductible"}, "a percentage?"),
        ("date", ["01/02/2026", "03/04/2026"], {}, "DD/MM/YYYY"),
        ("date", ["01/02/2026", "13/01/2026", "01/13/2026"], {}, "in doubt"),
        ("date", ["9/14/26"], {}, "MM/DD/YY"),
        ("date", ["2026-02-30"], {}, "calendar"),
        ("date", ["46279"], {}, "not a date"),
        ("date", ["09/14/2026"], {"source": "{column: x, date_format: DD/MM/YYYY}"}, "does not fit"),
    ],
)
def test_a_cell_in_doubt_is_refused_at_its_row(type, cells, options, words):
    [(row, column, cause)] = refused(lambda: values(type, cells, **options))
    assert (row, column) == (2, "x")
    assert words in cause


def test_a_percentage_is_read_where_the_field_or_the_mapping_says_so():
    assert values("number", ["43%"], name="dti_percent") == [43]
    assert values("number", ["43%"], "{column: x, times: 0.01}") == [0.43]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT00:00:00.000Z",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y 9:30 AM",
        "%d.%m.%Y",
        "%b %d, %Y",
        "%d-%b-%Y",
    ],
)
def test_a_date_is_read_in_any_spelling_that_its_column_leaves_in_no_doubt(spelling):
    days = [date(2026, 2, 1), date(2026, 9, 14)]
    assert values("date", [day.strftime(spelling) for day in days]) == ["2026-02-01", "2026-09-14"]


def test_a_date_is_read_by_its_format_or_from_a_workbook():
    for format in ("DD/MM/YY", "'%d/%m/%y'"):
        assert values("date", ["01/02/26"], f"{{column: x, date_format: {format}}}") == ["2026-02-01"]
    assert values("date", [date(2026, 2, 1)], save=as_xlsx) == ["2026-02-01"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("missing:", "mising:", 1, "Did you mean 'missing'"),
        ("annual_income:", "anual_income:", 3, "Did you mean 'annual_income'"),
        ("times: 1000", "times: lots", 3, "plain number"),
        ("times: 1000", "times: 1,000", 3, "quotes"),
        ("times: 1000", "always: 5", 3, "stands alone"),
        ("times: 1000", "date_format: DD/MM/YYYY", 3, "is for dates"),
        ('"<20%": 15', '"<20%": low', 6, "plain one"),
        ("1: primary", "1: primry", 8, "not one of primary"),
        ("1: primary", "1: primary, 1.0: investment", 8, "match the same cells"),
        ("1: primary", "1: ", 8, "needs a value"),
        ("occupancy_type,", "occupancy_type, times: 2,", 8, "is for numbers"),
        ("recorded:\n  decision", "recorded:\n  loan_amount", 10, "belongs under `fields`"),
        ("missing: [Exempt]", "line_id: x", 1, "no lines"),
        ("  age:", "  sex:", 13, "repeated"),
    ],
)
def test_a_slip_in_a_mapping_is_refused_with_its_line(old, new, line, words):
    with pytest.raises(Invalid) as refusal:
        read_cases(as_csv(*LOANS), TASK, LOANS_MAP.replace(old, new, 1))
    assert (refusal.value.code, refusal.value.errors[0]["line"]) == ("invalid_mapping", line)
    assert words in refusal.value.message


@pytest.mark.parametrize("form", ["capitals", "a workbook", "JSON Lines"])
def test_a_mapped_column_that_the_file_lacks_is_named_with_the_nearest(form):
    [(_, column, cause)] = refused(
        read_cases, SAVED[form], TASK, LOANS_MAP.replace("applicant_age", "aplicant_age")
    )
    assert column == "aplicant_age"
    assert "did you mean 'applicant_age'" in cause.lower()


def test_an_optional_field_is_not_lost_to_a_column_of_another_name():
    row = {"loan_amount": 5, "occupancy": "primary", "annual_income": 1, "ltv_percent": 1}
    assert len(read_cases(as_csv(row), TASK).cases) == 1
    assert refused(read_cases, as_csv(row | {"dti": 55}), TASK)[0][1] == "dti_percent"
    assert (
        len(read_cases(as_csv(row | {"dti": 55}), TASK, "fields: {dti_percent: {always: null}}").cases) == 1
    )


def test_of_two_columns_that_differ_in_a_mark_the_exact_one_is_read():
    task = OneField(Field("field", "integer"))
    data = as_csv({"Rate %": 1, "Rate $": 2})
    assert read_cases(data, task, "fields: {field: Rate $}").cases == ['{"value":2}']
    assert "both give" in refused(read_cases, data, task, "fields: {field: rate}")[0][2]


def test_a_plug_in_that_fails_on_a_case_names_the_row(monkeypatch):
    monkeypatch.setattr(OneField, "make_case", lambda self, entry: 1 / 0)
    [(row, _, cause)] = refused(values, "text", ["a"])
    assert row == 2 and "ZeroDivisionError" in cause


def test_a_damaged_mapping_is_read_or_refused_and_nothing_else():
    dice, data, outcomes = random.Random(3), as_csv(*LOANS[:4]), []
    for _ in range(300):
        try:
            outcomes.append(
                len(read_cases(data, TASK, damage(LOANS_MAP.encode(), dice).decode(errors="replace")).cases)
            )
        except CaseboardError:
            outcomes.append(0)
    assert set(outcomes) == {0, 4}
    assert min(outcomes.count(0), outcomes.count(4)) >= 15
