"""Makes one call to a model. Retrying, waiting and pausing are left to whoever asked for it."""

import asyncio
import io
import ssl
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Self

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from caseboard.addresses import AddressGuard
from caseboard.concurrency.threads import in_thread
from caseboard.models.pricing import TERMS
from caseboard.paths import NotThere
from caseboard.schemas.endpoints import Endpoint
from caseboard.tasks import Json
from caseboard.tenants.cloud_tokens import NoToken
from caseboard.tenants.host_identity import HostIdentity
from caseboard_workers.providers import parameters, payloads, prompts
from caseboard_workers.providers.bodies import MakeRoom, Response, read_response
from caseboard_workers.providers.calls import Failure, Prompt, Reply
from caseboard_workers.providers.failures import (
    ProviderError,
    classify,
    failure,
    read_error,
    refuses_pdfs,
    rejected_output,
)
from caseboard_workers.providers.http_agent_format import HttpAgentFormat
from caseboard_workers.providers.redaction import Redactor
from caseboard_workers.providers.route import Route
from caseboard_workers.providers.transport_failures import from_exception

_REMEMBERED_ENDPOINTS = 1024
_LARGE_BODY_BYTES = 2**20
# Each reply that waits for room still holds twice this in its connection. aiohttp's default is 256 KiB.
_READ_AHEAD_BYTES = 2**14
# An error about one of these would meet every case alike.
_REQUEST_SETTINGS = ("response_format", "json_schema", "output_config", "tools", "image_url")
_NO_PDFS = "These cases hold PDFs, and the server takes none. Have the model sent documents as images."
_MAYBE_TOO_LARGE = "Some servers hang up on a request that is too large, as this case's attachments may be."
_SHORTENED = (
    "Ollama read only {:,} tokens of the prompt. Start it with a larger OLLAMA_CONTEXT_LENGTH, and resume."
)


class Caller:
    """Holds the connections of one worker, for all tenants. Use it as an async context manager."""

    def __init__(
        self, guard: AddressGuard, max_reply_bytes: int, identity: HostIdentity | None = None
    ) -> None:
        self._identity = identity
        self._guard = guard
        self._max_reply_bytes = max_reply_bytes
        # An endpoint holds a dict, so its JSON stands in for it as the key.
        self._route = lru_cache(_REMEMBERED_ENDPOINTS)(
            lambda endpoint: Route(msgspec.json.decode(endpoint, type=Endpoint))
        )

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=self._guard.connector(),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            read_bufsize=_READ_AHEAD_BYTES,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(
        self, endpoint: Endpoint, prompt: Prompt, make_room: MakeRoom | None = None
    ) -> Reply | Failure:
        """One attempt, within the endpoint's time-out. Raises nothing but cancellation.

        A request refused for an unsupported parameter generated nothing, and is sent again, repaired.
        """
        try:
            route = self._route(payloads.encode(endpoint))
        except Exception as error:
            return failure("internal_error", f"({type(error).__name__})")
        try:
            async with asyncio.timeout(endpoint.timeout_seconds) as deadline:
                send = partial(self._send, route, prompt, make_room, deadline)
                result = await self._attempt(route, prompt, send)
        except Exception as error:
            result = from_exception(error)
            if (
                result.code == "connection_lost"
                and prompt.enclosures
                and prompt.enclosures.size > _LARGE_BODY_BYTES
            ):
                result = replace(result, message=f"{result.message} {_MAYBE_TOO_LARGE}")
        if isinstance(result, Reply):
            return result
        return replace(result, message=route.redactor.clean_message(result))

    def redactor(self, endpoint: Endpoint) -> Redactor:
        """Knows the secrets that calls to this endpoint carry."""
        return self._route(payloads.encode(endpoint)).redactor

    async def _attempt(
        self, route: Route, prompt: Prompt, send: Callable[[bytes], Awaitable[Response]]
    ) -> Reply | Failure:
        if route.url is None:
            return failure("bad_url")
        if not (route.key.isascii() and route.key.isprintable()):
            return failure("bad_key", "It holds characters that cannot be sent; copy it again.")
        if isinstance(agent := route.format, HttpAgentFormat):
            # Its request is the user's own, so there is nothing in it to repair.
            try:
                body = payloads.encode(agent.request_body(route.form, prompt))
            except NotThere as error:
                return failure("bad_template", str(error))
            return agent.read_response(await send(body), prompt, route.redactor)
        has_pdfs = any(prompts.parts_of(prompt, "file"))
        if has_pdfs and not route.takes_pdfs:
            return failure("bad_parameter", _NO_PDFS)
        first_form = route.form
        while True:
            form = route.form
            sent = form.for_repeat(prompt.repeat)
            body, adjustments = await _request_body(route, sent, prompt)
            response = await send(body)
            result = _interpret(route, response, prompt)
            if isinstance(result, Reply):
                # On Anthropic's route llama.cpp drops a document without a word, and answers all the same.
                if has_pdfs and response.headers.get("Server") == "llama.cpp":
                    return failure(
                        "bad_parameter", _NO_PDFS, usage=result.usage, maybe_billed=not result.usage
                    )
                if route.shortens_prompts and result.usage and prompts.was_shortened(prompt, result.usage):
                    detail = _SHORTENED.format(result.usage.input_tokens)
                    return failure("context_overflow", detail, usage=result.usage)
                params = sent.params | {"adjustments": adjustments} if adjustments else sent.params
                return result if params == route.own_params else replace(result, params=params)
            if isinstance(result, Failure):
                return result
            # Such an error may name a setting or a kind of input, and is still about this case alone.
            if (failed := classify(result, None)).code == "request_too_large":
                return failed
            if route.give_up(form, result):
                continue
            route.restore_features(first_form)
            if has_pdfs and failed.code != "context_overflow" and refuses_pdfs(result):
                return failure("bad_parameter", f"{_NO_PDFS} It said: {result.message}")
            if failed.code == "bad_key" and route.endpoint.identity:
                advice = "The provider refused its token. Give it a role that may call this model."
                return failure("identity_refused", f"{advice} It said: {result.message}")
            if failed.code == "bad_request" and parameters.named_in(
                result, (*sent.params, *_REQUEST_SETTINGS)
            ):
                return failure("bad_parameter", f"It said: {result.message}")
            return failed

    async def _send(
        self, route: Route, prompt: Prompt, make_room: MakeRoom | None, deadline: asyncio.Timeout, body: bytes
    ) -> Response:
        assert route.url is not None
        # aiohttp writes a large body in pieces only if it is given as a file.
        data: object = io.BytesIO(body) if len(body) > _LARGE_BODY_BYTES else body
        tls, headers = await self._identify(route, route.url), route.headers
        if prompt.enclosures:
            data, headers = prompt.enclosures.filled(body), headers.copy()
            headers["Content-Length"] = str(prompt.enclosures.sent_size(body))
        async with self._session.post(
            route.url, data=data, headers=headers, ssl=tls, timeout=route.timeout, allow_redirects=False
        ) as http:
            joiner = route.format.stream_joiner(prompt)
            return await read_response(http, joiner, self._max_reply_bytes, make_room, deadline)

    async def _identify(self, route: Route, url: URL) -> ssl.SSLContext | bool:
        """Gives the route a current token if it needs one. Returns how to secure its connection."""
        if self._identity is None:
            return True
        tenant_id, cloud = route.endpoint.tenant_id, route.endpoint.identity
        if cloud:
            try:
                async with asyncio.timeout(route.timeout.connect):
                    route.use_token(await self._identity.token(tenant_id, url, cloud))
            except TimeoutError:
                raise NoToken("Its token service is not answering.") from None
        return await self._identity.tls(tenant_id, url)


