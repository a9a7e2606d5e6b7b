"""Finds one case in every version of its data set, and whatever else holds something of it."""

import re
from collections import defaultdict
from uuid import UUID

from markupsafe import escape
from msgspec import Struct
from sqlalchemy import select

from caseboard.datasets.queries import find_dataset, matching
from caseboard.errors import NotFound
from caseboard.files.problems import quote
from caseboard.monitors.forgetting import monitors_with_case
from caseboard.results.evidence.trails import INPUTS_SQL
from caseboard.schemas.datasets import DatasetDetail
from caseboard.schemas.erasure import ErasedCase, Erasure, QuotingMemo
from caseboard.store.database import TenantTransaction
from caseboard.store.tables.suites import datasets
from caseboard.suites.parts import read_parts
from caseboard.suites.queries import dataset_suite_name, find_suite

_MOST_COPIES = 100
_CASES = f"""
    SELECT case_set_id, number, key, {INPUTS_SQL} AS inputs, CAST(data AS text) AS text,
        recorded IS NOT NULL AS has_record
    FROM cases WHERE case_set_id = ANY(:set_ids)
"""
# The set without photos has the numbers of the whole one, and a probe has some numbers for each.
PLACES = """
    SELECT s.id AS case_set_id, given.number, s.arms
    FROM unnest(CAST(:sets AS int[]), CAST(:numbers AS bigint[])) AS given (case_set_id, number)
    JOIN case_sets AS own ON own.id = given.case_set_id
    JOIN case_sets AS side ON side.dataset_id = own.dataset_id AND side.held_out = own.held_out
    JOIN case_sets AS s ON s.id = side.id OR s.source_id = side.id
    GROUP BY 1, 2, 3
"""
EPISODES = f"""
    SELECT e.* FROM ({PLACES}) AS place JOIN episodes AS e ON e.case_set_id = place.case_set_id
        AND e.case_number >= place.number * arms AND e.case_number < (place.number + 1) * arms
"""
_PHOTOS = """
    SELECT id, EXISTS (
        SELECT FROM cases
        WHERE case_set_id = ANY(:set_ids) AND strpos(CAST(data AS text), photo.id) > 0
            AND (case_set_id, number) NOT IN (
                SELECT * FROM unnest(CAST(:sets AS int[]), CAST(:numbers AS bigint[]))
            )
    ) AS is_shared
    FROM unnest((SELECT photo_ids FROM datasets WHERE id = :id)) AS photo (id) WHERE strpos(:text, id) > 0
"""
_MEMOS = """
    SELECT id, title, signed_off_by FROM memos
    WHERE tenant_id = :tenant_id AND case_details AND html ~ :pattern AND evaluation_id IN (
        SELECT id FROM evaluations AS e WHERE html ~ :of_dataset OR EXISTS (
            SELECT FROM suites, jsonb_to_recordset(parts) AS part (case_set_id int)
            WHERE suites.id = e.suite_id AND case_set_id IN (
                SELECT s.id FROM datasets AS d JOIN case_sets AS s ON s.dataset_id = d.id
                WHERE d.tenant_id = :tenant_id AND d.name = :name
            )
        )
    )
    ORDER BY id
"""
_OTHER_DATASETS = """
    SELECT DISTINCT name FROM datasets AS d JOIN case_sets AS s ON s.dataset_id = d.id
    WHERE d.tenant_id = :tenant_id AND name <> :name
        AND EXISTS (SELECT FROM cases WHERE case_set_id = s.id AND key = :key)
    ORDER BY name
"""


class Found(Struct):
    case_set_id: int
    number: int
    key: str
    inputs: str
    text: str
    has_record: bool


class InVersion(Struct):
    id: UUID
    detail: DatasetDetail
    set_ids: list[int]
    """That of its open cases, and then that of any held out."""
    cases: list[Found] = []
    own_photos: list[str] = []
    """Those that no other case of this version has."""


class Traces(Struct):
    erasure: Erasure
    versions: list[InVersion]


def places_of(cases: list[Found]) -> dict[str, list[int]]:
    """Gives the parameters of `PLACES`."""
    return {"sets": [each.case_set_id for each in cases], "numbers": [each.number for each in cases]}


