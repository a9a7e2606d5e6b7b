"""The steps of adding a log in the dashboard: match its columns as a data set's are, and add it."""

from contextlib import suppress

import msgspec
from litestar.datastructures import UploadFile

from caseboard.api.file_bodies import mapping_in, receive_file
from caseboard.concurrency.threads import in_thread
from caseboard.errors import Invalid
from caseboard.monitors.adding import LogPlan, add_log, plan_log
from caseboard.monitors.log_columns import mappable_in_log
from caseboard.monitors.merging import LogOptions
from caseboard.schemas.datasets import FileTable
from caseboard.schemas.monitors import AddedLog
from caseboard.web import mapping_forms
from caseboard.web.forms import convert
from caseboard.web.upload_steps import UploadSteps


class LogSteps(UploadSteps):
    async def add(self) -> AddedLog | None:
        """The button's `step` is `upload` or `match`. The script's `check` sends no file."""
        context, form, step = self._context, self._form, self._form.get("step", "upload")
        options = convert(form.pick("task", "checks", "skip_bad_rows", "replace"), LogOptions)
        database = context.services.database
        plan = await plan_log(database, context.tenant_id, form.get("name"), options, context.principal.name)
        await self._restore(plan)
        if step == "check":
            return None
        parts = await context.request.form()
        if not (isinstance(file := parts.get("file"), UploadFile) and file.filename):
            raise Invalid("Choose the log" + (" again." if self.matching else "."), field="file")
        if not self.matching and isinstance(given := parts.get("mapping"), UploadFile) and given.filename:
            self.mapping = await mapping_in(given)
        async with receive_file(context) as sent:
            if step == "match":
                await self._survey(plan, sent.file)
                return None
            try:
                return await add_log(database, plan, sent.file, self.mapping)
            except Invalid as error:
                if error.field == "mapping" and not self.matching:
                    with suppress(Invalid):
                        await self._survey(plan, sent.file)
                raise

    async def _restore(self, plan: LogPlan) -> None:
        form, tables = self._form, []
        self.task_id, self._targets = plan.task.id, mappable_in_log(plan.task)
        if form.get("matched_task") == self.task_id:
            with suppress(msgspec.DecodeError):
                tables = msgspec.json.decode(form.get("tables"), type=list[FileTable])
        if any(not table.path for table in tables):
            self.matching = await in_thread(mapping_forms.sent_matching, self._targets, tables, form)
            self.mapping = mapping_forms.as_yaml(self.matching, self.missing, self.reading)
