"""Watching production: the monitors, adding a log, one monitor's months, and its review queue."""

from collections.abc import Awaitable
from typing import Any
from uuid import UUID, uuid4

from litestar import get, post
from litestar.params import FromPath
from msgspec import Struct

from caseboard.api.access import ADMIN, READ, UNAUDITED, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.file_bodies import FORM_WITH_FILE, MAX_FORM_BYTES
from caseboard.api.routes.monitors import erase, read_item, read_review, write_and_store
from caseboard.concurrency.threads import in_thread
from caseboard.datasets.uploading import file_tasks
from caseboard.datasets.versions import NAME_PATTERN
from caseboard.errors import CaseboardError
from caseboard.monitors import forgetting, queries, reviewing, settings
from caseboard.pages import Paging
from caseboard.results.memos.queries import list_memos
from caseboard.schemas.erasure import NewErasure, Retention
from caseboard.schemas.monitors import MonitorChange, NewMonitorMemo
from caseboard.schemas.reviews import NewRuling
from caseboard.views.links import link
from caseboard.views.monitor import added_view, monitor_view, monitors_view, queue_view
from caseboard.web.faults import WRONG_CHOICE, BadValue
from caseboard.web.forms import Fields, convert, form_of, paging_of, query_of
from caseboard.web.log_steps import LogSteps
from caseboard.web.rendering import Html, is_poll, redirect, render

SHOWN_MEMOS = 50
_ONE = "/monitors/{name:str}"


class _Seen(Struct):
    replaces: UUID


@get("/monitors", opt=READ)
async def show_monitors(context: WithContext) -> Html:
    return await _monitors_page(context, query_of(context.request))


@post("/monitors", opt=WRITE | FORM_WITH_FILE, request_max_body_size=MAX_FORM_BYTES)
async def add_log(context: WithContext) -> Html:
    form = await form_of(context.request)
    steps = LogSteps(context, form)
    try:
        added = await steps.add()
    except CaseboardError as error:
        # The script shows the page whatever its status, and a browser would log a refusal as a failure.
        status = 200 if is_poll(context.request) else error.status
        return await _monitors_page(context, form, steps, status=status, error=error)
    if added:
        return await _monitors_page(context, form, added=added, receipt=added_view(added))
    return await _monitors_page(context, form, steps)


@get(_ONE, opt=READ)
async def show_monitor(context: WithContext, name: FromPath[str]) -> Html:
    return await _monitor_page(context, name, Fields())


@post(f"{_ONE}/settings", opt=WRITE)
async def change_monitor(context: WithContext, name: FromPath[str]) -> Html:
    async def change(form: Fields) -> None:
        wanted, by = convert(form.pick("reference", "checks"), MonitorChange), context.principal.name
        await settings.change_monitor(context.services.database, context.tenant_id, name, wanted, by)

    return await _then_back(context, name, change(await form_of(context.request)))


@post(f"{_ONE}/memos", opt=WRITE)
async def create_monitor_memo(context: WithContext, name: FromPath[str]) -> Html:
    async def write(form: Fields) -> None:
        new = convert(form.pick("from_month", "to_month", "title"), NewMonitorMemo)
        await write_and_store(context, name, new, form.get("once"))

    return await _then_back(context, name, write(await form_of(context.request)), "#stored")


@post(f"{_ONE}/erasures", opt=WRITE)
async def erase_monitored_case(context: WithContext, name: FromPath[str]) -> Html:
    async def erase_one(form: Fields) -> None:
        await erase(context, name, convert({"case_id": form.get("case_id")}, NewErasure))

    return await _then_back(context, name, erase_one(await form_of(context.request)))


@post(f"{_ONE}/retention", opt=ADMIN)
async def set_monitor_retention(context: WithContext, name: FromPath[str]) -> Html:
    async def keep(form: Fields) -> None:
        days = convert({"kept_days": form.number("kept_days")}, Retention).kept_days
        async with context.transaction() as db:
            await forgetting.keep_for(db, name, days)

    return await _then_back(context, name, keep(await form_of(context.request)), "#settings")


@post(f"{_ONE}/delete", opt=WRITE)
async def delete_monitor(context: WithContext, name: FromPath[str]) -> Html:
    async with context.transaction() as db:
        await forgetting.delete_monitor(db, name, context.principal)
    return redirect("/ui/monitors")


