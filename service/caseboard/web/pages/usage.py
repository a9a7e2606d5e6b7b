from datetime import UTC, datetime

from litestar import get

from caseboard.api.access import READ
from caseboard.api.context import WithContext
from caseboard.tenants.queries import tenant_usage
from caseboard.web.rendering import Html, render


@get("/settings", opt=READ)
async def show_usage(context: WithContext) -> Html:
    async with context.transaction() as db:
        usage = await tenant_usage(db)
    this_month = datetime.now(UTC).date().replace(day=1)
    current = next((month.usage for month in usage.months if month.month == this_month), None)
    return render(context.request, "usage", usage=usage, current=current, defaults=context.services.settings)


ROUTES = [show_usage]
