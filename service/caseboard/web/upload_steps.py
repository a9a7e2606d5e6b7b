"""The steps of an upload in the dashboard: match the columns, preview the cases, store them.

The file stays in the browser, which sends it again for each step that reads it. So a column that nobody
matched, such as a name or an account number, is never kept.
"""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from litestar.datastructures import UploadFile
from msgspec import Struct

from caseboard.api.context import Context
from caseboard.api.file_bodies import mapping_in, receive_file
from caseboard.concurrency.threads import in_thread
from caseboard.datasets import uploading
from caseboard.datasets.binding import Target
from caseboard.datasets.intake import Received
from caseboard.datasets.mapping import read_mapping
from caseboard.datasets.matching import Matching, mappable, table_title
from caseboard.errors import Invalid
from caseboard.monitors.adding import LogPlan
from caseboard.review.versions import store_upload
from caseboard.schemas.datasets import AnswerKey, DatasetDetail, DatasetPreview, FileTable
from caseboard.tasks.spelling.typed import typed_percent
from caseboard.web import mapping_forms
from caseboard.web.dollars import amounts_of
from caseboard.web.forms import Fields, convert


class _Choices(Struct):
    key: AnswerKey | None = None


class UploadSteps:
    """After `take`, whether or not it raised, the attributes are what the page shows."""

    def __init__(self, context: Context, form: Fields) -> None:
        self.task_id = ""
        self.amounts: frozenset[str] = frozenset()
        self.matching: Matching | None = None
        self.missing, self.reading = form.get("missing"), form.pick(*mapping_forms.READING)
        self.mapping: str | None = None
        self.preview: DatasetPreview | None = None
        self.is_changed = False
        """The choices or the file changed after a preview, so a new one is shown and nothing is stored."""
        self.previewed = ""
        """Stands for what the preview shows. Its button sends it back, and stores nothing else."""
        self._context, self._form = context, form
        self._targets: list[Target] = []

    @property
    def rows(self) -> list[mapping_forms.FormRow]:
        return mapping_forms.form_rows(self.matching) if self.matching else []

    @property
    def tables_json(self) -> str:
        return msgspec.json.encode(self.matching and self.matching.tables).decode()

    def options(self, tables: Iterable[FileTable]) -> list[tuple[str, str]]:
        """Gives tables as a form names them: by their places among all of the file's."""
        known = list(self.matching.tables if self.matching else ())
        return [(str(known.index(table)), table_title(table)) for table in tables]

    async def take(self) -> DatasetDetail | None:
        """The button's `step` is `upload`, `match`, `preview` or `store`. The `check` sends no file."""
        form, step = self._form, self._form.get("step", "upload")
        plan = await self._plan()
        if step == "check":
            return None
        parts = await self._context.request.form()
        if not (isinstance(file := parts.get("file"), UploadFile) and file.filename):
            raise Invalid("Choose the file of cases" + (" again." if self.matching else "."), field="file")
        given = parts.get("mapping")
        if not self.matching and isinstance(given, UploadFile) and given.filename:
            self.mapping = await mapping_in(given)
        async with receive_file(self._context) as sent:
            if step == "match":
                await self._survey(plan, sent.file)
                return None
            database = self._context.services.database
            try:
                contents = await uploading.read_upload(database, plan, sent.file, self.mapping)
            except Invalid as error:
                if (
                    error.code == "invalid_file"
                    and (error.errors or error.field == "mapping")
                    and not self.matching
                ):
                    with suppress(Invalid):
                        await self._survey(plan, sent.file)
                raise
            counts = (contents.cases, contents.held_out, contents.skipped_count)
            self.previewed = " ".join(map(str, (plan.task.id, plan.key, *counts, contents.digest)))
            if step == "preview" or (step == "store" and form.get("previewed") != self.previewed):
                self.preview = uploading.describe_preview(plan.task, contents)
                self.is_changed = step == "store"
                return None
            async with self._context.transaction() as db:
                by = self._context.principal.name
                added = await store_upload(db, form.get("name"), plan.task, contents, sent.file.output, by)
                self._context.note(added.suite, answer_key=added.key)
                return added

    async def _plan(self) -> uploading.Plan:
        """The matches are restored before the name is checked, so that a bad name loses none of them."""
        form = self._form
        async with self._context.transaction() as db:
            task = await uploading.file_task(db, form.get("task"))
        self.task_id, self.amounts, self._targets = task.id, amounts_of(task), mappable(task)
        tables = []
        if form.get("matched_task") == task.id:
            with suppress(msgspec.DecodeError):
                tables = msgspec.json.decode(form.get("tables"), type=list[FileTable])
        if any(not table.path for table in tables):
            self.matching = await in_thread(mapping_forms.sent_matching, self._targets, tables, form)
            self.mapping = mapping_forms.as_yaml(self.matching, self.missing, self.reading)

        key, skip = convert(form.pick("key"), _Choices).key, bool(form.get("skip_bad_rows"))
        share = typed_percent(form.get("holdout"), "holdout") if form.get("holdout") else None
        async with self._context.transaction() as db:
            return await uploading.plan_upload(
                db, form.get("name"), task.id, key, skip_bad_rows=skip, holdout=share
            )

    async def _survey(self, plan: uploading.Plan | LogPlan, file: Received) -> None:
        mapping = await in_thread(read_mapping, self.mapping or plan.earlier_mapping)
        tables = await file.survey(mapping)
        matching = await in_thread(mapping_forms.first_matching, self._targets, tables, mapping)
        if self.matching:
            mapping_forms.keep_marks(self.matching, matching)
        self.matching = matching
        self.missing, self.mapping = "; ".join(mapping.missing), None
        self.reading = mapping_forms.reading_of(mapping.place)
