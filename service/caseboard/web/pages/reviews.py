"""Ruling on a data set's key, and moving its cases to another version of their rulebook.

Addresses name the data set and not its version, so a colleague who applies rulings breaks nobody's page.
"""

from typing import Any
from uuid import UUID

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec import Struct

from caseboard.api.access import ADMIN, READ, UNAUDITED, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.file_bodies import FORM_WITH_FILE, MAX_FORM_BYTES
from caseboard.api.routes.reviews import correct, read_item, read_review, read_upgrade, send_workbook, upgrade
from caseboard.concurrency.threads import in_thread
from caseboard.datasets.queries import find_dataset
from caseboard.errors import CaseboardError, NotFound
from caseboard.review import queue, rulings
from caseboard.schemas.reviews import NewRuling, NextItem, Upgrade
from caseboard.suites import holdouts
from caseboard.tenants.keys import hash_key
from caseboard.views.links import link
from caseboard.views.review import review_view
from caseboard.views.trail import upgrade_view
from caseboard.web.dollars import amounts_of_dataset
from caseboard.web.episode_parts import Place
from caseboard.web.faults import WRONG_CHOICE, BadValue
from caseboard.web.forms import Fields, convert, form_of, query_of
from caseboard.web.rendering import Html, redirect, render
from caseboard.web.sign_ins import COOKIE


class _Seen(Struct):
    replaces: UUID


@get("/datasets/{name:str}/review", opt=READ)
async def show_review(context: WithContext, name: FromPath[str]) -> Html:
    return await _review_page(context, name)


@get("/datasets/{name:str}/review.xlsx", opt=READ)
async def download_review(context: WithContext, name: FromPath[str]) -> Response[bytes]:
    return await send_workbook(context, name)


@post("/datasets/{name:str}/review", opt=WRITE | FORM_WITH_FILE, request_max_body_size=MAX_FORM_BYTES)
async def correct_dataset(context: WithContext, name: FromPath[str]) -> Html:
    form = await form_of(context.request)
    try:
        new = await correct(context, form.get("dataset", name), has_file=bool(form.get("has_file")))
    except CaseboardError as error:
        return await _review_page(context, name, status=error.status, error=error)
    return redirect(f"/ui/datasets/{new.dataset.suite}")


@post("/datasets/{name:str}/review/next", opt=WRITE | UNAUDITED)
async def next_review_item(context: WithContext, name: FromPath[str]) -> Html:
    form = await form_of(context.request)
    return await _go_on(context, name, form, form.get("after") or None)


@get("/datasets/{name:str}/review/{item_id:str}", opt=READ)
async def show_review_item(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> Html:
    return await _item_page(context, name, item_id, query_of(context.request))


@post("/datasets/{name:str}/review/{item_id:str}", opt=WRITE)
async def give_ruling(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> Html:
    form, database = await form_of(context.request), context.services.database
    try:
        if not (value := form.get("rival") or form.get("value")):
            raise BadValue("Choose the right value.", field="value")
        if form.get("rival") and form.get("value"):
            raise BadValue("Choose one of the values, or type another, but not both.", field="value")
        new = convert(
            form.pick("reviewer", "replaces") | {"value": value, "reason": form.get("reason")}, NewRuling
        )
        await rulings.rule(database, context.tenant_id, name, item_id, new, context.principal)
    except WRONG_CHOICE as error:
        try:
            return await _item_page(context, name, item_id, form, status=error.status, error=error)
        except NotFound as gone:
            gone.message += f" Your ruling was not stored: {value}, because: {form.get('reason')}"
            return await _review_page(context, name, status=gone.status, error=gone)
    return await _go_on(context, name, form, item_id, saved=item_id)


@post("/datasets/{name:str}/review/{item_id:str}/withdraw", opt=WRITE)
async def withdraw_ruling(context: WithContext, name: FromPath[str], item_id: FromPath[str]) -> Html:
    seen = convert((await form_of(context.request)).pick("replaces"), _Seen)
    async with context.transaction() as db:
        await rulings.withdraw(db, name, item_id, seen.replaces)
    return redirect(f"/ui/datasets/{name}/review/{item_id}")


@get("/datasets/{name:str}/upgrade", opt=WRITE)
async def show_upgrade(context: WithContext, name: FromPath[str]) -> Html:
    wanted = convert(query_of(context.request).pick("version"), Upgrade)
    answers = await read_upgrade(context, name, wanted)
    view = upgrade_view(answers, amounts=await amounts_of_dataset(context, answers.dataset))
    return render(context.request, "upgrade", answers=answers, view=view)


@post("/datasets/{name:str}/upgrade", opt=WRITE)
async def upgrade_dataset(context: WithContext, name: FromPath[str]) -> Html:
    wanted = convert((await form_of(context.request)).pick("version"), Upgrade)
    return redirect(f"/ui/datasets/{(await upgrade(context, name, wanted)).dataset.suite}")


@post("/datasets/{name:str}/unseal", opt=ADMIN)
async def unseal_dataset(context: WithContext, name: FromPath[str]) -> Html:
    async with context.transaction() as db:
        dataset = await find_dataset(db, name)
        await holdouts.unseal(db, dataset.name, context.principal.name)
    return redirect(f"/ui/datasets/{dataset.suite}")


async def _go_on(
    context: Context, name: str, form: Fields, after: str | None, saved: str | None = None
) -> Html:
    """People may share a key, so it is their browsers that tell them apart."""
    browser = hash_key(context.request.cookies.get(COOKIE, "")).hex()[:16]
    wanted = convert({"reviewer": browser, "after": after}, NextItem)
    item_id = await queue.hand_out(context.services.database, context.tenant_id, name, wanted)
    path = f"/ui/datasets/{name}/review" + (f"/{item_id}" if item_id else "")
    return redirect(link(path, reviewer=form.get("reviewer") or None, saved=saved))


async def _review_page(context: Context, name: str, **values: Any) -> Html:
    async with context.transaction() as db:
        name = (await find_dataset(db, name)).name
    review = await read_review(context, name)
    view = review_view(review, amounts=await amounts_of_dataset(context, review.dataset))
    values |= {"name": name, "review": review, "view": view}
    return await in_thread(lambda: render(context.request, "review", **values))


async def _item_page(context: Context, name: str, item_id: str, form: Fields, **values: Any) -> Html:
    case = await read_item(context, name, item_id)
    place = convert(query_of(context.request).pick("page"), Place)
    values |= {"name": case.dataset.rpartition("@")[0], "query": form.pick("reviewer", "page")}
    values["amounts"] = await amounts_of_dataset(context, case.dataset)
    return render(context.request, "review_item", case=case, place=place, form=form, **values)


ROUTES = [
    show_review,
    download_review,
    correct_dataset,
    next_review_item,
    show_review_item,
    give_ruling,
    withdraw_ruling,
    show_upgrade,
    upgrade_dataset,
    unseal_dataset,
]
