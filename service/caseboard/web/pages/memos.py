"""Writing a memo on an evaluation, and reading those that were written."""

from functools import partial
from uuid import UUID, uuid4

from litestar import get, post
from litestar.params import FromPath, FromQuery

from caseboard.api.access import READ, WRITE
from caseboard.api.context import Context, WithContext
from caseboard.api.routes.memos import change_memo, send_memo, write_and_store
from caseboard.errors import CaseboardError, Conflict, Invalid
from caseboard.evaluations.queries import get_evaluation
from caseboard.monitors.queries import name_of_monitor
from caseboard.pages import Paging
from caseboard.results.memos import sign_off
from caseboard.results.memos.queries import list_memos
from caseboard.review.rulings import signed
from caseboard.schemas.memos import MAX_STATEMENT, STATEMENTS, Memo, NewMemo
from caseboard.views.links import link
from caseboard.views.memo.opening import verdict_view
from caseboard.web.forms import Fields, convert, criteria_of, form_of
from caseboard.web.rendering import Html, redirect, render

SHOWN_MEMOS = 50
_PAGE = "/evaluations/{evaluation_id:uuid}/memos"


@get(_PAGE, opt=READ)
async def show_memos(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    return await _page(context, evaluation_id, Fields([("case_details", "true")]))


@post(_PAGE, opt=WRITE)
async def write_memo(context: WithContext, evaluation_id: FromPath[UUID]) -> Html:
    form = await form_of(context.request)
    try:
        memo = await write_and_store(context, _read_memo(form, evaluation_id), form.get("once"))
    except (Invalid, Conflict) as error:
        return await _page(context, evaluation_id, form, error)
    return redirect(link(f"/ui/evaluations/{evaluation_id}/memos", written=memo.id))


@get("/memos/{memo_id:uuid}", opt=READ)
async def show_memo(context: WithContext, memo_id: FromPath[UUID], download: FromQuery[bool] = False) -> Html:
    return await send_memo(context, memo_id, download=download)


@post("/memos/{memo_id:uuid}/sign-off", opt=WRITE)
async def sign_off_memo(context: WithContext, memo_id: FromPath[UUID]) -> Html:
    signer = signed(context.principal, (await form_of(context.request)).get("signer")[:100])
    memo = await change_memo(context, memo_id, partial(sign_off.sign_off_memo, signer=signer))
    return await _back_to_list(context, memo)


@post("/memos/{memo_id:uuid}/delete", opt=WRITE)
async def delete_memo(context: WithContext, memo_id: FromPath[UUID]) -> Html:
    memo = await change_memo(context, memo_id, sign_off.delete_memo)
    return await _back_to_list(context, memo)


async def _back_to_list(context: Context, memo: Memo) -> Html:
    if memo.monitor_id is None:
        return redirect(f"/ui/evaluations/{memo.evaluation_id}/memos#stored")
    async with context.transaction() as db:
        return redirect(f"/ui/monitors/{await name_of_monitor(db, memo.monitor_id)}#stored")


def _read_memo(form: Fields, evaluation_id: UUID) -> NewMemo:
    values = form.pick("model", "title", *STATEMENTS) | form.numbers("person_cost_usd") | criteria_of(form)
    values["case_details"] = bool(form.get("case_details"))
    return convert(values | {"evaluation": str(evaluation_id)}, NewMemo)


async def _page(
    context: Context, evaluation_id: UUID, form: Fields, error: CaseboardError | None = None
) -> Html:
    async with context.transaction() as db:
        evaluation = await get_evaluation(db, evaluation_id)
        memos = (await list_memos(db, Paging(SHOWN_MEMOS), evaluation_id)).data
    status = error.status if error else 200
    return render(
        context.request,
        "memos",
        status=status,
        error=error,
        form=form,
        evaluation=evaluation,
        memos=memos,
        once=uuid4(),
        statements=STATEMENTS,
        max_statement=MAX_STATEMENT,
        verdict_view=verdict_view,
    )


ROUTES = [show_memos, write_memo, show_memo, sign_off_memo, delete_memo]
