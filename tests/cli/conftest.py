"""Runs commands in this process, against the shared deployment, in a terminal of 80 columns."""

import asyncio
import json
import shlex
from typing import NamedTuple

import pytest

from caseboard.cli.main import run
from caseboard.cli.terminal import err, out
from caseboard.models.presets import PRESETS
from tests.support.deployment import OPERATOR_KEY


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """All output, however it was wrapped and aligned."""
        return " ".join(f"{self.out} {self.err}".split())


@pytest.fixture
def no_provider_variables(monkeypatch):
    keys = [preset.key_variable for preset in PRESETS.values() if preset.key_variable]
    for name in ("MODEL_NAME", "API_BASE_URL", "HF_TOKEN", *keys):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(tenant, no_provider_variables, monkeypatch, capsys):
    """`await cli("models show x", code=1)` also checks how the command ended."""
    monkeypatch.setenv("CASEBOARD_URL", tenant.url)
    monkeypatch.setenv("CASEBOARD_API_KEY", tenant.key)
    monkeypatch.setenv("CASEBOARD_OPERATOR_KEY", OPERATOR_KEY)
    for console in (out, err):
        monkeypatch.setattr(console, "width", 80)

    async def cli(command, code=0):
        capsys.readouterr()
        # In a thread, because the fake provider answers on this loop.
        result = Result(await asyncio.to_thread(run, shlex.split(command)), *capsys.readouterr())
        assert result.code == code, result
        return result

    return cli
