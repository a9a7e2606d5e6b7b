from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any, TypeVar

from caseboard.client.api import segment
from caseboard.client.resource import Resource, Transport, call, stream
from caseboard.client.uploads import Files, read_files, read_upload, with_mapping
from caseboard.errors import Invalid
from caseboard.pages import Page
from caseboard.schemas.datasets import AnswerKey, Dataset, DatasetDetail, DatasetPreview, Format, MappingDraft
from caseboard.schemas.erasure import Erasure, NewErasure, Retention
from caseboard.schemas.reviews import Trail, Upgrade, Upgraded, UpgradePreview

Sent = TypeVar("Sent", DatasetDetail, DatasetPreview)


class Datasets(Resource[Transport]):
    """A name means its newest version, and `name@2` picks one."""

    @call
    async def upload(
        self,
        file: Files,
        *,
        name: str,
        task: str,
        mapping: Path | str | bytes | None = None,
        key: AnswerKey | None = None,
        skip_bad_rows: bool = False,
        holdout: float | None = None,
    ) -> DatasetDetail:
        """The file and the mapping are each a path, or its content as bytes.

        `file` may list several paths. A table that the mapping names is also found beside the file.
        `holdout` seals a share of the cases, such as 0.3. It and `key` default to the last version's.
        A refusal lists each row, column and cause in its `errors`.
        Its `field` is `mapping` if the file lacks a column.
        """
        query = {
            "name": name,
            "task": task,
            "key": key,
            "skip_bad_rows": skip_bad_rows or None,
            "holdout": holdout,
        }
        return await self._send("/v1/datasets", DatasetDetail, file, mapping, query)

    @call
    async def preview(
        self,
        file: Files,
        *,
        task: str,
        name: str | None = None,
        mapping: Path | str | bytes | None = None,
        key: AnswerKey | None = None,
        skip_bad_rows: bool = False,
        holdout: float | None = None,
    ) -> DatasetPreview:
        """Read a file as `upload` would, and store nothing."""
        query = {
            "name": name,
            "task": task,
            "key": key,
            "skip_bad_rows": skip_bad_rows or None,
            "holdout": holdout,
        }
        return await self._send("/v1/dataset-preview", DatasetPreview, file, mapping, query)

    async def _send(
        self,
        path: str,
        kind: type[Sent],
        file: Files,
        mapping: Path | str | bytes | None,
        query: dict[str, Any],
    ) -> Sent:
        given = None if mapping is None else read_upload(mapping)
        try:
            return await self._api.post(path, kind, with_mapping(read_files(file, given), given), query)
        except Invalid as error:
            if error.field != "files" or given is not None or not query["name"]:
                raise
        # The data set's own mapping names a further table, which may stand beside the file.
        kept = await self._api.get(f"/v1/datasets/{segment(query['name'])}", DatasetDetail)
        return await self._api.post(path, kind, read_files(file, (kept.mapping or "").encode()), query)

    @call
    async def draft_mapping(self, file: Files, *, task: str, for_log: bool = False) -> MappingDraft:
        """The file's columns, and a mapping with their likely matches to check and complete."""
        return await self._api.post(
            "/v1/mapping-draft", MappingDraft, read_files(file), {"task": task, "for_log": for_log or None}
        )

    @call
    async def get(self, name: str) -> DatasetDetail:
        return await self._api.get(f"/v1/datasets/{segment(name)}", DatasetDetail)

    @call
    async def preview_upgrade(self, name: str, *, version: int | None = None) -> UpgradePreview:
        """Say what `upgrade` would change, and store nothing."""
        return await self._api.post(
            f"/v1/datasets/{segment(name)}/upgrade-preview", UpgradePreview, Upgrade(version)
        )

    @call
    async def upgrade(self, name: str, *, version: int | None = None) -> Upgraded:
        """Put the same cases under that version of their rulebook, by default its newest, and rescore."""
        return await self._api.post(f"/v1/datasets/{segment(name)}/upgrade", Upgraded, Upgrade(version))

    @call
    async def trail(self, name: str) -> Trail:
        """Who changed the key and why, each score before and after, and the state of any held-out cases."""
        return await self._api.get(f"/v1/datasets/{segment(name)}/trail", Trail)

    @call
    async def unseal(self, name: str) -> Trail:
        """Open the held-out cases for good. It takes an admin."""
        return await self._api.post(f"/v1/datasets/{segment(name)}/unseal", Trail)

    @call
    async def preview_erasure(self, name: str, case_id: str) -> Erasure:
        return await self._api.post(
            f"/v1/datasets/{segment(name)}/erasure-preview", Erasure, NewErasure(case_id)
        )

    @call
    async def erase(self, name: str, case_id: str) -> Erasure:
        """Erase a case from every version, with its attachments and replies."""
        return await self._api.post(f"/v1/datasets/{segment(name)}/erasures", Erasure, NewErasure(case_id))

    @call
    async def keep_for(self, name: str, *, days: int | None) -> DatasetDetail:
        """Have each version deleted so long after its upload, or with None never. It takes an admin."""
        return await self._api.put(f"/v1/datasets/{segment(name)}/retention", DatasetDetail, Retention(days))

    @call
    async def delete(self, name: str) -> None:
        """Delete `name@2`, or every version of a bare name, with its photos and its evaluations."""
        await self._api.delete(f"/v1/datasets/{segment(name)}")

    @call
    async def template(self, task: str, *, format: Format = "csv") -> bytes:
        """An example file to fill in."""
        query = {"task": task, "format": format}
        return (await self._api.send("GET", "/v1/dataset-template", query=query)).content

    @call
    async def photo(self, path: str, *, page: int | None = None) -> bytes:
        """The file at one of the paths in an observation's `photos` or `pdfs`, or a PDF's page as a JPEG."""
        address = f"/v1/photos/{segment(path.rpartition('/')[2])}"
        return (await self._api.send("GET", address, query={"page": page})).content

    @stream
    def list(self, *, limit: int | None = None) -> AsyncGenerator[Dataset, None]:
        """Every version, the latest upload first."""
        return self._api.pages("/v1/datasets", Page[Dataset], limit=limit)
