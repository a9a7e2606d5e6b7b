"""Claims, and models at different prices that answer them by scripts."""

import json
import re
from collections import Counter

from caseboard.client import AsyncClient
from tests.support.fake_provider import Raw
from tests.support.rulebooks import add_rulebook
from tests.support.scripts import chat_reply
from tests.support.uploads import as_csv

CLAIMS = """
name: claims
fields:
  days: {type: integer}
  amount: {type: money}
steps:
  decision:
    values: [pay, deny, refer]
    first:
      - {id: odd, when: days >= 20000, then: refer}
      - {id: late, when: days >= 10000, then: deny}
      - {id: routine, then: pay}
answers:
  decision: {favourable: pay, refer: refer, at_stake: amount}
  reasons: {rules_of: decision}
"""
TOKENS = 120
"""In each reply and its prompt together."""


def days_of(count):
    """Every third case is denied. A case's number is its days, less 10,000 if it is late."""
    return [number + 10_000 * (number % 3 == 0) for number in range(count)]


def right(number):
    return (
        {"decision": "deny", "reasons": ["late"]} if number % 3 == 0 else {"decision": "pay", "reasons": []}
    )


def wrong(number):
    return right(number + 1 if number % 3 == 0 else 0)


def wrong_on(numbers):
    return lambda number, asked: wrong(number) if number in numbers else right(number)


class Shop:
    """A script takes a case's number and how often the model was asked about it before."""

    def __init__(self, tenant, provider):
        self.tenant, self.provider, self.scripts, self.served = tenant, provider, {}, {}
        self._asked = Counter()
        provider.respond = self._respond

    def _respond(self, request):
        number = int(re.search(r"days\W+(\d+)", request.prompt)[1]) % 10_000
        reply = self.scripts[request.model](number, self._asked[request.model, number])
        self._asked[request.model, number] += 1
        if not isinstance(reply, dict | str):
            return reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return Raw(chat_reply(text, served_by=self.served.get(request.model, request.model)))

    async def load(self, count, rulebook=CLAIMS, **options):
        rows = [{"id": f"C{days % 10_000}", "days": days, "amount": 100} for days in days_of(count)]
        task = await add_rulebook(self.tenant, rulebook)
        async with AsyncClient(self.tenant.url, self.tenant.key) as client:
            await client.datasets.upload(
                as_csv(*rows), name="claims", task=task, mapping=b"id: id", **options
            )

    async def add(self, name, script, usd_a_call=None, **fields):
        self.scripts[name] = script
        if usd_a_call is not None:
            rate = usd_a_call * 1e6 / TOKENS
            fields["price"] = {"input_per_million": rate, "output_per_million": rate}
        await self.tenant.add_model(self.provider, name, **fields)

    async def run(self, *models, suite="claims", **options):
        return (await self.tenant.evaluate(*models, suite=suite, **{"reuse": False} | options))["id"]

    async def recommend(self, suite="claims", max_error=0.1, **query):
        return await self.tenant.read("/v1/recommendation", suite=suite, max_error=max_error, **query)


def by_name(found):
    return {each["name"]: each for each in found["set_ups"]}
