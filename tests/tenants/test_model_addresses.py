"""The address guard and the keys of endpoints, through the API and a worker. All servers are our own."""

from tests.support.fake_provider import Error, FakeProvider


async def test_private_addresses_and_the_services_own_keys_are_out_of_reach(deploy, provider):
    deployment = await deploy(workers=0, environment={"OPENAI_API_KEY": "sk-the-operators"})
    tenant = await deployment.tenant()
    await tenant.add_model(provider, preset="openai")
    await deployment.start_api(allowed_addresses="")
    strict = deployment.client(tenant.key, deployment.urls[1])

    refused = await strict.post("/v1/models", json={"name": "inside", "base_url": provider.url})
    assert (refused.json()["code"], refused.json()["field"]) == ("address_refused", "base_url")

    # The model got past the API, as one does whose name later resolves to a private address.
    worker = deployment.start_worker(allowed_addresses="")
    evaluation = await tenant.evaluate("fake", seeds=1)
    assert evaluation["status"] == "paused" and "private" in evaluation["status_reason"]
    assert provider.requests == []

    worker.terminate()
    deployment.start_worker()
    await deployment.wait_for_workers()
    await tenant.created(f"/v1/evaluations/{evaluation['id']}/resume")
    assert (await tenant.wait(evaluation["id"]))["status"] == "completed"
    assert "sk-the-operators" not in str(provider.requests)


async def test_a_redirect_is_not_followed(tenant, provider):
    async with FakeProvider() as elsewhere:
        provider.respond = lambda _: Error(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        await tenant.add_model(provider)

        evaluation = await tenant.evaluate("fake", seeds=1)

        assert provider.requests and not elsewhere.requests and not evaluation["counts"]["graded"]


async def test_a_key_does_not_follow_its_model_to_another_address(tenant, provider):
    await tenant.add_model(provider, api_key="sk-for-the-first")
    async with FakeProvider() as second:
        assert not (await tenant.add_model(second))["has_api_key"]

        await tenant.evaluate("fake@1", "fake@2", seeds=1)

        assert "sk-for-the-first" in str(provider.requests)
        assert second.requests and "sk-for-the-first" not in str(second.requests)
