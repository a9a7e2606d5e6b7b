"""The user that the servers run as. Postgres refuses to run as root."""

import os
import pwd
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from caseboard.errors import CaseboardError

_UNPRIVILEGED_USERS = ("caseboard", "postgres", "nobody")


class Account(NamedTuple):
    uid: int
    gid: int

    @classmethod
    def current(cls) -> "Account":
        return cls(os.geteuid(), os.getegid())

    @property
    def borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def popen_options(self) -> dict[str, Any]:
        return {"user": self.uid, "group": self.gid, "extra_groups": []} if self.borrowed else {}

    def give(self, path: Path) -> None:
        if self.borrowed:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)


def server_account(data: Path) -> Account:
    """The current user; for root, whoever owns the existing data, else an unprivileged user."""
    if os.geteuid() != 0:
        return Account.current()
    if data.exists() and (owner := data.stat()).st_uid != 0:
        return Account(owner.st_uid, owner.st_gid)
    for name in _UNPRIVILEGED_USERS:
        with suppress(KeyError):
            user = pwd.getpwnam(name)
            return Account(user.pw_uid, user.pw_gid)
    raise CaseboardError(
        "Postgres cannot run as root, and this machine has no unprivileged user to run it. "
        "Add one with `useradd --system caseboard`, or set CASEBOARD_DATABASE_URL.",
        code="no_unprivileged_user",
    )
