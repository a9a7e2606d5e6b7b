"""The fields of the forms that add and change a model, and what each form leads back to."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qs

import msgspec

from caseboard.api.context import Context
from caseboard.api.requests import decode_strictly
from caseboard.errors import CaseboardError, Invalid
from caseboard.evaluations.caps import lacking_for_a_cap
from caseboard.evaluations.model_health import health_of
from caseboard.models.headers import split_header
from caseboard.models.prompt_files import PromptFile, read_prompt_file, write_prompt_file
from caseboard.models.queries import describe_model, find_revision
from caseboard.models.tokens import output_limit
from caseboard.models.variants import variants_of
from caseboard.schemas.endpoints import Price
from caseboard.schemas.models import Model, ModelChange, NewModel
from caseboard.store.rows import ModelRow
from caseboard.views.links import link
from caseboard.views.wording import json_text
from caseboard.web.forms import Fields, convert, query_of

PROMPT_FIELDS = {"a": "system_prompt", "b": "system_prompt_b", "c": "system_prompt_c"}
_LACKS = {"price": "a price", "output_limit": "an output limit", "max_call_cost": "a highest cost of a call"}
_RATES = Price.__struct_fields__
_LIMITS = ("max_concurrency", "requests_per_minute", "tokens_per_minute", "timeout_seconds")
_FLAGS = ("structured_output", "answer_only")
# The faults that only the form for adding it again can mend, each with its field there.
_MODEL_FIELDS = {
    "unknown_model": "model",
    "wrong_api": "api",
    "reasoning_refused": "answer_only",
    "bad_template": "prompt",
    "truncated": "max_tokens",
    # It may be about any of several settings, so it names none.
    "bad_parameter": "settings",
}
_AGENT_FIELDS = {
    "bad_answer_path": "answer_path",
    "bad_template": "request",
    "request_refused": "request",
    "bad_parameter": "request",
    "max_call_cost": "max_call_cost_usd",
}
_ADVICE = {
    "truncated": "Replies were cut off at this limit. Raise it, and evaluate the new revision.",
    "max_call_cost": "Fill this in. It makes a new revision, whose evaluations can have a cap.",
}


def plan_link(form: Fields, *added: str) -> str:
    """The evaluation that was being set up, whose choices travel in `plan`, with these models ticked too."""
    choices = parse_qs(form.get("plan"))
    choices["models"] = list(dict.fromkeys([*choices.get("models", []), *added]))
    return link("/ui/evaluations/new", **choices)


def uncappable(models: Sequence[ModelRow]) -> list[tuple[ModelRow, str]]:
    """Those on which no cap can hold, each with what it lacks."""
    return [(model, _LACKS[lack]) for model in models if (lack := lacking_for_a_cap(model))]


def field_to_fix(model: ModelRow, code: str) -> str | None:
    """None if the fault with this code is mended on the model's own page."""
    return (_AGENT_FIELDS if model.http else _MODEL_FIELDS).get(code)


async def starting_form(context: Context) -> tuple[Fields, Invalid | None]:
    """Blank, or the settings of the model that the address names as `like`, with the fault to `fix`."""
    query = query_of(context.request)
    if not query.get("like"):
        return Fields(), None
    async with context.transaction() as db:
        row = await find_revision(db, query.get("like"))
        health = (await health_of(db, [row.id])).get(row.id)
    field = field_to_fix(row, query.get("fix"))
    message = _ADVICE.get(query.get("fix")) or (health.message if health and not health.ok else None)
    fault = Invalid(message, field=field) if field and message else None
    return fields_of(describe_model(row, editing=True)), fault


