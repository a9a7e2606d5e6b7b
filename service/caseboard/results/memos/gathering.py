"""Reads all that a memo says in one snapshot, so that its figures agree while results arrive or change."""

from collections.abc import Callable, Sequence
from uuid import UUID

from sqlalchemy import func, select

from caseboard.cleaning import clean_text
from caseboard.concurrency.threads import in_thread
from caseboard.errors import Conflict, Invalid
from caseboard.evaluations.queries import find_evaluation, find_runs, get_evaluation
from caseboard.results.analysis.comparison import read_comparison
from caseboard.results.analysis.groups import read_groups
from caseboard.results.analysis.report import read_report
from caseboard.results.evidence.elsewhere import read_elsewhere
from caseboard.results.evidence.probes import read_probes
from caseboard.results.evidence.reading import earlier_results_from, read_evidence
from caseboard.results.evidence.scope import counted_episodes
from caseboard.results.evidence.selection import Selection, Subject, select_results
from caseboard.results.evidence.served import served_models, served_since
from caseboard.results.evidence.trails import read_trails
from caseboard.results.leaderboards.entries import describe_entry, rank_entries
from caseboard.results.leaderboards.stops import Stops, find_stops
from caseboard.results.leaderboards.tallies import case_scores, newest_graders, tally, versions_by_task
from caseboard.results.memos.criteria import question_of, read_criteria
from caseboard.results.memos.failures import read_failures
from caseboard.results.memos.identity import prompt_digests, read_models, read_tasks, without_secrets
from caseboard.results.probes.outcomes import renew_outcomes
from caseboard.results.setups.reading import read_recommendation
from caseboard.schemas.leaderboards import Entry
from caseboard.schemas.memos import STATEMENTS, NewMemo
from caseboard.schemas.probes import findings_of
from caseboard.schemas.setups import MOST_MODELS
from caseboard.stats.ranks import rank_ranges
from caseboard.store.database import Database, TenantTransaction, Transaction
from caseboard.store.ids import new_id
from caseboard.store.tables.tenants import tenants
from caseboard.suites.parts import SuitePart, read_parts, require_open
from caseboard.suites.terms import Terms, load_terms
from caseboard.views.memo.contents import MemoContents

MOST_COMPARISONS = 8
_ANSWER_KEY = "baseline/rules"


async def gather_contents(database: Database, tenant_id: UUID, new: NewMemo) -> MemoContents:
    async with database.tenant(tenant_id) as db:
        parts = read_parts((await find_evaluation(db, new.evaluation)).parts)
        revision_ids = [run.revision_id for run in await find_runs(db, new.evaluation)]
    require_open(parts)
    if parts[0].probe:
        message = (
            "That is a probe. Write the memo on the model's plain evaluation, which takes in its probes."
        )
        raise Invalid(message, code="is_a_probe", field="evaluation")
    terms = await load_terms(database, tenant_id, parts)
    await renew_outcomes(database, tenant_id, revision_ids)
    async with database.tenant(tenant_id, snapshot=True) as db:
        work_out = await _read(db, new, terms)
    return await in_thread(work_out)


