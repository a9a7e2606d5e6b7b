"""Checks a new model, and works out the fields that decide its answers."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec

from caseboard.addresses import AddressGuard
from caseboard.errors import Invalid, suggest
from caseboard.models.baselines import BASELINE_PREFIX
from caseboard.models.documents import define_documents
from caseboard.models.http_agents import check_agent, placeholders_in
from caseboard.models.own_prompts import define_prompt
from caseboard.models.presets import PRESETS, preset_for_url
from caseboard.models.secrets import restored_address, restored_json
from caseboard.models.tokens import OUTPUT_LIMIT_NAMES
from caseboard.names import NUMBERED_NAME, check_name
from caseboard.schemas.models import MAX_OUTPUT_TOKENS, NewModel
from caseboard.store.rows import ModelRow
from caseboard.tasks.placeholders import has_attachments

_SET_BY_THE_SERVICE = ("model", "messages", "tools", "stream", "stream_options", "n", "best_of")
# With these, the provider would keep cases, or take part of the prompt from elsewhere.
_SET_FOR_RESPONSES = ("input", "store", "background", "conversation", "previous_response_id")
_NOT_FOR_HTTP_AGENTS = ("api", "preset", "params", "structured_output", "stream")
# A template can name any model, so an agent never matches the operator's approval of one.
_HTTP_AGENT_MODEL = "agent"
_ENDPOINT_FIELDS = ("http", "api", "preset", "base_url", "api_key", "headers", "identity", "stream", "price")


def define(new: NewModel, guard: AddressGuard, earlier: Sequence[ModelRow]) -> dict[str, Any]:
    """Two revisions with equal definitions give the same answers. `earlier` are those of the same name."""
    check_model_name(new.name)
    definition = _define(_with_secrets(new, earlier), guard, earlier)
    definition |= define_prompt(new, definition["provider"])
    return definition | define_documents(new.documents, definition)


def _define(new: NewModel, guard: AddressGuard, earlier: Sequence[ModelRow]) -> dict[str, Any]:
    definition: dict[str, Any] = {
        "params": new.params,
        "system_prompt": new.system_prompt or None,
        "structured_output": new.structured_output,
        "images": new.images,
        "answer_only": new.answer_only,
        "http": None,
    }
    if new.provider == "external":
        for field in (*_ENDPOINT_FIELDS, "documents"):
            if getattr(new, field) is not None:
                raise Invalid(f"An external model is never called, so it takes no {field}.", field=field)
        return definition | {"provider": "external", "preset": None, "model": new.model, "base_url": None}
    if new.provider == "http" or new.http:
        return definition | _define_http_agent(new, guard)
    definition |= _locate(new, guard)
    definition["api"] = _choose_api(new, definition, earlier)
    if definition["api"] == "responses":
        definition["params"] = _responses_params(new.params)
    _check_params(definition["params"])
    return definition


def _with_secrets(new: NewModel, earlier: Sequence[ModelRow]) -> NewModel:
    """Puts back what was hidden when the model was shown. A secret stays with the address that it had."""
    rows = sorted(earlier, key=lambda row: (not row.current, -row.revision))
    base_url = new.base_url and restored_address(new.base_url, [row.base_url for row in rows if row.base_url])
    same = next((row for row in rows if row.base_url == base_url), None)
    params = restored_json(new.params, same.params if same else None, "params")
    new = msgspec.structs.replace(new, base_url=base_url, params=params)
    if new.http is None:
        return new
    request = restored_json(
        new.http.request, same.http["request"] if same and same.http else None, "http.request"
    )
    return msgspec.structs.replace(new, http=msgspec.structs.replace(new.http, request=request))


def _define_http_agent(new: NewModel, guard: AddressGuard) -> dict[str, Any]:
    if new.provider not in (None, "http"):
        raise Invalid("Only the provider 'http' takes a template. Leave http out.", field="http")
    if not (new.base_url and new.http):
        message = "An HTTP agent needs its URL as base_url, and http.request and http.answer_path."
        raise Invalid(message, code="missing_field", field="http" if new.base_url else "base_url")
    given = [field for field in _NOT_FOR_HTTP_AGENTS if getattr(new, field)]
    if field := "model" if new.model not in (None, _HTTP_AGENT_MODEL) else next(iter(given), None):
        raise Invalid(f"An HTTP agent is sent its template alone, so it takes no {field}.", field=field)
    guard.check_url(new.base_url, "base_url")
    check_agent(new.http)
    sends_attachments = has_attachments(placeholders_in(new.http.request))
    if new.images and not sends_attachments:
        message = 'The template sends no photos. Add "{{attachments}}" or "{{messages}}" to it.'
        raise Invalid(message, code="bad_template", field="images")
    return {
        "provider": "http",
        "preset": None,
        "model": _HTTP_AGENT_MODEL,
        "base_url": new.base_url,
        "http": msgspec.to_builtins(new.http),
        "images": sends_attachments,
    }


def _choose_api(new: NewModel, definition: dict[str, Any], earlier: Sequence[ModelRow]) -> str | None:
    if definition["provider"] != "openai":
        if new.api:
            raise Invalid("Only a server like OpenAI's has a choice of API. Choose none.", field="api")
        return None
    if new.api:
        return new.api
    # A script that adds its model on every run must keep finding the revision that holds its results.
    for row in sorted(earlier, key=lambda row: not row.current):
        if row.api and (row.base_url, row.model) == (definition["base_url"], definition["model"]):
            return row.api
    path = urlsplit(definition["base_url"]).path
    if path.endswith("/responses"):
        return "responses"
    # Azure's older addresses, which name a deployment, serve Chat Completions alone.
    if path.endswith("/chat/completions") or "/deployments/" in path or not definition["preset"]:
        return "chat_completions"
    return PRESETS[definition["preset"]].api


def _responses_params(params: dict[str, Any]) -> dict[str, Any]:
    """Stores the output limit under the name by which caps and estimates know it."""
    _refuse_params(params, _SET_FOR_RESPONSES)
    if "max_output_tokens" not in params:
        return params
    limits = (*OUTPUT_LIMIT_NAMES, "max_output_tokens")
    others = {name: value for name, value in params.items() if name not in limits}
    return others | {"max_tokens": params["max_output_tokens"]}


def check_model_name(name: str, field: str = "name") -> None:
    check_name(name, field)
    if name.startswith(BASELINE_PREFIX):
        fault = f"Names that start with {BASELINE_PREFIX!r} belong to the built-in baselines."
    elif NUMBERED_NAME.fullmatch(name):
        fault = "A name cannot end in @ and a number, because that picks a revision."
    elif {"", ".", ".."} & set(name.split("/")):
        fault = "A name is part of a URL, so each side of a '/' needs more than dots."
    else:
        return
    raise Invalid(fault, code="bad_name", field=field)


def _refuse_params(params: dict[str, Any], names: Sequence[str]) -> None:
    for name in names:
        if name in params:
            raise Invalid(
                f"Caseboard sets {name!r} itself. Remove it from the parameters.", field=f"params.{name}"
            )


def _check_params(params: dict[str, Any]) -> None:
    _refuse_params(params, _SET_BY_THE_SERVICE)
    for name in OUTPUT_LIMIT_NAMES:
        limit = params.get(name)
        if limit is not None and not (type(limit) is int and 1 <= limit <= MAX_OUTPUT_TOKENS):
            message = f"The output limit must be a whole number from 1 to {MAX_OUTPUT_TOKENS:,}."
            raise Invalid(message, field=f"params.{name}")


def _locate(new: NewModel, guard: AddressGuard) -> dict[str, Any]:
    if new.preset and new.preset not in PRESETS:
        raise Invalid(f"No preset {new.preset!r}. {suggest(new.preset, PRESETS)}", field="preset")
    preset_name = new.preset or (preset_for_url(new.base_url) if new.base_url else new.provider)
    preset = PRESETS.get(preset_name or "")
    provider = new.provider or (preset.provider if preset else "openai")
    if preset and preset.provider != provider:
        if new.preset:
            raise Invalid(
                f"The preset {new.preset!r} needs the provider {preset.provider!r}.", field="provider"
            )
        preset_name = None
    base_url = new.base_url or (preset.base_url if preset else None)
    if not base_url:
        message = "Choose a provider, or give the base URL. An outside agent has the provider 'external'."
        raise Invalid(message, field="base_url")
    guard.check_url(base_url, "base_url")
    return {
        "provider": provider,
        "preset": preset_name,
        "model": new.model or new.name,
        "base_url": base_url.rstrip("/"),
    }
