import pytest

from tests.support.visitor import Visitor


@pytest.fixture
def stranger(shared):
    return Visitor(shared)


@pytest.fixture
async def visitor(shared, tenant):
    """Signed in as the tenant's admin."""
    visitor = Visitor(shared)
    assert (await visitor.sign_in(tenant.key)).url.path == "/ui/evaluations"
    return visitor
