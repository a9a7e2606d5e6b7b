"""Works out what cases ask, so that a reply to one case set can be found from another.

Prompts are pure functions of their cases, so nothing is stored with a reply, and the oldest are found too.
The digests are made when two case sets first might share replies, and are then kept in `case_requests`.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from uuid import UUID

from msgspec import Struct

from caseboard.concurrency.threads import in_thread
from caseboard.errors import CaseboardError
from caseboard.models.own_prompts import request_form
from caseboard.store.database import Database
from caseboard.store.rows import ModelRow
from caseboard.suites.cases import CaseHandle, CaseLoader, CaseNumber
from caseboard.suites.catalog import PinnedTask, find_case_sets
from caseboard.suites.parts import SuitePart
from caseboard.suites.stored_cases import stored_cases
from caseboard.tasks import Case, Task
from caseboard.tasks.requests import Request, RequestForm, digest_of

_CASES_AT_ONCE = 200
_FOLLOW_SECONDS = 0.25

_SETS = """
    SELECT own.id, own.probe, s.dataset_id IS NOT NULL AS is_uploaded, ARRAY(
        SELECT revision_id FROM unnest(CAST(:revision_ids AS uuid[])) AS model (revision_id) WHERE EXISTS (
            SELECT FROM episodes AS e
            WHERE status = 'graded' AND e.revision_id = model.revision_id AND case_set_id = own.id
        )
    ) AS answered_by
    FROM case_sets AS own JOIN case_sets AS s ON s.id = coalesce(own.source_id, own.id)
    WHERE own.tenant_id = :tenant_id AND NOT s.deleted AND (s.dataset_id IS NOT NULL OR s.rulebook_seeds)
"""
_ANSWERED = """
    SELECT DISTINCT case_number FROM episodes
    WHERE status = 'graded' AND revision_id = ANY(:revision_ids) AND case_set_id = ANY(:set_ids)
"""
_KNOWN = "FROM case_requests WHERE case_set_id = :set_id AND form = :form"
# Cases of one set that ask the same are numbered, so that each is matched with a reply of its own.
_KEEP = """
    INSERT INTO case_requests (case_set_id, form, number, tenant_id, digest, graded_as, prompt_digest, copy)
    SELECT :set_id, :form, number, :tenant_id, digest, graded_as, prompt_digest,
        CASE WHEN :by_number THEN number
        ELSE row_number() OVER (PARTITION BY digest ORDER BY number) + coalesce((
            SELECT copy FROM case_requests AS earlier
            WHERE earlier.digest = new.digest AND case_set_id + 0 = :set_id ORDER BY copy DESC LIMIT 1
        ), 0) END
    FROM unnest(
        CAST(:numbers AS bigint[]), CAST(:digests AS bytea[]), CAST(:graded_as AS bytea[]),
        CAST(:prompt_digests AS bigint[])
    ) AS new (number, digest, graded_as, prompt_digest)
    WHERE EXISTS (SELECT FROM case_sets WHERE id = :set_id FOR KEY SHARE)
    ON CONFLICT DO NOTHING
