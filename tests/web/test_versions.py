"""Pages and exports say which data set, rulebook and key they rest on, and when a rulebook has moved on."""

import csv
import io
import json
import re

from tests.support.answer_keys import RULED, STRICTER, loans
from tests.support.rulebooks import add_rulebook
from tests.support.uploads import APPLICANT, as_csv
from tests.support.visitor import links, text_of

FIRST = "Data set loans, version 1. Rulebook ruled, version 1. Graded against the recorded answers."
SECOND = "Data set loans, version 2. Rulebook ruled, version 1. Graded against the recorded answers."
OLDER = (
    "is under version 1 of the rulebook ruled. The rulebook's newest is version 2, which is not used here."
)


async def test_every_page_of_results_names_the_versions_and_the_key_once(lender, visitor, tenant):
    await lender.set_up(loans(5), RULED, models=[], key="recorded")
    await lender.upload(loans(6))
    evaluation = await tenant.evaluate("baseline/rules", "baseline/naive", suite="loans")
    [episode, *_] = await tenant.episodes()
    one = {"suite": "loans@2", "model": "baseline/rules"}

    for path, query in [
        ("evaluations", {}),
        (f"evaluations/{evaluation['id']}", {}),
        (f"evaluations/{evaluation['id']}/memos", {}),
        (f"episodes/{episode['id']}", {}),
        ("leaderboard", {"suite": "loans@2"}),
        *((each, one) for each in ("report", "report/groups", "report/automation", "history")),
        ("compare", {"suite": "loans@2", "a": "baseline/rules", "b": "baseline/naive"}),
        ("gate", {"suite": "loans@2", "candidate": "baseline/rules", "baseline": "baseline/naive"}),
        ("evaluations/new", {"suite": "loans@2", "models": "baseline/rules"}),
    ]:
        said = text_of(await visitor.open(f"/ui/{path}", **query))
        assert (said.count(SECOND), "task version" in said) == (1, False), path
    assert text_of(await visitor.open("/ui/episodes")).count(SECOND) == 12
    memo = await tenant.created("/v1/memos", evaluation=evaluation["id"])
    assert text_of(await visitor.open(f"/ui/memos/{memo['id']}")).count(SECOND) == 1


async def test_pickers_tell_versions_and_held_out_cases_apart(lender, visitor, tenant):
    await lender.set_up(loans(30), RULED, models=[], holdout=0.3)
    await tenant.evaluate("baseline/rules", suite="loans", sample=5, sample_seed=2)
    await tenant.created("/v1/suites", name="pilot", datasets=["loans"], sample=4)
    graded = "Rulebook ruled, version 1. Graded against the rules"

    for path in ("leaderboard", "compare", "gate", "evaluations/score"):
        options = dict(
            re.findall(r'<option value="([^"]*)"[^>]*>([^<]*)', (await visitor.open(f"/ui/{path}")).text)
        )
        assert options["loans@1"] == f"loans, version 1, working cases. {graded}"
        assert options["loans@1~holdout"] == f"loans, version 1, held-out cases. {graded}"
        assert options["pilot"] == f"pilot. Data set loans, version 1, working cases. {graded}"
        assert options["loans@1~sample-5-seed-2"].endswith(
            f"from loans, version 1, working cases, draw 2. {graded}"
        )
    for path in ("evaluations/new", "suites"):
        said = text_of(await visitor.open(f"/ui/{path}"))
        assert "loans, version 1, held-out cases" in said and said.count(graded) == 4


async def test_a_rescored_evaluation_and_its_episodes_lead_to_the_originals(lender, visitor, tenant):
    first = await lender.set_up(loans(5, L2={"limit": 7}), RULED, models=["a"], key="recorded")
    await lender.rule("L2", "limit", 600)
    [rescored] = (await lender.apply()).evaluations
    old, new = [(await tenant.episodes(evaluation=str(each)))[0] for each in (first["id"], rescored)]

    for path, original in [
        (f"evaluations/{rescored}", f"evaluations/{first['id']}"),
        (f"episodes/{new['id']}", f"episodes/{new['rescored_from']}"),
    ]:
        page = await visitor.open(f"/ui/{path}")
        assert "Rescored, with no call" in text_of(page) and links(page, f"/ui/{original}")
        assert f"{SECOND[:-1]}, with corrections from a review." in text_of(page)
        said = text_of(await visitor.open(f"/ui/{original}"))
        assert FIRST in said and "Rescored" not in said
    assert old["rescored_from"] is None


