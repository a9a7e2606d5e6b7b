"""Short forms for public suites."""

import uuid


async def publish(owner, **fields):
    """Returns its name. The default is 4 cases of `task_1_easy`."""
    defaults = {"name": f"suite-{uuid.uuid4().hex[:12]}", "tasks": ["task_1_easy"], "seeds": 4}
    return (await owner.created("/v1/public-suites", **defaults | fields))["name"]


async def enter(tenant, name, *models, **fields):
    """The evaluation, once it has paused or ended."""
    evaluation = await tenant.created("/v1/evaluations", models=models, enter=name, **fields)
    return await tenant.wait(evaluation["id"])


async def public_entries(deployment, name):
    """As someone with no key sees them."""
    return (await deployment.client().read(f"/v1/public-suites/{name}/leaderboard"))["entries"]


def refusal(response):
    return response.status_code, response.json()["code"]
