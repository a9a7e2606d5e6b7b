"""What a model is asked: the task's messages, or the prompt of its owner's."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from caseboard.errors import Invalid
from caseboard.models.http_agents import placeholders_in
from caseboard.schemas.models import NewModel
from caseboard.store.database import AnyRow
from caseboard.store.rows import ModelRow
from caseboard.tasks.own_prompts import OwnPrompt
from caseboard.tasks.placeholders import has_attachments
from caseboard.tasks.requests import RequestForm

_ONLY_WITH_THE_TASKS_PROMPT = {
    "system_prompt": "Put its text in a message.",
    "structured_output": "Give the prompt a `schema` instead.",
    "answer_only": "The prompt says what the reply holds.",
}
_INSTRUCTING_ROLES = ("system", "developer")


def own_prompt(model: ModelRow | AnyRow) -> OwnPrompt | None:
    return None if model.prompt is None else msgspec.convert(model.prompt, OwnPrompt)


def placeholders_of(model: ModelRow | AnyRow) -> Sequence[str] | None:
    """None for a model that is sent the task's whole prompt."""
    if prompt := own_prompt(model):
        return prompt.paths
    return list(placeholders_in(model.http["request"])) if model.http else None


def request_form(model: ModelRow) -> RequestForm | None:
    """None for a baseline, which is asked nothing."""
    if model.provider == "baseline":
        return None
    agent_paths = sorted(set(placeholders_in(model.http["request"]))) if model.http else None
    return RequestForm(own_prompt(model), agent_paths, model.answer_only, model.structured_output)


def define_prompt(new: NewModel, provider: str) -> Mapping[str, Any]:
    """Gives the columns that a `prompt` decides."""
    if (prompt := new.prompt) is None:
        return {"prompt": None}
    if provider in ("external", "http"):
        why = (
            "An HTTP agent is sent its template"
            if provider == "http"
            else "An external model is never called"
        )
        raise Invalid(f"{why}, so it takes no `prompt`. Give it `answers` alone.", field="prompt")
    prompt.check()
    for field, advice in _ONLY_WITH_THE_TASKS_PROMPT.items():
        if getattr(new, field):
            raise Invalid(
                f"A model with its own prompt takes no {field.replace('_', ' ')}. {advice}", field=field
            )
    if (new.images or new.documents) and not has_attachments(prompt.paths):
        message = "The prompt sends no documents. Add {{attachments}} to one of its messages."
        raise Invalid(message, code="bad_template", field="documents")
    instructs = [message.role in _INSTRUCTING_ROLES for message in prompt.messages]
    if provider == "anthropic" and instructs != sorted(instructs, reverse=True):
        message = (
            "Anthropic's API takes system messages only at the start, so this prompt cannot be sent as it is."
        )
        raise Invalid(message, code="bad_template", field="prompt")
    return {"prompt": msgspec.to_builtins(prompt), "images": has_attachments(prompt.paths)}
