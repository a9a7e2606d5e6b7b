from typing import Annotated

from litestar import Response, Router, delete, get, post
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.types import ControllerRouterHandler

from caseboard.admin.deletion import recording as deletion
from caseboard.api.access import PLAY, READ, UNAUDITED, WRITE
from caseboard.api.attachment_replies import send_attachment
from caseboard.api.auditing import record_read
from caseboard.api.context import Context, WithContext, WithPaging
from caseboard.api.file_bodies import MAX_FORM_BYTES, TakesFileAndMapping, receive_file
from caseboard.concurrency.threads import in_thread
from caseboard.datasets import queries, uploading
from caseboard.datasets.mapping import read_mapping
from caseboard.datasets.mapping_text import draft_mapping
from caseboard.datasets.targets import table_task
from caseboard.datasets.templates import MEDIA_TYPES, write_template
from caseboard.monitors.log_columns import mappable_in_log
from caseboard.pages import Page
from caseboard.review.versions import store_upload
from caseboard.schemas.datasets import AnswerKey, Dataset, DatasetDetail, DatasetPreview, Format, MappingDraft
from caseboard.store.database import TenantTransaction

TaskId = Annotated[
    str,
    QueryParameter(
        description="A rulebook's task, one of the `standard` suite, or a plug-in's with columns."
    ),
]
Key = Annotated[
    AnswerKey | None,
    QueryParameter(
        description="What is right. Default: as last time, else a rulebook's rules or else the record."
    ),
]
SkipBadRows = Annotated[bool, QueryParameter(description="Leave out each case that has a bad row.")]
Share = Annotated[
    float | None,
    QueryParameter(
        description="The share of cases to hold out and seal, such as 0.3. Default: the last version's."
    ),
]
_READ_OR_PLAY = {"roles": tuple(dict.fromkeys(READ["roles"] + PLAY["roles"]))}


@post(opt=WRITE, request_max_body_size=MAX_FORM_BYTES, operation_class=TakesFileAndMapping)
async def upload_dataset(
    context: WithContext,
    name: FromQuery[str],
    task: TaskId,
    key: Key = None,
    skip_bad_rows: SkipBadRows = False,
    holdout: Share = None,
) -> DatasetDetail:
    """The body is a file of cases: CSV, xlsx, JSON, JSON Lines, or a zip of these and their attachments.

    To send a mapping or further files too, send a form with a part `mapping` and a part `file` for each file.
    """
    async with context.transaction() as db:
        plan = await uploading.plan_upload(db, name, task, key, skip_bad_rows=skip_bad_rows, holdout=holdout)
    async with receive_file(context) as sent:
        contents = await uploading.read_upload(context.services.database, plan, sent.file, sent.mapping)

        async def add(db: TenantTransaction) -> str:
            by = context.principal.name
            added = await store_upload(db, name, plan.task, contents, sent.file.output, by)
            context.note(added.suite, answer_key=added.key)
            return added.suite

        async with context.transaction() as db:
            # Only the reference is kept for a repeat: the report quotes the file, and must go with it.
            return await queries.find_dataset(
                db, await context.idempotent(db, str, add, body_digest=sent.digest)
            )


@post(
    "/v1/dataset-preview",
    opt=WRITE | UNAUDITED,
    status_code=200,
    tags=["Data sets"],
    request_max_body_size=MAX_FORM_BYTES,
    operation_class=TakesFileAndMapping,
)
async def preview_dataset(
    context: WithContext,
    task: TaskId,
    name: FromQuery[str | None] = None,
    key: Key = None,
    skip_bad_rows: SkipBadRows = False,
    holdout: Share = None,
) -> DatasetPreview:
    """Read a file as an upload would, and store nothing."""
    async with context.transaction() as db:
        plan = await uploading.plan_upload(db, name, task, key, skip_bad_rows=skip_bad_rows, holdout=holdout)
    async with receive_file(context) as sent:
        contents = await uploading.read_upload(context.services.database, plan, sent.file, sent.mapping)
    return uploading.describe_preview(plan.task, contents)


@post(
    "/v1/mapping-draft",
    opt=WRITE | UNAUDITED,
    status_code=200,
    tags=["Data sets"],
    request_max_body_size=MAX_FORM_BYTES,
    operation_class=TakesFileAndMapping,
)
async def get_mapping_draft(
    context: WithContext, task: TaskId, for_log: FromQuery[bool] = False
) -> MappingDraft:
    """A file's columns, and a mapping with their likely matches to check and complete. Nothing is stored."""
    async with context.transaction() as db:
        found = await uploading.file_task(db, task)
    async with receive_file(context) as sent:
        tables = await sent.file.survey(await in_thread(read_mapping, sent.mapping))
    return await in_thread(
        draft_mapping, found, tables, mappable_in_log(table_task(found)) if for_log else ()
    )


@get(opt=READ)
async def list_datasets(context: WithContext, paging: WithPaging) -> Page[Dataset]:
    """Every version, the latest upload first."""
    async with context.transaction() as db:
        return await queries.list_datasets(db, paging)


@get("/{name:str}", opt=READ)
async def get_dataset(context: WithContext, name: FromPath[str]) -> DatasetDetail:
    """A name means its newest version, and `name@2` picks one."""
    return await read_dataset(context, name)


async def read_dataset(context: Context, name: str) -> DatasetDetail:
    """Its disagreements and skipped rows quote cases, so the audit log has the read."""
    dataset = await queries.get_dataset(context.services.database, context.tenant_id, name)
    await record_read(context, "read_dataset", dataset.suite)
    return dataset


@delete("/{name:str}", opt=WRITE)
async def delete_dataset(context: WithContext, name: FromPath[str]) -> None:
    """Delete `name@2`, or every version of a bare name, with its photos and its evaluations."""
    await deletion.delete_dataset(context.services.database, context.tenant_id, name, context.principal)


@get("/v1/dataset-template", opt=READ, tags=["Data sets"])
async def get_template(
    context: WithContext, task: TaskId, format: FromQuery[Format] = "csv"
) -> Response[bytes]:
    """An example file to fill in."""
    async with context.transaction() as db:
        found = await uploading.file_task(db, task)
    content = await in_thread(write_template, found, format)
    headers = {"Content-Disposition": f'attachment; filename="{task}.{format}"'}
    return Response(content, media_type=MEDIA_TYPES[format], headers=headers)


@get("/v1/photos/{photo_id:str}", opt=_READ_OR_PLAY, tags=["Data sets"])
async def get_photo(
    context: WithContext, photo_id: FromPath[str], page: FromQuery[int | None] = None
) -> Response[bytes]:
    """A JPEG, PNG or PDF that an observation names. With `page`, that page of a PDF as a JPEG."""
    headers = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}
    return await send_attachment(context, photo_id, page, headers)


ROUTES: list[ControllerRouterHandler] = [
    Router(
        "/v1/datasets",
        tags=["Data sets"],
        route_handlers=[upload_dataset, list_datasets, get_dataset, delete_dataset],
    ),
    preview_dataset,
    get_mapping_draft,
    get_template,
    get_photo,
]