async def test_exports_add_columns_after_the_released_ones(lender, tenant):
    await tenant.evaluate("baseline/rules")
    await lender.set_up(loans(3), RULED, models=["a"], key="recorded")
    await lender.upload(loans(4))
    await tenant.evaluate("a", suite="loans")
    due = {"dataset": "loans", "dataset_version": "2", "rulebook": "ruled", "rulebook_version": "1"}
    due |= {"answer_key": "recorded", "dataset_cases": "all"}

    async def exported(what, **query):
        response = await tenant.get(f"/v1/exports/{what}", params=query)
        assert response.is_success, response.text
        return response.text.removeprefix("\ufeff")

    for what, query in [("episodes", {}), ("leaderboard", {}), ("fields", {"model": "a"})]:
        [row, *_] = csv.DictReader(io.StringIO(await exported(what, suite="loans", format="csv", **query)))
        assert due.items() <= row.items() and list(row).index("dataset") >= len(row) - 8
    line = json.loads((await exported("episodes", suite="loans@1")).splitlines()[0])
    assert (line["dataset"]["version"], line["task_version"]) == (1, 1)
    assert (
        json.loads(await exported("leaderboard", suite="loans", format="jsonl"))["datasets"][0]["version"]
        == 2
    )
    assert SECOND in await exported("leaderboard", suite="loans", format="markdown")
    assert "dataset" not in await exported("episodes", task="task_1_easy", format="csv")


async def test_a_suite_of_several_data_sets_names_each(lender, visitor, tenant):
    await lender.set_up(loans(3), RULED, models=[], key="recorded")
    await lender.client.datasets.upload(as_csv(APPLICANT), name="people", task="task_1_easy", key="rules")
    await tenant.created("/v1/suites", name="both", datasets=["loans", "people"])
    await tenant.evaluate("baseline/rules", suite="both")

    said = text_of(await visitor.open("/ui/leaderboard", suite="both"))
    assert f"{FIRST} Data set people, version 1. Graded against the rules." in said
    table = await tenant.get("/v1/exports/leaderboard", params={"suite": "both", "format": "csv"})
    assert '"loans; people","1; 1"' in table.text


async def test_the_upload_form_keeps_the_key_unless_it_is_told_otherwise(lender, visitor):
    await lender.set_up(loans(3), RULED, models=[], key="recorded")
    await visitor.open("/ui/datasets")

    for count, key, due in [(4, "", "the recorded answers"), (5, "rules", "the rules"), (6, "", "the rules")]:
        file = {"file": ("loans.csv", as_csv(*loans(count)))}
        page = await visitor.send("/ui/datasets", file, name="loans", task="ruled", key=key, step="upload")
        assert page.url.path == f"/ui/datasets/loans@{count - 2}" and f"Graded against {due}." in text_of(
            page
        )


async def test_cases_under_an_older_rulebook_are_never_run_without_a_word(lender, visitor, tenant):
    await lender.set_up(loans(5), RULED, models=[])
    request = {"models": ["baseline/rules"], "suite": "loans"}
    assert (await lender.client.evaluations.estimate(**request)).warnings == []
    await add_rulebook(tenant, STRICTER)

    estimate = await lender.client.evaluations.estimate(**request)
    started = await lender.client.evaluations.create(**request)
    [warning] = estimate.warnings
    assert OLDER in warning.message and started.warnings == [warning]
    assert (warning.command, warning.page) == (
        ["datasets", "upgrade", "loans"],
        "/ui/datasets/loans@1/upgrade",
    )
    await tenant.wait(started.id)
    for page in [
        await visitor.open("/ui/evaluations/new", **request, tasks="ruled@2"),
        await visitor.open(f"/ui/evaluations/{started.id}"),
    ]:
        assert OLDER in text_of(page) and links(page, warning.page)
    assert "The same cases under ruled@2" in text_of(await visitor.open(warning.page))

    await lender.rescored(await lender.client.datasets.upgrade("loans"))
    assert (await lender.client.evaluations.estimate(**request)).warnings == []
    [moved] = (await lender.client.evaluations.get(started.id)).warnings
    assert moved.command == ["eval", "--suite", "loans@2"]


async def test_an_archived_version_is_not_the_newest(lender, tenant):
    await lender.set_up(loans(5), RULED, models=[])
    await add_rulebook(tenant, STRICTER)
    await lender.client.rulebooks.archive("ruled@2")
    assert (await lender.client.evaluations.estimate(models=["baseline/rules"], suite="loans")).warnings == []


async def test_a_rulebooks_page_lists_its_data_sets_and_evaluates_only_its_own_version(
    lender, visitor, tenant
):
    await lender.set_up(loans(5), RULED, models=[])
    await add_rulebook(tenant, STRICTER)
    await lender.upload(loans(6), name="later")

    newest = await visitor.open("/ui/rulebooks/ruled@2")
    assert "loans, version 1 Still under version 1" in text_of(newest)
    assert links(newest, "/ui/datasets/loans@1/") == ["/ui/datasets/loans@1/upgrade?version=2"]
    assert links(newest, "/ui/evaluations/new?suite=l") == ["/ui/evaluations/new?suite=later@1"]

    older = await visitor.open("/ui/rulebooks/ruled@1")
    evaluate, own = links(older, "/ui/evaluations/new?")
    assert own.endswith("suite=loans@1") and links(older, "/ui/datasets?") == ["/ui/datasets?task=ruled@1"]
    assert 'name="tasks" value="ruled@1" checked' in (await visitor.open(evaluate)).text
    page = await visitor.open(
        "/ui/evaluations/new", models="baseline/rules", tasks="ruled@1", suite="later@1"
    )
    assert "You chose version 1 of the rulebook ruled, but these cases are under version 2" in text_of(page)
