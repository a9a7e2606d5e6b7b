import statistics
from collections import Counter
from uuid import UUID

import pytest
from sqlalchemy import event

from caseboard.evaluations.queries import find_any_evaluation
from caseboard.results.evidence.reading import other_runs as count_other_runs
from caseboard.results.evidence.scope import find_scopes
from caseboard.results.evidence.served import served_models
from caseboard.results.leaderboards import building, ranges
from caseboard.results.leaderboards.tallies import tally
from caseboard.stats.intervals import Moments, mean_interval
from caseboard.store.boards import claim_due_boards, prepare_board
from caseboard.suites.parts import read_parts
from tests.support.answers import right_answers
from tests.support.gate import Gate
from tests.support.tenant import until

TWO_TASKS = ["task_1_easy", "claim_settlement"]


async def suite_board(tenant, suite, **query):
    board = await tenant.read("/v1/leaderboard", suite=suite, **query)
    return {entry["model"]: entry for entry in board["entries"]}


async def test_repeats_are_averaged_within_a_case_before_the_interval(tenant, provider):
    answers = right_answers(10)
    always, seen = list(answers)[:4], set()

    def right_at_first(request):
        is_right = request.prompt in always or request.prompt not in seen
        seen.add(request.prompt)
        return answers[request.prompt] if is_right else "No idea."

    provider.respond = right_at_first
    await tenant.add_model(provider)

    entry = (await tenant.board((await tenant.evaluate("fake", seeds=10, repeats=4))["id"]))["fake"]

    means = [1] * 4 + [0.25] * 6
    assert (entry["score"], entry["solved"], entry["tasks"]["task_1_easy"]["cases"]) == (0.55, 0.55, 10)
    assert entry["interval"] == pytest.approx(mean_interval([Moments(10, 0.55, statistics.variance(means))]))


async def test_a_case_that_was_run_more_often_weighs_no_more(tenant, provider):
    answers = right_answers(1)
    provider.respond = lambda request: answers.get(request.prompt, "No idea.")
    await tenant.add_model(provider)

    await tenant.evaluate("fake", seeds=1, repeats=9)
    suite = (await tenant.evaluate("fake", seeds=2))["suite"]

    entry = (await suite_board(tenant, suite))["fake"]
    assert (entry["score"], entry["episodes"]) == (0.5, 11)


async def test_a_perfect_score_on_a_few_cases_is_not_ranked(tenant):
    await tenant.evaluate("baseline/rules", seeds=3)
    suite = (await tenant.evaluate("baseline/cautious", seeds=200))["suite"]

    board = await suite_board(tenant, suite)

    assert [(name, entry["rank"], entry["coverage"]) for name, entry in board.items()] == [
        ("baseline/cautious", 1, 1),
        ("baseline/rules", None, 0.015),
    ]
    assert board["baseline/rules"]["unranked_reason"] == "3 of 200 cases are graded."


async def test_a_suites_board_joins_evaluations_and_leaves_other_cases_out(tenant):
    await tenant.created("/v1/suites", name="some", tasks=TWO_TASKS, seeds=[1, 5])
    await tenant.evaluate("baseline/naive", tasks=TWO_TASKS[:1], seeds=8)

    half = (await suite_board(tenant, "some"))["baseline/naive"]
    assert (half["score"], half["coverage"], half["rank"]) == (None, 0.5, None)
    assert (await suite_board(tenant, "some", task=TWO_TASKS[0]))["baseline/naive"]["rank"] == 1

    await tenant.evaluate("baseline/naive", tasks=TWO_TASKS[1:], seeds=[5, 1, 7])
    whole = (await suite_board(tenant, "some"))["baseline/naive"]
    scores = [row["score"] for row in await tenant.episodes() if row["seed"] in (1, 5)]
    assert (whole["episodes"], whole["rank"], whole["score"]) == (
        4,
        1,
        pytest.approx(statistics.mean(scores)),
    )


async def test_a_board_follows_a_run_and_is_exact_once_that_is_completed(tenant, provider):
    provider.respond = gate = Gate(free=10)
    await tenant.add_model(provider)
    evaluation_id = await tenant.submit("fake", seeds=30)
    suite = (await tenant.evaluation(evaluation_id))["suite"]

    async def shows_ten():
        return (await tenant.board(evaluation_id))["fake"]["episodes"] == 10

    await until(shows_ten)
    await suite_board(tenant, suite)
    gate.open()
    await tenant.wait(evaluation_id)

    assert (await tenant.board(evaluation_id))["fake"]["episodes"] == 30
    assert (await suite_board(tenant, suite))["fake"]["episodes"] == 30


