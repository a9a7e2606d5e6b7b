"""The stylesheets, the scripts and the icon. Their URLs change with their content, so browsers keep them."""

import hashlib
from functools import cache
from importlib.resources import files

from litestar import Response, get
from litestar.params import FromPath

from caseboard.api.access import PUBLIC
from caseboard.errors import NotFound

_MEDIA_TYPES = {
    "style.css": "text/css",
    "script.js": "text/javascript",
    "drafts.js": "text/javascript",
    "play.js": "text/javascript",
    "review.js": "text/javascript",
    "upload.js": "text/javascript",
    "editor.css": "text/css",
    "editor.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@cache
def _content(name: str) -> bytes:
    return files("caseboard.web").joinpath("static", name).read_bytes()


@cache
def asset_url(name: str) -> str:
    return f"/ui/static/{name}?v={hashlib.sha256(_content(name)).hexdigest()[:10]}"


@get("/static/{name:str}", opt=PUBLIC)
async def get_asset(name: FromPath[str]) -> Response[bytes]:
    if name not in _MEDIA_TYPES:
        raise NotFound("No such file.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "X-Content-Type-Options": "nosniff"}
    return Response(_content(name), media_type=_MEDIA_TYPES[name], headers=headers)
