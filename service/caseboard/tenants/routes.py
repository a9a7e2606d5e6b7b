from uuid import UUID

from litestar import Router, get, patch, post
from litestar.params import FromPath

from caseboard.api.access import OPERATOR, READ
from caseboard.api.context import WithContext, WithPaging
from caseboard.pages import Page
from caseboard.tenants import queries
from caseboard.tenants.schemas import CreatedTenant, NewTenant, Tenant, TenantChange, TenantUsage


@post("/tenants", opt=OPERATOR)
async def create_tenant(context: WithContext, data: NewTenant) -> CreatedTenant:
    """Add a tenant. The reply holds its first key, which is never shown again."""
    async with context.services.database.system() as db:
        return await context.once(db, CreatedTenant, lambda db: queries.create_tenant(db, data.name))


@get("/tenants", opt=OPERATOR)
async def list_tenants(context: WithContext, paging: WithPaging) -> Page[Tenant]:
    async with context.services.database.system() as db:
        return await queries.list_tenants(db, paging)


@patch("/tenants/{tenant_id:uuid}", opt=OPERATOR)
async def change_tenant(context: WithContext, tenant_id: FromPath[UUID], data: TenantChange) -> Tenant:
    """Set a tenant's monthly budget and quotas. Work that the budget paused tries again."""
    async with context.services.database.system() as db:
        return await queries.change_tenant(db, tenant_id, data)


@get("/usage", opt=READ)
async def get_usage(context: WithContext) -> TenantUsage:
    """Your tenant's budget, quotas and spend by month."""
    async with context.transaction() as db:
        return await queries.tenant_usage(db)


ROUTES = [
    Router("/v1", tags=["Tenants"], route_handlers=[create_tenant, list_tenants, change_tenant, get_usage])
]