async def find_traces(db: TenantTransaction, reference: str, case_id: str) -> Traces:
    """The id is looked up in the version that is named, or else in the newest that has it."""
    named = await find_dataset(db, reference)
    versions, model, shared = await _versions(db, named.name), None, set[str]()
    for version in versions:
        if reference in (named.name, version.detail.suite) and (
            found := await _with_id(db, version, case_id)
        ):
            model = version, found
            break
    if model:
        await _follow(db, versions, *model)
    copies: dict[str, None] = {}
    for version in filter(lambda each: each.cases, versions):
        keys = {each.key for each in version.cases}
        alike = await _with_inputs(db, version, version.cases[0].inputs)
        copies |= dict.fromkeys(each.key for each in alike if each.key not in keys)
        for photo_id, is_shared in await db.rows(
            _PHOTOS,
            id=version.id,
            set_ids=version.set_ids,
            text=" ".join(each.text for each in version.cases),
            **places_of(version.cases),
        ):
            if is_shared:
                shared.add(photo_id)
            else:
                version.own_photos.append(photo_id)
    skipped = sum(each.id == case_id for version in versions for each in version.detail.skipped)
    if model is None and not skipped:
        raise NotFound(f"{reference} has no case {quote(case_id)}.", code="unknown_case", field="case_id")
    cases = [each for version in versions for each in version.cases]
    own = {"tenant_id": db.tenant_id, "name": named.name}
    ids = "|".join(re.escape(escape(key)) for key in {case_id, *(c.key for c in cases)})
    erasure = Erasure(
        dataset=named.name,
        case_id=case_id,
        cases=[
            ErasedCase(version.detail.suite, each.key, bool(model and each.inputs == model[1].inputs))
            for version in versions
            for each in version.cases
        ],
        skipped_rows=skipped,
        monitors=await monitors_with_case(db, case_id),
        episodes=await db.value(f"SELECT count(*) FROM ({EPISODES}) AS e", **places_of(cases)),
        attachments=len({each for version in versions for each in version.own_photos} - shared),
        shared_attachments=len(shared),
        # A memo gives a case's id after the word, or alone in a table's cell.
        memos=await db.rows_as(
            QuotingMemo,
            _MEMOS,
            of_dataset=rf"(?<![\w.-]){re.escape(named.name)}@\d",
            pattern=rf"([Cc]ase |>\s*)({ids})(?![\w-]|[.,]\d)",
            **own,
        ),
        copies=list(copies)[:_MOST_COPIES],
        other_datasets=await db.values(_OTHER_DATASETS, key=case_id, **own),
    )
    return Traces(erasure, versions)


async def _versions(db: TenantTransaction, name: str) -> list[InVersion]:
    versions = []
    newest_first = select(*datasets.c["id", "version"]).order_by(datasets.c.version.desc())
    for row in await db.rows(newest_first.where(matching(db, name))):
        detail = await find_dataset(db, dataset_suite_name(name, row.version))
        suites = [await find_suite(db, each) for each in (detail.suite, detail.holdout_suite) if each]
        versions.append(InVersion(row.id, detail, [read_parts(each.parts)[0].case_set_id for each in suites]))
    return versions


async def _with_id(db: TenantTransaction, version: InVersion, case_id: str) -> Found | None:
    return await db.first_as(Found, f"{_CASES} AND key = :key", set_ids=version.set_ids, key=case_id)


async def _with_inputs(db: TenantTransaction, version: InVersion, inputs: str) -> list[Found]:
    alike = f"{_CASES} AND {INPUTS_SQL} = :inputs"
    return await db.rows_as(Found, alike, set_ids=version.set_ids, inputs=inputs)


async def _follow(db: TenantTransaction, versions: list[InVersion], home: InVersion, model: Found) -> None:
    """Its id may change in one version and its inputs in another, so each new form is looked for in turn."""
    waiting, tried = [(home, model)], {(model.key, model.inputs)}
    # Others with these inputs may be other people, who have ids of their own beside this one.
    others: defaultdict[str, set[str]] = defaultdict(set)
    for source, form in waiting:
        others[form.inputs] |= {each.key for each in await _with_inputs(db, source, form.inputs)}
        for version in filter(lambda each: not each.cases, versions):
            version.cases = await _the_same(db, version, source, form, others[form.inputs])
            for each in version.cases:
                if (each.key, each.inputs) not in tried:
                    tried.add((each.key, each.inputs))
                    waiting.append((version, each))


async def _the_same(
    db: TenantTransaction, version: InVersion, home: InVersion, model: Found, others: set[str]
) -> list[Found]:
    """Where cases are numbered by their rows, an id may be another borrower's in another version."""
    namesake = await _with_id(db, version, model.key)
    if namesake and namesake.inputs == model.inputs:
        return [namesake]
    found = [each for each in await _with_inputs(db, version, model.inputs) if each.key not in others]
    if namesake and not found and not await _with_inputs(db, home, namesake.inputs):
        return [namesake]
    return found