@get(f"{_ONE}/review", opt=READ)
async def show_monitor_review(context: WithContext, name: FromPath[str]) -> Html:
    review = await read_review(context, name)
    return render(context.request, "monitor_review", review=review, view=queue_view(review))


@post(f"{_ONE}/review/next", opt=WRITE | UNAUDITED)
async def next_monitor_item(context: WithContext, name: FromPath[str]) -> Html:
    form = await form_of(context.request)
    return await _go_on(context, name, form, form.get("after"))


@get(f"{_ONE}/review/{{item_id:str}}", opt=READ)
async def show_monitor_item(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> Html:
    return await _item_page(context, name, item_id, query_of(context.request))


@post(f"{_ONE}/review/{{item_id:str}}", opt=WRITE)
async def give_monitor_ruling(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> Html:
    form = await form_of(context.request)
    # A ruling takes its item out of the queue, so the place to go on from is found first.
    async with context.transaction() as db:
        above = reviewing.item_above(await reviewing.get_review(db, name), item_id)
    try:
        if bool(form.get("rival")) == bool(form.get("value")):
            raise BadValue("Choose one of the values, or type another.", field="value")
        typed = {"value": form.get("rival") or form.get("value"), "reason": form.get("reason")}
        new = convert(form.pick("reviewer", "replaces") | typed, NewRuling)
        await reviewing.rule(
            context.services.database, context.tenant_id, name, item_id, new, context.principal
        )
    except WRONG_CHOICE as error:
        return await _item_page(context, name, item_id, form, status=error.status, error=error)
    return await _go_on(context, name, form, above, saved=item_id)


@post(f"{_ONE}/review/{{item_id:str}}/withdraw", opt=WRITE)
async def withdraw_monitor_ruling(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> Html:
    seen = convert((await form_of(context.request)).pick("replaces"), _Seen)
    await reviewing.withdraw(context.services.database, context.tenant_id, name, item_id, seen.replaces)
    return redirect(f"/ui/monitors/{name}/review/{item_id}")


async def _then_back(context: Context, name: str, change: Awaitable[None], anchor: str = "") -> Html:
    try:
        await change
    except WRONG_CHOICE as error:
        form = await form_of(context.request)
        return await _monitor_page(context, name, form, status=error.status, error=error)
    return redirect(f"/ui/monitors/{name}{anchor}")


async def _go_on(
    context: Context, name: str, form: Fields, after: str | None, saved: str | None = None
) -> Html:
    async with context.transaction() as db:
        item_id = reviewing.next_item(await reviewing.get_review(db, name), after)
    path = f"/ui/monitors/{name}/review" + (f"/{item_id}" if item_id else "")
    return redirect(link(path, reviewer=form.get("reviewer") or None, saved=saved))


async def _monitors_page(
    context: Context, form: Fields, steps: LogSteps | None = None, **values: Any
) -> Html:
    page = await queries.list_monitors(
        context.services.database, context.tenant_id, paging_of(context.request)
    )
    async with context.transaction() as db:
        tasks = await file_tasks(db)
    values = {"added": None, "page": page, "view": monitors_view(page.data), "tasks": tasks} | values
    # A wide file makes a large form.
    return await in_thread(
        lambda: render(
            context.request, "monitors", form=form, steps=steps, name_pattern=NAME_PATTERN, **values
        )
    )


async def _monitor_page(context: Context, name: str, form: Fields, **values: Any) -> Html:
    monitor = await queries.get_monitor(context.services.database, context.tenant_id, name)
    async with context.transaction() as db:
        memos = (await list_memos(db, Paging(SHOWN_MEMOS), monitor_id=monitor.id)).data
    view = monitor_view(monitor, query_of(context.request).get("month"))
    values |= {"monitor": monitor, "view": view, "memos": memos, "form": form, "once": uuid4()}
    return await in_thread(lambda: render(context.request, "monitor", **values))


async def _item_page(context: Context, name: str, item_id: str, form: Fields, **values: Any) -> Html:
    case = await read_item(context, name, item_id)
    values |= {"name": name, "kind": "monitors", "amounts": frozenset()}
    return render(context.request, "review_item", case=case, form=form, **values)


ROUTES = [
    show_monitors,
    add_log,
    show_monitor,
    change_monitor,
    create_monitor_memo,
    erase_monitored_case,
    set_monitor_retention,
    delete_monitor,
    show_monitor_review,
    next_monitor_item,
    show_monitor_item,
    give_monitor_ruling,
    withdraw_monitor_ruling,
]