async def _read(db: TenantTransaction, new: NewMemo, terms: Terms) -> Callable[[], MemoContents]:
    evaluation = await get_evaluation(db, new.evaluation)
    references = [f"{run.name}@{run.revision}" for run in await find_runs(db, new.evaluation)]
    everyone = await select_results(db, references, evaluation=new.evaluation)
    stops = await find_stops(db, new.evaluation)
    ordered = sorted(await _best_first(db, everyone), key=lambda each: each.name in stops.beaten)
    lead: Subject | None
    if new.model is not None:
        [lead] = (await select_results(db, [new.model], evaluation=new.evaluation)).subjects
    else:
        lead = next(
            (each for each in ordered if each.scope.provider != "baseline"), next(iter(ordered), None)
        )
    if lead is None or lead not in ordered:
        raise Conflict("There is no graded episode to write a memo on yet.", code="nothing_graded")
    rivals = [each for each in ordered if each != lead and each.scope.name != _ANSWER_KEY]
    # The best baseline is always compared: a model that cannot beat it has shown nothing.
    baselines = [each for each in rivals if each.scope.provider == "baseline"][:1]
    rivals = [each for each in rivals if each.scope.provider != "baseline"][
        : MOST_COMPARISONS - 1
    ] + baselines

    alone = everyone.only(lead)
    entries = await read_entries(db, everyone, terms, stops)
    comparisons = [await read_comparison(db, everyone.only(lead, each), terms) for each in rivals]
    report = await read_report(db, alone, terms)
    groups = await read_groups(db, alone, terms, None)
    criteria = await read_criteria(db, evaluation, new, alone, terms)
    weighed = everyone.only(*[each for each in ordered if each.scope.provider != "baseline"][:MOST_MODELS])
    recommendation = await read_recommendation(db, weighed, terms, question_of(evaluation, new))
    [evidence] = await read_evidence(db, alone)
    earlier = await earlier_results_from(db, evidence, evaluation.rescored_from or evaluation.id)
    elsewhere = await read_elsewhere(db, evidence, terms)
    shows_cases = new.case_details and not everyone.is_sealed
    failures = await read_failures(db, evidence, terms) if shows_cases else None
    trails = await read_trails(db, everyone.parts, with_rulings=new.case_details)
    models = await read_models(db, everyone)
    answer_only = models[everyone.subjects.index(lead)].answer_only
    tasks = await read_tasks(db, everyone.parts, answer_only=answer_only)
    tenant, now = await db.one(select(tenants.c.name, func.now()).where(tenants.c.id == db.tenant_id))

    def work_out() -> MemoContents:
        ranked, tested, reported = entries(), tasks(), report()
        own = next(
            each for each in ranked if (each.model, each.revision) == (lead.scope.name, lead.scope.revision)
        )
        subject = (
            ", ".join(dict.fromkeys(task.name for task in tested.values()))
            if len(tested) < 3
            else everyone.suite
        )
        judged, automation = criteria()
        return MemoContents(
            id=new_id(),
            title=new.title or f"{lead.name} on {subject}",
            tenant=tenant,
            as_of=now,
            evaluation=evaluation,
            entries=ranked,
            lead=own,
            comparisons=[comparison() for comparison in comparisons],
            report=reported,
            groups=groups(),
            automation=automation,
            recommendation=recommendation(),
            probes=[run for run in reported.probes if run.speaks],
            failures=failures() if failures else None,
            models=list(map(without_secrets, models)),
            prompt_digests=prompt_digests(models),
            tasks=tested,
            judged=judged,
            earlier_results_from=earlier,
            elsewhere=elsewhere,
            trails=trails,
            statements={
                name: said for name in STATEMENTS if (said := clean_text(getattr(new, name) or "").strip())
            },
        )

    return work_out


async def _best_first(db: TenantTransaction, selection: Selection) -> list[Subject]:
    """Those with a graded episode. As on a board, one with cases missing comes after all that have none."""
    standings = [(await _standing(db, each, selection.parts), each) for each in selection.subjects]
    return [each for standing, each in sorted(standings, key=lambda pair: pair[0], reverse=True) if standing]


async def _standing(db: TenantTransaction, subject: Subject, parts: Sequence[SuitePart]) -> tuple[float, ...]:
    episode = counted_episodes(subject.scope, parts).c
    case = (
        select(episode.case_set_id, func.avg(episode.score).label("score"))
        .group_by(episode.case_set_id, episode.case_number)
        .subquery()
        .c
    )
    tasks = await db.rows(select(func.count(), func.avg(case.score)).group_by(case.case_set_id))
    if not tasks:
        return ()
    is_complete = sum(cases for cases, _ in tasks) == sum(part.count for part in parts)
    return is_complete, round(sum(score for _, score in tasks) / len(tasks), 10)


async def read_entries(
    db: Transaction, selection: Selection, terms: Terms, stops: Stops
) -> Callable[[], list[Entry]]:
    """Ranks the selection's subjects afresh, so that the board agrees with the memo's other figures."""
    parts, scopes = selection.parts, [subject.scope for subject in selection.subjects]
    tallies = await tally(db, scopes, parts, terms)
    served = await served_models(db, scopes, parts)
    since = [await served_since(db, *pair) for pair in zip(scopes, served, strict=True)]
    probes = await read_probes(db, dict(zip(scopes, served, strict=True)), parts)
    graders = newest_graders(tallies)
    scores = await case_scores(db, scopes, parts, graders)

    def work_out() -> list[Entry]:
        entries = [
            describe_entry(*pair, parts, graders, selection.picked_from)
            for pair in zip(scopes, tallies, strict=True)
        ]
        for entry, its_models, later in zip(entries, served, since, strict=True):
            entry.served, entry.served_since = its_models, later
        for entry, scope in zip(entries, scopes, strict=True):
            entry.findings = findings_of(probes[scope])
        stops.explain_unranked(entries)
        complete = [own for own, entry in zip(scores, entries, strict=True) if not entry.unranked_reason]
        ranges = rank_ranges(complete, [part.clusters(part.numbers) for part in parts], stops.test)
        return rank_entries(entries, ranges, stops, versions_by_task(parts, graders))

    return work_out