async def test_an_unchanged_board_answers_304(tenant):
    path = f"/v1/leaderboard?suite={(await tenant.evaluate('baseline/rules'))['suite']}"
    seen = {"If-None-Match": (await tenant.get(path)).headers["ETag"]}

    await tenant.evaluate("baseline/naive", tasks=["claim_settlement"])
    unchanged = await tenant.get(path, headers=seen)
    await tenant.evaluate("baseline/naive")

    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert (await tenant.get(path, headers=seen)).status_code == 200


async def test_an_archived_model_leaves_the_suites_board_until_it_is_added_again(tenant, provider):
    await tenant.add_model(provider)
    evaluation = await tenant.evaluate("fake")
    assert list(await suite_board(tenant, evaluation["suite"])) == ["fake"]

    await tenant.delete("/v1/models/fake")
    assert await suite_board(tenant, evaluation["suite"]) == {}
    assert list(await tenant.board(evaluation["id"])) == ["fake"]

    await tenant.add_model(provider)
    assert list(await suite_board(tenant, evaluation["suite"])) == ["fake"]


async def test_an_evaluations_end_outdates_the_boards_of_others_without_writing_them(
    shared, tenant, provider
):
    await tenant.add_model(provider)
    first = (await tenant.evaluate("fake"))["id"]
    assert (await tenant.board(first))["fake"]["other_runs"] is None
    demands = "SELECT demands FROM boards WHERE evaluation_id = :id"
    before = await shared.value(demands, id=first)

    await tenant.evaluate("fake")

    assert (await tenant.board(first))["fake"]["other_runs"]["runs"] == 1
    assert await shared.value(demands, id=first) == before


async def test_another_tenants_results_never_appear(shared, tenant):
    await tenant.evaluate("baseline/rules", tasks=None, seeds=2)

    assert await suite_board(await shared.tenant(), "standard") == {}
    assert list(await suite_board(tenant, "standard")) == ["baseline/rules"]


async def test_a_poll_does_not_wait_for_a_slow_rebuild(shared, tenant, provider):
    provider.respond = Gate()
    await tenant.add_model(provider)
    evaluation_id = await tenant.submit("fake")
    await tenant.board(evaluation_id)

    async with shared.services.database.system() as db:
        # Behind, and with a build that was asked for and never ends.
        await db.execute(
            """
            UPDATE boards SET version = -1, built_at = now() - interval '30 s',
                asked_at = now() + interval '1 hour', read_at = now()
            WHERE tenant_id = :id
            """,
            id=tenant.id,
        )
    await tenant.board(evaluation_id)

    assert await shared.value("SELECT version FROM boards WHERE tenant_id = :id", id=tenant.id) == -1


async def test_results_deleted_during_a_build_are_left_to_the_next(shared, tenant, monkeypatch):
    await tenant.evaluate("baseline/rules")
    doomed = await tenant.evaluate("baseline/naive")
    await suite_board(tenant, doomed["suite"])
    case_scores = ranges.case_scores

    async def delete_first(*arguments):
        await tenant.delete(f"/v1/evaluations/{doomed['id']}")
        return await case_scores(*arguments)

    monkeypatch.setattr(ranges, "case_scores", delete_first)
    # Unwatched, so that no worker builds it first.
    board_id = await shared.value(
        """
        UPDATE boards SET build_cache = NULL, ranges = NULL, version = -1, read_at = '2001-01-01'
        WHERE tenant_id = :id AND evaluation_id IS NULL RETURNING id
        """,
        id=tenant.id,
    )
    await building.build_board(shared.services.database, board_id, tenant.id)

    assert list(await suite_board(tenant, doomed["suite"])) == ["baseline/rules"]


async def test_the_rows_of_a_board_share_their_statements_and_an_ungraded_row_runs_none(
    shared, tenant, provider
):
    models = ["first", "second", "third"]
    for name in models:
        await tenant.add_model(provider, name)
    await tenant.created("/v1/models", name="absent", provider="external")
    evaluation_id = await tenant.submit("absent", *models, seeds=2)
    await tenant.wait(evaluation_id, lambda state: state["counts"]["graded"] == 6)
    suite = "SELECT parts FROM suites AS s JOIN evaluations AS e ON e.suite_id = s.id WHERE e.id = :id"
    stored_parts, statements, cases = await shared.value(suite, id=evaluation_id), [], {}

    async with shared.services.database.system() as db:
        scopes = await find_scopes(db, tenant.id, UUID(evaluation_id))
        event.listen(db.connection.sync_connection, "before_execute", lambda _, s, *__: statements.append(s))
        for _ in range(3):
            parts = read_parts(stored_parts, None)
            for scope, tallies in zip(scopes, await tally(db, scopes, parts), strict=True):
                cases[scope.name] = sum(each.cases for each in tallies)
            await served_models(db, scopes, parts)
        await tally(db, [scope for scope in scopes if scope.name == "absent"], parts)

    assert cases == {"absent": 0, "first": 2, "second": 2, "third": 2}
    assert sorted(Counter(map(id, statements)).values()) == [3, 3]


