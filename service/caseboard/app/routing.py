"""The HTTP service."""

from litestar import Litestar
from litestar.datastructures import State
from litestar.di import Provide
from litestar.handlers import BaseRouteHandler
from litestar.routes import HTTPRoute

from caseboard.api import openapi
from caseboard.api.access import AnyConnection, check_access
from caseboard.api.auditing import audit_changes
from caseboard.api.context import provide_context, provide_paging
from caseboard.api.file_bodies import admit_large_form
from caseboard.api.local_mode import check_host_and_origin
from caseboard.api.mcp import routes as mcp
from caseboard.api.openenv import routes as openenv
from caseboard.api.request_lifetime import end_with_client
from caseboard.api.request_log import log_requests
from caseboard.api.requests import MAX_BODY_BYTES, StrictRequest, check_url
from caseboard.api.routes import (
    analysis,
    datasets,
    episodes,
    erasure,
    evaluations,
    exports,
    gates,
    health,
    leaderboards,
    memos,
    models,
    monitors,
    practice,
    regrades,
    reviews,
    rulebooks,
    sessions,
    sharing,
    suites,
    tenants,
    webhooks,
)
from caseboard.services import Services
from caseboard.web import routes as web
from caseboard.web.failures import render_failure


async def _guard(connection: AnyConnection, handler: BaseRouteHandler) -> None:
    """One guard for all of these, because Litestar copies the handler for each guard of each request."""
    await check_host_and_origin(connection, handler)
    await check_access(connection, handler)
    await check_url(connection, handler)
    await admit_large_form(connection, handler)
    await audit_changes(connection, handler)


def create_app(services: Services) -> Litestar:
    app = Litestar(
        route_handlers=[
            *health.ROUTES,
            *openapi.ROUTES,
            *tenants.ROUTES,
            *models.ROUTES,
            *suites.ROUTES,
            *rulebooks.ROUTES,
            *datasets.ROUTES,
            *reviews.ROUTES,
            *erasure.ROUTES,
            *evaluations.ROUTES,
            *episodes.ROUTES,
            *leaderboards.ROUTES,
            *sessions.ROUTES,
            *practice.ROUTES,
            *openenv.ROUTES,
            *mcp.ROUTES,
            *analysis.ROUTES,
            *gates.ROUTES,
            *memos.ROUTES,
            *monitors.ROUTES,
            *regrades.ROUTES,
            *exports.ROUTES,
            *sharing.ROUTES,
            *webhooks.ROUTES,
            *web.ROUTES,
        ],
        state=State({"services": services}),
        guards=[_guard],
        dependencies={
            "context": Provide(provide_context, sync_to_thread=False),
            "paging": Provide(provide_paging, sync_to_thread=False),
        },
        exception_handlers={Exception: render_failure},
        request_class=StrictRequest,
        request_max_body_size=MAX_BODY_BYTES,
        openapi_config=openapi.config(),
        logging_config=None,
    )
    # Outside the router, so that a request for no route is logged too.
    app.asgi_handler = log_requests(end_with_client(app.asgi_handler, services))
    app.state.query_names = {
        handler.fn: {parameter.field_alias for parameter in kwargs_model.expected_query_params}
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler, kwargs_model in route.route_handler_map.values()
    }
    return app
