from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any
from uuid import UUID

from caseboard.client.api import segment
from caseboard.client.resource import Resource, Transport, call, patching, stream
from caseboard.client.uploads import Files, read_files, read_upload, with_mapping
from caseboard.errors import Invalid
from caseboard.pages import Page
from caseboard.schemas.erasure import NewErasure, Retention
from caseboard.schemas.memos import Memo
from caseboard.schemas.monitors import (
    AddedLog,
    Checks,
    Monitor,
    MonitorChange,
    MonitorErasure,
    MonitorReview,
    MonitorSummary,
    NewMonitorMemo,
)
from caseboard.schemas.reviews import NewRuling, ReviewCase, ReviewItem


class Monitors(Resource[Transport]):
    change = patching("/v1/monitors", MonitorChange, Monitor)

    @call
    async def add(
        self,
        name: str,
        log: Files,
        *,
        task: str | None = None,
        mapping: Path | str | bytes | None = None,
        reference: str | None = None,
        checks: Checks | None = None,
        skip_bad_rows: bool = False,
        replace: bool = False,
    ) -> AddedLog:
        """Add a production log, or a file of late checks. The log and the mapping are paths, or bytes.

        The first log makes the monitor, which remembers its `task`, `mapping`, `reference` and `checks`.
        """
        path, given = f"{_path(name)}/logs", None if mapping is None else read_upload(mapping)
        query = {
            "task": task,
            "reference": reference,
            "checks": checks,
            "skip_bad_rows": skip_bad_rows or None,
            "replace": replace or None,
        }
        try:
            return await self._api.post(path, AddedLog, with_mapping(read_files(log, given), given), query)
        except Invalid as error:
            if error.field != "files" or given is not None:
                raise
        # The remembered mapping names a further table, which may stand beside the log.
        kept = await self._api.get(_path(name), Monitor)
        return await self._api.post(path, AddedLog, read_files(log, (kept.mapping or "").encode()), query)

    @call
    async def get(self, name: str) -> Monitor:
        return await self._api.get(_path(name), Monitor)

    @call
    async def memo(
        self,
        name: str,
        *,
        from_month: str | None = None,
        to_month: str | None = None,
        title: str | None = None,
    ) -> Memo:
        """Write a memo on a period. `client.memos` reads it, and signs it off."""
        new = NewMonitorMemo(from_month=from_month, to_month=to_month, title=title)
        return await self._api.post(f"{_path(name)}/memos", Memo, new)

    @call
    async def review(self, name: str) -> MonitorReview:
        """The cases with no check on which the live answer and the rules differ, most dollars first."""
        return await self._api.get(f"{_path(name)}/review", MonitorReview)

    @call
    async def item(self, name: str, item_id: str) -> ReviewCase:
        return await self._api.get(_item(name, item_id), ReviewCase)

    @call
    async def rule(
        self,
        name: str,
        item_id: str,
        value: Any,
        *,
        reason: str,
        reviewer: str | None = None,
        replaces: UUID | None = None,
    ) -> ReviewItem:
        """It stands at once as the case's check. To change a ruling, give its id as `replaces`."""
        new = NewRuling(value=value, reason=reason, reviewer=reviewer, replaces=replaces)
        return await self._api.put(f"{_item(name, item_id)}/ruling", ReviewItem, new)

    @call
    async def withdraw(self, name: str, item_id: str, ruling_id: UUID) -> None:
        await self._api.send("DELETE", f"{_item(name, item_id)}/ruling", query={"ruling": ruling_id})

    @call
    async def erase(self, name: str, case_id: str) -> MonitorErasure:
        return await self._api.post(f"{_path(name)}/erasures", MonitorErasure, NewErasure(case_id))

    @call
    async def keep_for(self, name: str, *, days: int | None) -> Monitor:
        """Have each month's cases deleted so long after its end, or with None never. It takes an admin."""
        return await self._api.put(f"{_path(name)}/retention", Monitor, Retention(days))

    @call
    async def delete(self, name: str) -> None:
        """Its cases and memos go with it."""
        await self._api.delete(_path(name))

    @stream
    def list(self, *, limit: int | None = None) -> AsyncGenerator[MonitorSummary, None]:
        return self._api.pages("/v1/monitors", Page[MonitorSummary], limit=limit)


def _path(name: str) -> str:
    return f"/v1/monitors/{segment(name)}"


def _item(name: str, item_id: str) -> str:
    return f"{_path(name)}/review/items/{segment(item_id)}"