async def test_a_board_with_more_rows_than_one_statement_tallies_keeps_them_apart(tenant, provider):
    answers = list(right_answers(12).items())
    # Model n is right on its first n cases.
    provider.respond = lambda request: dict(answers[: int(request.model[1:])]).get(request.prompt, "No idea.")
    for number in range(12):
        await tenant.add_model(provider, f"m{number}", model=f"m{number}")

    evaluation = await tenant.evaluate(*(f"m{number}" for number in range(12)), seeds=12)

    for board in (await tenant.board(evaluation["id"]), await suite_board(tenant, evaluation["suite"])):
        assert {name: round(12 * entry["score"]) for name, entry in board.items()} == {
            f"m{number}": number for number in range(12)
        }
        assert {entry["served"][0]["episodes"] for entry in board.values()} == {12}


async def test_a_finished_board_follows_its_models_other_runs_as_they_come_and_go(tenant, provider):
    await tenant.add_model(provider)
    first = await tenant.evaluate("fake", seeds=4)

    async def other_episodes():
        others = (await tenant.board(first["id"]))["fake"].get("other_runs")
        return others and others["episodes"]

    counts = [await other_episodes()]
    for seeds in (3, 6):
        last = await tenant.evaluate("fake", seeds=seeds)
        counts.append(await other_episodes())
    await tenant.evaluate("fake", seeds=4, reuse=True)
    counts.append(await other_episodes())
    await tenant.delete(f"/v1/evaluations/{last['id']}")

    assert [*counts, await other_episodes()] == [None, 3, 7, 7, 3]


async def test_a_board_that_one_worker_is_building_is_left_to_it_and_then_built_again(in_process):
    deployment = await in_process(workers=0)
    tenant, database = await deployment.tenant(), deployment.services.database
    evaluation_id = await tenant.submit("baseline/rules")

    async def ask_and_claim():
        async with database.system() as db:
            await prepare_board(db, await find_any_evaluation(db, UUID(evaluation_id)))
            return await claim_due_boards(db, tenant.id)

    [board] = await ask_and_claim()
    await deployment.rows("UPDATE boards SET held_until = now() + interval '1 hour'")
    assert await ask_and_claim() == []
    await building.build_board(database, board.id, tenant.id)

    async with database.system() as db:
        assert await claim_due_boards(db, tenant.id) == [board]


@pytest.mark.parametrize("padding", [0, 20_000])
@pytest.mark.parametrize("stop", ["pause", "cancel"])
async def test_a_finished_board_counts_replies_that_land_after_another_run_stopped(
    tenant, provider, stop, padding
):
    await tenant.add_model(provider, max_concurrency=2)
    first = (await tenant.evaluate("fake", seeds=6))["id"]
    provider.respond = gate = Gate(lambda request: " " * padding + "{}")
    second = await tenant.submit("fake", seeds=6)
    await until(lambda: len(provider.requests) == 8)

    async def other_runs():
        return (await tenant.board(first))["fake"]["other_runs"] or {}

    async def counts_both():
        return (await other_runs()).get("episodes") == 2

    await tenant.created(f"/v1/evaluations/{second}/{stop}")
    assert not await other_runs()
    gate.open()

    await until(counts_both)


async def test_episodes_that_are_being_handed_over_count_as_one_other_run(shared, tenant, provider):
    await tenant.add_model(provider)
    paid, heir, last = [
        (await tenant.evaluate("fake", seeds=4, reuse=reuse))["id"] for reuse in (False, True, False)
    ]

    # As a deletion leaves them halfway. No worker sees this, since it is undone.
    async with shared.services.database.system() as db, db.connection.begin_nested() as halfway:
        await db.execute("UPDATE runs SET deleted = true WHERE evaluation_id = :id", id=paid)
        await db.execute(
            """
                UPDATE episodes SET run_id = (SELECT id FROM runs WHERE evaluation_id = :heir)
                WHERE case_number < 2 AND run_id IN (SELECT id FROM runs WHERE evaluation_id = :paid)
                """,
            heir=heir,
            paid=paid,
        )
        [run], [revision] = [await find_scopes(db, tenant.id, of) for of in (UUID(last), None)]
        parts = read_parts((await find_any_evaluation(db, UUID(last))).parts)
        others = await count_other_runs(db, run, revision, [], parts)
        await halfway.rollback()

    assert (others.runs, others.episodes) == (1, 4)
