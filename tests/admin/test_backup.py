import pytest

from caseboard_migrations.upgrade import upgrade
from tests.support.stock import PROVIDER_KEY, assert_holds, read_records

pytestmark = pytest.mark.system


async def test_a_backup_restores_every_record_secret_and_policy(shared, stock, databases, tmp_path):
    """With the commands of docs/running.md."""
    records = await read_records(stock)
    backup, empty = tmp_path / "caseboard.dump", await databases.create(template="template0")

    await databases.run("pg_dump", "--format=custom", f"--file={backup}", shared.settings["database_url"])
    await databases.run(
        "pg_restore", "--no-owner", "--no-privileges", "--single-transaction", f"--dbname={empty}", backup
    )

    async with databases.deployment(tmp_path, database_url=empty) as restored:
        await upgrade(restored.services)
        await restored.start(workers=0)
        tenant = restored.client(stock.tenant.key)
        assert_holds({path: await tenant.read(path) for path in records}, records)
        async with restored.services.database.tenant(stock.tenant_id) as db:
            assert await db.values("SELECT id FROM tenants") == [stock.tenant_id]
            token = await db.value(
                "SELECT api_key_encrypted FROM model_revisions WHERE name = :n", n=stock.model
            )
        assert restored.services.vault.decrypt(token) == PROVIDER_KEY
    assert PROVIDER_KEY.encode() not in await databases.run("pg_restore", "--file=-", backup)
