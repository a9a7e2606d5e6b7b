"""Usage, data sets and keys."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID, uuid4

from litestar import Response, get, post
from litestar.datastructures import UploadFile
from litestar.params import FromPath
from msgspec import Meta, Struct

from caseboard.api.access import ADMIN, READ, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.requests import MAX_BODY_BYTES
from caseboard.datasets import versions
from caseboard.datasets.contents import TASK_IDS, check_task
from caseboard.datasets.queries import find_dataset, list_datasets
from caseboard.datasets.schemas import Format
from caseboard.datasets.templates import MEDIA_TYPES, write_template
from caseboard.errors import CaseboardError, Invalid
from caseboard.files.limits import MAX_FILE_BYTES
from caseboard.pages import Paging
from caseboard.tenants import key_management
from caseboard.tenants.queries import tenant_usage
from caseboard.tenants.schemas import CreatedKey, NewKey
from caseboard.web.forms import Fields, convert, form_of, query_of
from caseboard.web.rendering import HEADERS, Html, redirect, render


class _Template(Struct):
    task: str
    format: Format = "csv"


class _Lifetime(Struct):
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


@get("/settings", opt=READ)
async def show_usage(context: WithContext) -> Html:
    async with context.transaction() as db:
        usage = await tenant_usage(db)
    this_month = datetime.now(UTC).date().replace(day=1)
    current = next((month.usage for month in usage.months if month.month == this_month), None)
    return render(context.request, "usage", usage=usage, current=current, defaults=context.services.settings)


@get("/datasets", opt=READ)
async def show_datasets(context: WithContext) -> Html:
    return await _datasets_page(context, Fields())


@post("/datasets", opt=WRITE, request_max_body_size=MAX_FILE_BYTES + MAX_BODY_BYTES)
async def upload_dataset(context: WithContext) -> Html:
    form, file = await form_of(context.request), (await context.request.form()).get("file")
    try:
        if not isinstance(file, UploadFile):
            raise Invalid("Choose a file of cases.", field="file")
        content = await file.read()
        await file.close()
        versions.check_dataset_name(form.get("name"))
        check_task(form.get("task"))
        contents = await versions.read_upload(content, form.get("task"))
        async with context.transaction() as db:
            dataset = await versions.add_version(db, form.get("name"), contents)
    except CaseboardError as error:
        return await _datasets_page(context, form, status=error.status, error=error)
    return redirect(f"/ui/datasets/{dataset.suite}")


@get("/datasets/{name:str}", opt=READ)
async def show_dataset(context: WithContext, name: FromPath[str]) -> Html:
    async with context.transaction() as db:
        return render(context.request, "dataset", dataset=await find_dataset(db, name))


@get("/dataset-template", opt=READ, sync_to_thread=True)
def download_template(context: WithContext) -> Response[bytes]:
    wanted = convert(query_of(context.request).pick("task", "format"), _Template)
    content = write_template(wanted.task, wanted.format)
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{wanted.task}.{wanted.format}"'}
    return Response(content, media_type=MEDIA_TYPES[wanted.format], headers=headers)


@get("/keys", opt=ADMIN)
async def show_keys(context: WithContext) -> Html:
    return await _keys_page(context, Fields())


@post("/keys", opt=ADMIN)
async def create_key(context: WithContext) -> Html:
    form = await form_of(context.request)
    try:
        days = convert(form.numbers("days"), _Lifetime).days
        expires_at = datetime.now(UTC) + timedelta(days) if days else None
        new = convert(form.pick("name", "role") | {"expires_at": expires_at}, NewKey)
        async with context.transaction() as db:
            created = await context.once(
                db,
                CreatedKey,
                lambda db: key_management.create_key(db, context.principal, new),
                form.get("once"),
            )
    except CaseboardError as error:
        return await _keys_page(context, form, status=error.status, error=error)
    return await _keys_page(context, Fields(), created=created)


@post("/keys/{key_id:uuid}/revoke", opt=ADMIN)
async def revoke_key(context: WithContext, key_id: FromPath[UUID]) -> Html:
    async with context.transaction() as db:
        await key_management.revoke_key(db, context.services.settings, key_id)
    return redirect("/ui/keys")


def _paging(context: Context) -> Paging:
    return Paging(cursor=query_of(context.request).get("cursor") or None)


async def _datasets_page(context: Context, form: Fields, **values: Any) -> Html:
    async with context.transaction() as db:
        page = await list_datasets(db, _paging(context))
    return render(context.request, "datasets", page=page, form=form, task_ids=TASK_IDS, **values)


async def _keys_page(context: Context, form: Fields, **values: Any) -> Html:
    async with context.transaction() as db:
        page = await key_management.list_keys(db, _paging(context))
    values = {"created": None, "own_key_id": context.principal.key_id, "once": uuid4()} | values
    return render(context.request, "keys", page=page, form=form, **values)


ROUTES = [
    *(show_usage, show_datasets, upload_dataset, show_dataset, download_template),
    *(show_keys, create_key, revoke_key),
]