def fields_of(model: Model) -> Fields:
    """A form filled in with a model's settings. Secrets are never among them."""
    values: dict[str, Any] = msgspec.to_builtins(model)
    others = dict(model.params)
    values["max_tokens"] = others.pop("max_tokens", None)
    values["output_limit"] = output_limit(model.params)
    values["temperature"] = others.pop("temperature", None)
    values["params"] = json_text(others, indent=None) if others else None
    values |= (values.pop("price") or {}) | (values.pop("http") or {})
    values["prompt"] = write_prompt_file(PromptFile(model.prompt, model.answers))
    values["answers"] = write_prompt_file(PromptFile(answers=model.answers))
    if model.http:
        values["request"] = json_text(model.http.request)
    values |= {flag: values[flag] or None for flag in _FLAGS}
    return Fields((name, _typed(value)) for name, value in values.items() if value is not None)


def read_models(form: Fields) -> list[NewModel]:
    """One, or one for each combination of the temperatures and the prompts."""
    values = form.pick("name", "model", "preset", "base_url", "api_key", "api", "stream", "identity", *_FLAGS)
    values |= form.pick("like") | form.numbers("max_concurrency") | read_headers(form) | _read_price(form)
    values |= {"images": True} if form.get("documents") == "usual" else form.pick("documents")
    try:
        params = decode_strictly(form.get("params", "{}").encode(), dict[str, Any])
    except CaseboardError:
        message = 'Write other parameters as a JSON object, like {"top_p": 0.9}.'
        raise Invalid(message, field="params") from None
    values["params"] = params | form.numbers("max_tokens")
    # A comma with no space after it may be a decimal one, so it parts no temperatures.
    typed = re.split(r"[,;]?\s+|;", form.get("temperature"))
    numbers = [Fields([("temperature", text)]).number("temperature") for text in typed]
    return variants_of(
        with_prompt(convert({"name": form.get("model")} | values, NewModel), form, "prompt"),
        [number for number in numbers if number is not None],
        {label: form.get(name) for label, name in PROMPT_FIELDS.items() if form.get(name)},
    )


def read_prompt(form: Fields, name: str) -> PromptFile:
    """Reads the YAML in a field. A form drops the last line break, which a message may end with."""
    try:
        return read_prompt_file(f"{form.get(name)}\n") if form.get(name) else PromptFile()
    except Invalid as error:
        raise Invalid(error.message, code=error.code, field=name, errors=error.errors) from None


def with_prompt(new: NewModel, form: Fields, name: str) -> NewModel:
    """A blank field keeps the `answers` of a revision that exists."""
    file = read_prompt(form, name)
    return msgspec.structs.replace(new, prompt=file.prompt, answers=file.answers if form.get(name) else None)


def read_change(form: Fields, model: Model) -> ModelChange:
    """Only what differs from the model as it is. A blank key or list of headers keeps the stored one."""
    stored = fields_of(model)

    def differs(*names: str) -> bool:
        return any(form.get(name) != stored.get(name) for name in names)

    values: dict[str, Any] = dict.fromkeys(set(form.all("remove")) & {"api_key", "headers"})
    values |= form.pick("api_key") | read_headers(form)
    values |= {name: form.get(name) for name in ("base_url", "stream") if form.get(name) and differs(name)}
    values |= {name: form.number(name) for name in _LIMITS if differs(name)}
    if differs("identity"):
        values["identity"] = form.get("identity") or None
    if differs(*_RATES):
        values |= {"price": None} | _read_price(form)
    if form.get("max_tokens") != stored.get("output_limit"):
        if not form.get("max_tokens"):
            raise Invalid("Only a new revision can be without the limit.", field="max_tokens")
        values |= form.numbers("max_tokens")
    return convert(values, ModelChange)


def read_headers(form: Fields) -> dict[str, Any]:
    lines = [line for line in form.get("headers").splitlines() if line.strip()]
    return {"headers": dict(map(split_header, lines))} if lines else {}


def _read_price(form: Fields) -> dict[str, Any]:
    return {"price": rates} if (rates := form.numbers(*_RATES)) else {}


def _typed(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10f}".rstrip("0").rstrip(".")
    return str(value).lower() if isinstance(value, bool) else str(value)
