"""Schemathesis sends each operation of the OpenAPI document requests that fit it, and ones that do not.

No worker runs, so the addresses that it invents are never called. For a longer run, set FUZZ_EXAMPLES.
"""

import asyncio
import os
import uuid

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from caseboard.execution.plan import plan_chunk
from caseboard.results.leaderboards.building import build_board
from caseboard.store.boards import claim_due_boards
from tests.support.deployment import OPERATOR_KEY

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "20"))
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
# Each would wait for a worker once it named something real, which their own tests cover.
WITH_AN_EMPTY_TENANT = {"check_model", "stream_progress"}


async def build_boards(database):
    while True:
        async with database.system() as db:
            builds = await claim_due_boards(db, None)
        for build in builds:
            await build_board(database, build.id, build.tenant_id)
        await asyncio.sleep(0.2)


def exercise(operation, key, real):
    """Half the requests name things that exist, or few would get past the look-up."""

    @seed(20)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
    def send(case):
        for swapped in ({}, {name: real[name] for name in case.path_parameters or () if name in real}):
            case.path_parameters = (case.path_parameters or {}) | swapped
            case.call_and_validate(
                headers={"Authorization": f"Bearer {key}"}, checks=CHECKS, allow_redirects=False
            )
            if not real.keys() & case.path_parameters:
                return

    send()


@pytest.mark.filterwarnings("ignore")
async def test_no_request_gets_a_500_or_a_reply_that_the_document_denies(deploy):
    deployment = await deploy(workers=0)
    tenant, empty, database = (
        await deployment.tenant(),
        await deployment.tenant(),
        deployment.services.database,
    )
    await tenant.created("/v1/models", name="agent", provider="external")
    evaluation_id = await tenant.submit("agent")
    async with database.system() as db:
        await plan_chunk(db, uuid.UUID(evaluation_id), 0)
    real = {
        "evaluation_id": evaluation_id,
        "episode_id": (await tenant.episodes())[0]["id"],
        "session_id": (await tenant.created(f"/v1/evaluations/{evaluation_id}/sessions"))["id"],
        "key_id": (await tenant.created("/v1/keys", name="spare"))["id"],
        "tenant_id": str((await deployment.tenant()).id),
    }
    schema = schemathesis.openapi.from_dict(await tenant.read("/openapi.json"))
    schema.config.update(base_url=deployment.url)
    schema.config.generation.update(with_security_parameters=False)
    operations = [each.ok() for each in schema.get_all_operations()]
    operations.sort(
        key=lambda each: (each.method.upper() == "DELETE", each.path.endswith(("/cancel", "/pause")))
    )
    builder, faults = asyncio.create_task(build_boards(database)), []

    for operation in operations:
        described = operation.definition.raw
        key = empty.key if described["operationId"] in WITH_AN_EMPTY_TENANT else tenant.key
        try:
            await asyncio.to_thread(
                exercise, operation, OPERATOR_KEY if described.get("x-roles") == ["operator"] else key, real
            )
        except (Exception, BaseExceptionGroup) as error:
            faults.append(f"{operation.label}: {error} {getattr(error, 'exceptions', '')}")
    builder.cancel()

    assert len(operations) > 50
    assert not faults, "\n".join(faults)
    assert '"level": "error"' not in deployment.log
