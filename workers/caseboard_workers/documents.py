"""Loads a case's attachments in the form that a model's `documents` setting names."""

from collections.abc import Mapping
from contextlib import aclosing

from msgspec import Struct

from caseboard.concurrency.threads import in_thread
from caseboard.errors import Conflict, NotFound
from caseboard.files.limits import MIB
from caseboard.files.pages import MAX_CASE_BYTES, MAX_PAGES
from caseboard.files.problems import BadCell
from caseboard.schemas.endpoints import Documents
from caseboard.suites.attachments import Attachment, Attachments
from caseboard.tasks import Json
from caseboard.tasks.attachments import PATH, content_of, image_part, is_pdf, pdf_pages, with_parts
from caseboard_workers.providers.enclosures import Enclosures

MAX_TEXT_BYTES = 8 * MIB

_SEND_IMAGES = (
    "The model is sent documents as text. Send them as images or PDFs, or run OCR on the file first."
)


class SentDocuments(Struct, frozen=True):
    parts: Mapping[str, list[Json]] = {}
    """The content parts that take the place of each attachment, by its id."""
    enclosures: Enclosures | None = None

    def in_values(self, values: Mapping[str, Json]) -> dict[str, Json]:
        """Puts them in the values that an HTTP agent's template is filled from."""
        if not self.parts:
            return dict(values)
        named = [self.parts.get(path.removeprefix(PATH), ()) for path in values["attachments"]]
        attachments = [content_of(part) for parts in named for part in parts]
        return {**values, "attachments": attachments, "messages": with_parts(values["messages"], self.parts)}


NO_DOCUMENTS = SentDocuments()


class Unsendable(Conflict):
    """A case's attachments cannot go to this model. Its episode errors, and the other cases go on."""


async def load_documents(
    stored: Attachments, named: Mapping[str, Json], form: Documents | None
) -> SentDocuments:
    """`named` has each attachment's part, by its id. Raises `Unsendable` if they cannot go in this form."""
    try:
        attachments = await stored.find(list(named))
        if form == "text":
            return await _as_text(stored, attachments)
        return await _as_files(stored, attachments, named, form)
    except (Conflict, NotFound) as error:
        raise Unsendable(error.message, code=error.code) from None


async def _as_files(
    stored: Attachments, attachments: list[Attachment], named: Mapping[str, Json], form: Documents | None
) -> SentDocuments:
    drawn = [each for each in attachments if form == "images" and is_pdf(each.id)]
    # Pages share equally what the photos leave.
    room = MAX_CASE_BYTES - sum(each.size for each in attachments if not is_pdf(each.id))
    allowance = room // max(1, sum(pdf_pages(each.id) for each in drawn))
    enclosures, parts = Enclosures(), {}
    for each in attachments:
        if each in drawn:
            parts[each.id] = await _as_images(stored, each, allowance, enclosures)
        else:
            parts[each.id] = [await _as_stored(stored, each, named[each.id], enclosures)]
    if sum(map(len, parts.values())) > MAX_PAGES:
        raise _too_large(f"As images, its tall pages make more than {MAX_PAGES} pieces.")
    return SentDocuments(parts, enclosures)


async def _as_stored(
    stored: Attachments, attachment: Attachment, part: Mapping[str, Json], enclosures: Enclosures
) -> Json:
    start = enclosures.size
    async for chunk in stored.read(attachment):
        await in_thread(enclosures.write, chunk)
    url = enclosures.url_from(start, attachment.media_type)
    return {**part, "file": {**part["file"], "file_data": url}} if "file" in part else image_part(url)


async def _as_images(
    stored: Attachments, pdf: Attachment, allowance: int, enclosures: Enclosures
) -> list[Json]:
    parts = []
    try:
        async with aclosing(stored.pages(pdf, "images", allowance)) as pages:
            async for pictures in pages:
                parts += [image_part(await in_thread(enclosures.add, *picture)) for picture in pictures]
                if enclosures.size > MAX_CASE_BYTES:
                    raise _too_large(f"As legible images, its pages take over {MAX_CASE_BYTES // MIB} MiB.")
    except BadCell as error:
        raise _too_large(str(error)) from None
    return parts


async def _as_text(stored: Attachments, attachments: list[Attachment]) -> SentDocuments:
    """An error names a file by its place, since the owner's name for it may not be shown everywhere."""
    parts, room = {}, MAX_TEXT_BYTES
    for place, each in enumerate(attachments, 1):
        if not is_pdf(each.id):
            raise _no_text(place, "It is a scan or a photo, with no text layer.")
        texts = []
        try:
            async with aclosing(stored.pages(each, "text", 0)) as pages:
                async for [page] in pages:
                    if (room := room - len(page.content)) < 0:
                        raise _too_large(f"Its text takes more than {MAX_TEXT_BYTES // MIB} MiB.")
                    texts.append(page.content.decode())
        except BadCell as error:
            raise _no_text(place, str(error)) from None
        if not (text := "\n\n".join(texts)).strip():
            raise _no_text(place, "It has no text layer.")
        parts[each.id] = [{"type": "text", "text": text}]
    return SentDocuments(parts)


def _no_text(place: int, cause: str) -> Conflict:
    return Conflict(
        f"Attachment {place} cannot be sent as text. {cause} {_SEND_IMAGES}", code="no_text_layer"
    )


def _too_large(cause: str) -> Conflict:
    return Conflict(f"The case is too large to send. {cause} Split it.", code="request_too_large")
