"""The two clients. What they can call is listed once, in `Calls`."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from uuid import UUID

from caseboard.client.api import Api, connection_options
from caseboard.client.catalog import Suites, Tasks
from caseboard.client.datasets import Datasets
from caseboard.client.episodes import Episodes, Regrades
from caseboard.client.evaluations import Evaluations, wait_for
from caseboard.client.exports import Exports
from caseboard.client.location import locate
from caseboard.client.memos import Memos
from caseboard.client.models import Models
from caseboard.client.monitors import Monitors
from caseboard.client.playing import Playing, check_agent
from caseboard.client.resource import Resource, Transport, call, stream
from caseboard.client.reviews import Reviews
from caseboard.client.rulebooks import Rulebooks
from caseboard.client.sessions import Agent, Sessions
from caseboard.client.sharing import ApprovedEndpoints, PublicSuites
from caseboard.client.starting import external_model, start_or_carry_on
from caseboard.client.tenants import GroupRoles, Keys, Tenants
from caseboard.client.transports import Blocking, Suspending
from caseboard.client.uploads import read_upload
from caseboard.client.webhooks import Webhooks
from caseboard.pages import Page
from caseboard.schemas.analysis import DEFAULT_MARGIN, Comparison, Gate, Report
from caseboard.schemas.evaluations import NewEvaluation
from caseboard.schemas.groups import GroupReport
from caseboard.schemas.history import History
from caseboard.schemas.leaderboards import Entry, Leaderboard
from caseboard.schemas.setups import (
    DEFAULT_MAX_ERROR,
    DEFAULT_PERSON_COST_USD,
    AutomationReport,
    Errors,
    Recommendation,
)
from caseboard.schemas.tenants import AuditEntry, AuditKind, TenantUsage


class Calls(Resource[Transport]):
    _new_transport: Callable[..., Transport]

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        home: Path | str | None = None,
        timeout_seconds: float = 120,
        retries: int = 3,
    ) -> None:
        """`url` and `api_key` default to CASEBOARD_URL and CASEBOARD_API_KEY.

        With no URL, the client uses the `caseboard up` of `home`, or runs the stack until it is closed.
        """
        with ExitStack() as cleanup:
            self.url, api_key = cleanup.enter_context(locate(url, api_key, Path(home) if home else None))
            self._transport = self._new_transport(**connection_options(self.url, api_key, timeout_seconds))
            self._server = cleanup.pop_all()
        self._api = api = Api(self._transport, self.url, retries)
        self.approved_endpoints = ApprovedEndpoints[Transport](api)
        self.datasets = Datasets[Transport](api)
        self.episodes = Episodes[Transport](api)
        self.evaluations = Evaluations[Transport](api)
        self.exports = Exports[Transport](api)
        self.keys = Keys[Transport](api)
        self.group_roles = GroupRoles[Transport](api)
        self.models = Models[Transport](api)
        self.memos = Memos[Transport](api)
        self.monitors = Monitors[Transport](api)
        self.regrades = Regrades[Transport](api)
        self.public_suites = PublicSuites[Transport](api)
        self.reviews = Reviews[Transport](api)
        self.rulebooks = Rulebooks[Transport](api)
        self.sessions = Sessions[Transport](api)
        self.suites = Suites[Transport](api)
        self.tasks = Tasks[Transport](api)
        self.tenants = Tenants[Transport](api)
        self.webhooks = Webhooks[Transport](api)

    @call
    async def evaluate(
        self,
        agent: Agent,
        *,
        name: str,
        suite: str | None = None,
        tasks: list[str] | None = None,
        seeds: int | list[int] | None = None,
        repeats: int = 1,
        concurrency: int = 8,
        retries: int = 0,
        start_over: bool = False,
        progress: bool = True,
        label: str | None = None,
    ) -> Entry:
        """Evaluate a function as the external model `name`, and return its row of the evaluation's board.

        It takes an observation and returns text or an action. The default suite is `standard`.
        A step at which it raises is tried `retries` more times. If the same call left an evaluation
        unfinished, that one is carried on, or with `start_over` cancelled.
        """
        check_agent(self._api, agent, concurrency, retries)
        model = await external_model(self._api, name)
        new = NewEvaluation(
            models=[model], suite=suite, tasks=tasks, seeds=seeds, repeats=repeats, label=label
        )
        evaluation = await start_or_carry_on(self._api, new, start_over=start_over)
        await Playing(self._api, agent, retries=retries, progress=progress).run(
            evaluation.id, model, concurrency
        )
        await wait_for(self._api, evaluation.id)
        [entry] = (await self._api.get(f"/v1/evaluations/{evaluation.id}/leaderboard", Leaderboard)).entries
        return entry

    @call
    async def play(
        self,
        agent: Agent,
        evaluation: UUID | str,
        *,
        model: str | None = None,
        concurrency: int = 8,
        retries: int = 0,
        progress: bool = True,
    ) -> None:
        """Answer what is left of an evaluation with a function. An agent's key is enough."""
        check_agent(self._api, agent, concurrency, retries)
        await Playing(self._api, agent, retries=retries, progress=progress).run(
            evaluation, model, concurrency
        )

    @call
    async def leaderboard(
        self, suite: str = "standard", *, task: str | None = None, latest: bool = False
    ) -> Leaderboard:
        """Every result on the suite's cases, or with `latest` only each model's newest evaluation."""
        query = {"suite": suite, "task": task, "latest": latest or None}
        return await self._api.get("/v1/leaderboard", Leaderboard, query)

    @call
    async def history(self, model: str, *, suite: str = "standard", task: str | None = None) -> History:
        """A model's evaluations on a suite, oldest first, with the model that was served in each."""
        return await self._api.get("/v1/history", History, {"model": model, "suite": suite, "task": task})

    @call
    async def compare(
        self,
        a: UUID | str,
        b: UUID | str,
        *,
        evaluation: UUID | str | None = None,
        suite: str | None = None,
        task: str | None = None,
    ) -> Comparison:
        """Is A better than B? Each is a model, an evaluation of one model, or `EVALUATION:MODEL`."""
        query = {"a": a, "b": b, "evaluation": evaluation, "suite": suite, "task": task}
        return await self._api.get("/v1/comparison", Comparison, query)

    @call
    async def gate(
        self,
        *,
        baseline: UUID | str | Path | bytes | None = None,
        candidate: UUID | str,
        require: Sequence[str] = (),
        margin: float = DEFAULT_MARGIN,
        evaluation: UUID | str | None = None,
        suite: str | None = None,
        task: str | None = None,
    ) -> Gate:
        """Does the candidate meet each requirement, and score at most `margin` below the baseline?

        Both are named as in `compare`. A `Path` or bytes is a baseline exported as JSON Lines.
        """
        required = [require] if isinstance(require, str) else list(require)
        limits = {"candidate": candidate, "require": required, "margin": margin}
        query = {**limits, "evaluation": evaluation, "suite": suite, "task": task}
        if isinstance(baseline, Path | bytes):
            return await self._api.post("/v1/gate", Gate, read_upload(baseline), query)
        return await self._api.get("/v1/gate", Gate, {**query, "baseline": baseline})

    @call
    async def report(
        self,
        model: UUID | str,
        *,
        evaluation: UUID | str | None = None,
        suite: str | None = None,
        task: str | None = None,
    ) -> Report:
        """Where a model goes wrong. It is named as in `compare`."""
        query = {"model": model, "evaluation": evaluation, "suite": suite, "task": task}
        return await self._api.get("/v1/report", Report, query)

    @call
    async def groups(
        self,
        model: UUID | str,
        *,
        column: str | None = None,
        evaluation: UUID | str | None = None,
        suite: str | None = None,
        task: str | None = None,
    ) -> GroupReport:
        """A model's report, sliced by a data set's kept columns. One `column` lists more of its values."""
        query = {"model": model, "column": column, "evaluation": evaluation, "suite": suite, "task": task}
        return await self._api.get("/v1/report/groups", GroupReport, query)

    @call
    async def automation(
        self,
        model: UUID | str,
        *,
        max_error: float = DEFAULT_MAX_ERROR,
        errors: Errors = "any",
        evaluation: UUID | str | None = None,
        suite: str | None = None,
        task: str | None = None,
    ) -> AutomationReport:
        """The share of cases that can go without a person, if at most `max_error` of them may be wrong."""
        query = {
            "model": model,
            "max_error": max_error,
            "errors": errors,
            "evaluation": evaluation,
            "suite": suite,
            "task": task,
        }
        return await self._api.get("/v1/report/automation", AutomationReport, query)

    @call
    async def recommend(
        self,
        suite: str | None = None,
        *,
        max_error: float = DEFAULT_MAX_ERROR,
        person_cost_usd: float = DEFAULT_PERSON_COST_USD,
        errors: Errors = "any",
        models: Sequence[str] = (),
        evaluation: UUID | str | None = None,
        task: str | None = None,
    ) -> Recommendation:
        """The cheapest set-up that is shown to keep to `max_error`, from stored replies."""
        query = {
            "suite": suite,
            "max_error": max_error,
            "person_cost_usd": person_cost_usd,
            "errors": errors,
            "model": [models] if isinstance(models, str) else list(models),
            "evaluation": evaluation,
            "task": task,
        }
        return await self._api.get("/v1/recommendation", Recommendation, query)

    @call
    async def ready(self) -> None:
        """Raises `Unavailable`, with the cause, unless Postgres and Redis answer and the schema is right."""
        await self._api.get("/ready", dict[str, str])

    @call
    async def usage(self) -> TenantUsage:
        """The tenant's limits, and what it has spent in each month."""
        return await self._api.get("/v1/usage", TenantUsage)

    @stream
    def audit(
        self,
        *,
        kind: AuditKind | None = None,
        who: str | None = None,
        on: str | None = None,
        tenant: UUID | str | None = None,
        limit: int | None = None,
    ) -> AsyncGenerator[AuditEntry, None]:
        """Who changed, read and exported what, newest first. Only the operator gives `tenant`, an id."""
        query = {"kind": kind, "who": who, "on": on, "tenant": tenant}
        return self._api.pages("/v1/audit", Page[AuditEntry], query, limit)


class Client(Calls[Blocking]):
    """Blocks until each call is answered. Threads may share one."""

    _new_transport = Blocking

    def close(self) -> None:
        with self._server:
            self._transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Calls[Suspending]):
    """The same calls as `Client`, for `await` and `async for`."""

    _new_transport = Suspending

    async def close(self) -> None:
        with self._server:
            await self._transport.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
