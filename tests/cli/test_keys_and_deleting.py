async def test_keys_are_created_listed_expired_and_revoked(cli, shared):
    key = (await cli("keys create ci --role reader --expires 30d")).out.strip()
    reader = shared.client(key)
    await reader.read("/v1/models")
    assert f"ci {key[:8]} reader active" in (await cli("keys")).words

    assert "expired" in (await cli("keys expire ci now")).words
    assert "active never" in (await cli(f"keys expire {key[:8]} never")).words
    assert "is not a time" in (await cli("keys expire ci soon", code=1)).words
    await cli("keys revoke ci")

    assert (await reader.get("/v1/models")).status_code == 401
    actions = [entry["action"] for entry in (await cli("audit --json")).json]
    assert actions == ["revoke_key", "expire_key", "expire_key", "create_key"]
    assert "first create_key ci" in (await cli("audit")).words


async def test_a_name_that_two_keys_share_is_not_guessed_at(cli, tenant):
    await cli("keys create ci")
    await cli(f"keys create ci --tenant {tenant.name}")

    assert "Several keys" in (await cli("keys revoke ci", code=1)).words


async def test_deleting_needs_consent(cli, shared, tenant):
    evaluation = await tenant.evaluate("baseline/rules")
    other = await shared.tenant()

    for command in ("evaluations delete latest", f"tenants delete {other.name}"):
        assert "Add --yes" in (await cli(command, code=1)).words
        assert "Deleted" in (await cli(f"{command} --yes")).words

    assert (await tenant.get(f"/v1/evaluations/{evaluation['id']}")).status_code == 404
    assert (await other.get("/v1/models")).status_code == 401
