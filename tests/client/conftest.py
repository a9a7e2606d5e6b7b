import pytest

from caseboard.client import AsyncClient


@pytest.fixture
async def client(tenant):
    async with AsyncClient(tenant.url, tenant.key) as client:
        yield client
