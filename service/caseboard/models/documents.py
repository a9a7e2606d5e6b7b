"""The form in which a model is sent a case's attachments."""

from typing import Any

from caseboard.errors import Invalid
from caseboard.models.presets import takes_pdfs
from caseboard.schemas.endpoints import Documents
from caseboard.store.rows import ModelRow
from caseboard.tasks.attachments import image_part, named_parts, page_count, with_parts

# A full page of a statement. Only reading each file would tell its true length.
_LIKELY_PAGE = {"type": "text", "text": " " * 3000}


def documents_of(model: ModelRow) -> Documents | None:
    """None for a model that is sent no attachments."""
    return model.documents or (_usual(model.provider, model.preset, model.base_url) if model.images else None)


def likely_messages(messages: list[dict[str, Any]], form: Documents | None) -> list[dict[str, Any]]:
    """Gives a prompt of the size that it will have in this form, for an estimate. It reads no file."""
    if form not in ("images", "text"):
        return messages
    page = image_part("data:") if form == "images" else _LIKELY_PAGE
    return with_parts(messages, {id_: [page] * page_count(id_) for id_ in named_parts(messages)})


def define_documents(wanted: Documents | None, definition: dict[str, Any]) -> dict[str, Any]:
    """The server's usual form is stored as None, so that naming it finds the same revision."""
    if wanted is None:
        return {"documents": None}
    if definition["http"] and not definition["images"]:
        message = 'The template sends no documents. Add "{{attachments}}" or "{{messages}}" to it.'
        raise Invalid(message, code="bad_template", field="documents")
    usual = _usual(definition["provider"], definition["preset"], definition["base_url"])
    if wanted == "pdf" and usual != "pdf":
        raise Invalid("This server takes no PDFs. Send documents as images or text.", field="documents")
    return {"documents": None if wanted == usual else wanted, "images": wanted != "text"}


def _usual(provider: str, preset: str | None, base_url: str | None) -> Documents:
    return "pdf" if provider == "http" or takes_pdfs(preset, base_url or "") else "images"