async def _request_body(
    route: Route, form: parameters.RequestForm, prompt: Prompt
) -> tuple[bytes, list[str]]:
    """The body, and the ways in which the prompt in it differs from the task's own."""
    adjustments = []
    if not form.allows("system_role") and not prompt.is_own:
        prompt = prompts.without_system_role(prompt)
        adjustments.append("no_system_role")
    elif prompt.cache_points and form.allows("cache_marks"):
        # A request's marks must agree on how long the cache lasts.
        prompt = prompts.with_cache_marks(prompt, form.params.get("cache_control") or {"type": "ephemeral"})
    if prompt.tools and not route.takes_format_with_tools:
        free = form.without_answer_format()
        if prompt.answer_schema is not None or free != form:
            form, prompt = free, replace(prompt, answer_schema=None)
            adjustments.append("no_answer_format")
    body = payloads.encode(route.format.request_body(form, prompt))
    limit = route.format.max_request_bytes
    excess = prompt.enclosures.sent_size(body) - limit if limit and prompt.enclosures else 0
    if excess > 0 and any(prompts.parts_of(prompt, "image_url")):
        prompt = await in_thread(prompts.with_smaller_photos, prompt, excess)
        body = payloads.encode(route.format.request_body(form, prompt))
        adjustments.append("smaller_photos")
    return body, adjustments


def _interpret(route: Route, response: Response, prompt: Prompt) -> Reply | Failure | ProviderError:
    """Gives back the error itself where nothing was generated, since the request might be repaired."""
    if response.fault and response.status < 300:
        return failure(response.fault, maybe_billed=True)
    payload: Json = payloads.decode(response.body)
    if isinstance(payload, list) and len(payload) == 1:
        payload = payload[0]
    if route.redactor.may_be_in(response.body):
        payload = payloads.map_texts(payload, route.redactor.clean_reply)
    payload = payloads.as_object(payload)
    result = _read_payload(route, response, payload, prompt)
    if isinstance(result, ProviderError) or not (terms := _terms_served(payload)):
        return result
    return replace(result, terms=terms)


def _terms_served(payload: dict[str, Json]) -> dict[str, str]:
    """OpenAI names them at the top of a reply, and Anthropic in its usage. `auto` names none."""
    usage = payloads.as_object(payload.get("usage"))
    named = {name: payloads.as_text(usage.get(name) or payload.get(name)) for name in TERMS}
    return {name: term.lower() for name, term in named.items() if term and term != "auto"}


def _read_payload(
    route: Route, response: Response, payload: dict[str, Json], prompt: Prompt
) -> Reply | Failure | ProviderError:
    error = read_error(response.status, response.headers, payload, response.body)
    if error is None:
        return route.format.read_reply(payload, prompt)
    usage = route.format.read_usage(payload)
    if turn := rejected_output(error):
        return Reply(turn, usage)
    if usage or response.streamed_output:
        return replace(classify(error, usage), maybe_billed=usage is None)
    return error
