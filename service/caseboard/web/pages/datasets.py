from contextlib import suppress
from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec import Struct

from caseboard.api.access import READ, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.file_bodies import FORM_WITH_FILE, MAX_FORM_BYTES
from caseboard.api.routes.datasets import read_dataset
from caseboard.concurrency.threads import in_thread
from caseboard.datasets.queries import find_dataset, list_datasets
from caseboard.datasets.templates import MEDIA_TYPES, write_template
from caseboard.datasets.uploading import file_task, file_tasks
from caseboard.datasets.versions import NAME_PATTERN
from caseboard.errors import CaseboardError
from caseboard.evaluations.rescoring import is_being_rescored
from caseboard.results.evidence.trails import read_trail
from caseboard.review.versions import all_parts
from caseboard.schemas.datasets import KEY_PHRASES, Format
from caseboard.suites.dataset_versions import datasets_by_set, older_rulebooks
from caseboard.views.trail import trail_view
from caseboard.web.dollars import amounts_of_dataset
from caseboard.web.forms import Fields, convert, form_of, paging_of, query_of
from caseboard.web.rendering import HEADERS, Html, is_poll, redirect, render
from caseboard.web.upload_steps import UploadSteps


class _Template(Struct):
    task: str
    format: Format = "csv"


@get("/datasets", opt=READ)
async def show_datasets(context: WithContext) -> Html:
    return await _datasets_page(context, query_of(context.request))


@post("/datasets", opt=WRITE | FORM_WITH_FILE, request_max_body_size=MAX_FORM_BYTES)
async def upload_dataset(context: WithContext) -> Html:
    form = await form_of(context.request)
    steps = UploadSteps(context, form)
    try:
        if dataset := await steps.take():
            return redirect(f"/ui/datasets/{dataset.suite}")
    except CaseboardError as error:
        # The script shows the page whatever its status, and a browser would log a refusal as a failure.
        status = 200 if is_poll(context.request) else error.status
        return await _datasets_page(context, form, steps, status=status, error=error)
    return await _datasets_page(context, form, steps)


@get("/datasets/{name:str}", opt=READ)
async def show_dataset(context: WithContext, name: FromPath[str]) -> Html:
    dataset = await read_dataset(context, name)
    async with context.services.database.tenant(context.tenant_id, snapshot=True) as db:
        trail, newest = await read_trail(db, dataset.suite), await find_dataset(db, dataset.name)
        is_rescoring = await is_being_rescored(db, parts := await all_parts(db, dataset))
        behind = await older_rulebooks(db, await datasets_by_set(db, [parts[0].case_set_id]))
    amounts = await amounts_of_dataset(context, dataset.suite)
    return render(
        context.request,
        "dataset",
        amounts=amounts,
        dataset=dataset,
        key_phrases=KEY_PHRASES,
        newest=newest,
        behind=behind.get(parts[0].case_set_id),
        holdout=trail.holdout,
        is_rescoring=is_rescoring,
        trail=trail_view(trail, amounts=amounts)
        if any((trail.changes, trail.holdout, trail.later_changes, trail.erased_count))
        else (),
    )


@get("/dataset-template", opt=READ)
async def download_template(context: WithContext) -> Response[bytes]:
    wanted = convert(query_of(context.request).pick("task", "format"), _Template)
    async with context.transaction() as db:
        task = await file_task(db, wanted.task)
    content = await in_thread(write_template, task, wanted.format)
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{task.id}.{wanted.format}"'}
    return Response(content, media_type=MEDIA_TYPES[wanted.format], headers=headers)


async def _datasets_page(
    context: Context, form: Fields, steps: UploadSteps | None = None, **values: Any
) -> Html:
    async with context.transaction() as db:
        page, tasks = await list_datasets(db, paging_of(context.request)), await file_tasks(db)
        # Only the newest versions are on offer, unless an older one's page leads here.
        if "@" in (wanted := form.get("task")) and wanted not in [task.id for task in tasks]:
            with suppress(CaseboardError):
                tasks.append(await file_task(db, wanted))
    # Cases are nearly always uploaded for one's own rulebook.
    tasks.sort(key=lambda task: "@" not in task.id)
    values |= {
        "page": page,
        "form": form,
        "tasks": tasks,
        "name_pattern": NAME_PATTERN,
        "key_phrases": KEY_PHRASES,
    }
    # A wide file makes a large form.
    return await in_thread(lambda: render(context.request, "datasets", steps=steps, **values))


ROUTES = [show_datasets, upload_dataset, show_dataset, download_template]
