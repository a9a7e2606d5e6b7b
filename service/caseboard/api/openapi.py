"""The OpenAPI document, at /openapi.json."""

from litestar import Router
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme

from caseboard import __version__
from caseboard.api.access import PUBLIC


def config() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="Caseboard",
        version=__version__,
        description="Evaluates models and agents on rule-governed case work.",
        use_handler_docstrings=True,
        components=Components(security_schemes={"key": SecurityScheme(type="http", scheme="bearer")}),
        security=[{"key": []}],
        render_plugins=[JsonRenderPlugin(path="/openapi.json")],
        openapi_router=Router("/", route_handlers=[], opt=PUBLIC, include_in_schema=False),
    )