"""


class _CaseSet(Struct):
    id: int
    probe: str | None
    is_uploaded: bool
    answered_by: list[UUID]

    @property
    def kind(self) -> tuple[str | None, bool]:
        return self.probe, self.is_uploaded

    @property
    def by_number(self) -> bool:
        """Seeds have no end, and a probe asks some things twice on purpose. These match only in place."""
        return bool(self.probe) or not self.is_uploaded


async def note_requests(
    database: Database, tenant_id: UUID, models: Sequence[ModelRow], parts: Sequence[SuitePart]
) -> None:
    """Makes sure that every reply of these models that the parts could reuse from elsewhere can be found.

    Call it outside any transaction. What it has done is kept if it is cut short.
    """
    forms, revisions = {}, defaultdict(list)
    for model in models:
        if form := request_form(model):
            forms[form.id] = form
            revisions[form.id].append(model.id)
    for form_id, form in forms.items():
        await _Requests(database, tenant_id, form, revisions[form_id]).note(parts)


class _Requests:
    """Those of the revisions that share one form."""

    def __init__(
        self, database: Database, tenant_id: UUID, form: RequestForm, revision_ids: list[UUID]
    ) -> None:
        self._database, self._tenant_id = database, tenant_id
        self._form, self._form_id, self._revision_ids = form, form.id, revision_ids
        self._begin = partial(database.for_boards_of, tenant_id)

    async def note(self, parts: Sequence[SuitePart]) -> None:
        async with self._begin() as db:
            found = await db.rows_as(
                _CaseSet, _SETS, tenant_id=self._tenant_id, revision_ids=self._revision_ids
            )
        sets = {each.id: each for each in found}
        for part in (part for part in parts if part.case_set_id in sets):
            own = sets[part.case_set_id]
            others = [
                each for each in found if each is not own and each.answered_by and each.kind == own.kind
            ]
            if not others or (task := await self._task_of(own)) is None:
                continue
            alike = [
                (each, theirs)
                for each in others
                if (theirs := await self._task_of(each))
                and self._form.instructions(theirs) == self._form.instructions(task)
            ]
            if alike and own.by_number:
                await self._note_answered(part, [own, *(each for each, _ in alike)])
            elif alike:
                for each, its_task in [(own, task), *alike]:
                    await self._note_whole(each, its_task)

    async def _task_of(self, case_set: _CaseSet) -> Task | None:
        async with self._begin() as db:
            found = await find_case_sets(db, [case_set.id])
        # Results outlive the plug-in that made them.
        with suppress(CaseboardError, KeyError):
            return await in_thread(PinnedTask.load, found[case_set.id].task)
        return None

    async def _note_whole(self, case_set: _CaseSet, task: Task) -> None:
        """Of several workers that are on it, one that finds its cases noted waits while another goes on."""
        start = await self._first_unnoted(case_set)
        while not await self._note_from(start, case_set, task):
            while (reached := await self._first_unnoted(case_set)) > start:
                start = reached
                await asyncio.sleep(_FOLLOW_SECONDS)

    async def _first_unnoted(self, case_set: _CaseSet) -> int:
        async with self._begin() as db:
            last = await db.value(f"SELECT max(number) {_KNOWN}", set_id=case_set.id, form=self._form_id)
        return 0 if last is None else int(last) + 1

    async def _note_from(self, start: int, case_set: _CaseSet, task: Task) -> bool:
        """Returns whether it reached the end."""
        async for some in stored_cases(self._database, self._tenant_id, case_set.id, start):
            requests = await in_thread(list, map(partial(self._request, task), some.values()))
            if not await self._keep(case_set, list(some), requests):
                return False
        return True

    async def _note_answered(self, part: SuitePart, sets: Sequence[_CaseSet]) -> None:
        """The first of the sets is the part's own."""
        async with self._begin() as db:
            others = [each.id for each in sets[1:]]
            answered = set(await db.values(_ANSWERED, revision_ids=self._revision_ids, set_ids=others))
        wanted, loader = answered.intersection(part.numbers), CaseLoader()
        for case_set in sets:
            async with self._begin() as db:
                known = await db.values(f"SELECT number {_KNOWN}", set_id=case_set.id, form=self._form_id)
            numbers = sorted(wanted.difference(known))
            for start in range(0, len(numbers), _CASES_AT_ONCE):
                some = numbers[start : start + _CASES_AT_ONCE]
                async with self._begin() as db:
                    handles = await loader.load(db, [CaseNumber(case_set.id, number) for number in some])
                await self._keep(case_set, some, await in_thread(self._of_handles, handles, case_set))

    def _of_handles(self, handles: Sequence[CaseHandle], case_set: _CaseSet) -> list[Request | None]:
        requests: list[Request | None] = [None] * len(handles)
        for place, handle in enumerate(handles):
            # A smaller data set has no case of that number, and a rulebook may fail to draw one.
            if handle.stored or not case_set.is_uploaded:
                with suppress(Exception):
                    requests[place] = self._request(handle.task, handle.case)
        return requests

    def _request(self, task: Task, case: Case) -> Request | None:
        """A case that cannot be put to the model has no request."""
        with suppress(Exception):
            return self._form.request(task, case)
        return None

    async def _keep(
        self, case_set: _CaseSet, numbers: Sequence[int], requests: Sequence[Request | None]
    ) -> bool:
        """Returns whether any was new."""
        scope = [self._tenant_id, self._form_id, *case_set.kind]
        async with self._begin() as db:
            kept = await db.execute(
                _KEEP,
                set_id=case_set.id,
                form=self._form_id,
                tenant_id=self._tenant_id,
                by_number=case_set.by_number,
                numbers=list(numbers),
                digests=[each and digest_of([scope, each.digest]) for each in requests],
                graded_as=[each and each.graded_as for each in requests],
                prompt_digests=[each and each.prompt_digest for each in requests],
            )
        return kept.rowcount > 0
