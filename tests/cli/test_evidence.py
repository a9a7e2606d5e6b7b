from tests.support.exports import loans, screened
from tests.support.lenders import evaluate_loans
from tests.support.shop import CLAIMS, Shop, by_name, right, wrong_on
from tests.support.uploads import as_csv
from tests.support.visitor import Visitor, links, text_of

MARKUP = "<b>[red]x"


async def test_groups_and_automation_in_the_terminal_and_the_dashboard(cli, shared, tenant, provider):
    book = [loan | {"applicant_age": MARKUP} for loan in loans(40)]
    evaluation = await evaluate_loans(tenant, provider, book, lambda loan, _: screened(loan), repeats=2)

    sliced = await cli("report fake --groups")
    assert "By sex" in sliced.out and "male (too few)" in sliced.words and MARKUP in sliced.out
    assert "By model Ratio By key Ratio By record Ratio" in sliced.words and "…" not in sliced.out
    assert "By sex" not in (await cli("report fake --column age")).out
    assert "too few cases to show an error bound of 1%" in (await cli("report fake --automation")).words
    assert (await cli("report fake --max-error 60% --json")).json["max_error"] == 0.6
    assert "Did you mean 0.5% or 50%?" in (await cli("report fake --max-error 0.5", code=1)).words
    assert "below 100%" in (await cli("report fake --max-error 500%", code=1)).words

    visitor = Visitor(shared)
    await visitor.sign_in(tenant.key)
    [groups, automation] = links(await visitor.open("/ui/report", model=evaluation), "/ui/report/")
    page = await visitor.open(groups)
    assert "Approved by the record" in text_of(page) and "&lt;b&gt;[red]x" in page.text
    page = await visitor.open(f"{automation}&max_error_percent=60")
    assert "can go without a person at an error bound of 60%" in text_of(page) and "<circle" in page.text


async def test_generated_cases_have_no_groups_and_their_harm_is_in_front(cli, tenant):
    await tenant.evaluate("baseline/random", "baseline/rules", seeds=8)
    assert "These cases have no groups" in (await cli("report baseline/random --groups")).words
    assert "Critical" in (await cli("leaderboard")).out
    assert (
        "Critical errors: 0 in 8 answered cases (95% interval 0 to"
        in (await cli("report baseline/rules")).words
    )
    assert "(critical)" in (await cli("compare baseline/random baseline/rules")).words


async def test_a_recommendation_in_the_terminal_and_above_the_board(cli, tenant, provider):
    shop = Shop(tenant, provider)
    await shop.load(90)
    await shop.add("cheap", wrong_on([1]), 0.0012)
    await shop.add("strong", wrong_on([]), 0.12)
    await shop.run("cheap", "strong")
    said = (await cli("recommend --suite claims --max-error 10% --person-cost $8")).words
    assert "confidence: cheap alone. It costs $1.20" in said and "Send every other case to a person" in said
    assert (await cli("recommend --max-error 10% -m strong --json")).json["chosen"]["models"] == ["strong"]
    assert (await cli("recommend --json")).json["chosen"] is None
    assert "No set-up is shown to keep to an error bound of 1%" in (await cli("leaderboard")).words
    assert "--person-cost takes US dollars" in (await cli("recommend --person-cost none", code=1)).words


async def test_a_file_of_answers_may_have_a_column_of_confidence(cli, tenant, provider, tmp_path):
    await Shop(tenant, provider).load(30, CLAIMS + "confidence: true")
    rows = [
        {"case_id": f"C{n}", "decision": right(n)["decision"], "reasons": "late" * (n % 3 == 0)}
        for n in range(30)
    ]
    for name, more in (("with", {"confidence": "95%"}), ("without", {})):
        (file := tmp_path / f"{name}.csv").write_bytes(as_csv(*(row | more for row in rows)))
        await cli(f"score {file} --suite claims --model {name}")
    names = by_name((await cli("recommend --json")).json)
    assert names["with if 95% sure"]["automated"] == 30 and "without if 95% sure" not in names
