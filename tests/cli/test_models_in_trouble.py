"""What the commands say of models that fail, wait or are archived."""

from tests.support.fake_provider import Answer, Error, FakeProvider
from tests.support.tenant import until


async def test_calls_that_are_turned_away_are_told_and_archiving_stops_none(cli, tenant, provider):
    provider.respond = lambda request: Error(429, headers={"retry-after-ms": "200"})
    await tenant.add_model(provider)
    evaluation_id = await tenant.submit("fake")
    await until(lambda: len(provider.requests) > 4)

    assert "fake: The provider is limiting its calls" in (await cli("evaluations show")).words
    archived = (await cli("models archive fake")).words
    assert "go on spending" in archived and f"evaluations cancel {evaluation_id[-8:]}" in archived


async def test_a_worst_case_charge_is_shown_as_a_bound(cli, tenant, provider):
    provider.respond = lambda request: Answer("{}", has_usage=False)
    price = {"input_per_million": 10, "output_per_million": 50}
    await tenant.add_model(provider, price=price, params={"max_tokens": 1000})
    await tenant.evaluate("fake")
    for command in ("evaluations list", "evaluations show", "usage"):
        assert "up to $0." in (await cli(command)).words, command


async def test_the_option_that_mends_a_fault_is_named(cli, tenant, provider):
    provider.respond = lambda request: Error(400, message="Use the Responses API.")
    await tenant.add_model(provider)
    await tenant.evaluate("fake")
    assert "--api responses" in (await cli("evaluations show")).words
    assert "--api responses" in (await cli("models check fake", code=1)).words


async def test_variants_take_the_stored_key_only_at_its_address(cli, tenant, provider):
    await tenant.add_model(provider, api_key="sk-stored-4b7e19c0")
    async with FakeProvider() as elsewhere:
        for url, temperatures, has_key in ((provider.url, "0 1", True), (elsewhere.url, "0 0.5", False)):
            added = (await cli(f"models add fake --base-url {url} --temperatures {temperatures} --json")).json
            assert [each["has_api_key"] for each in added] == [has_key] * 2
