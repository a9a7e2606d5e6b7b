"""Outside agents: their answers, their keys and their evaluations."""

from caseboard.tasks.play import judge
from caseboard.tasks.registry import get_task
from caseboard.tasks.turns import Turn


def right_action(task_id, seed):
    task = get_task(task_id)
    return task.expected(task.generate(seed)) | {"task_id": task_id}


def move(observation, strategy="rules"):
    """What a built-in strategy does, from the observation alone."""
    return get_task(observation["task_id"]).strategies[strategy](observation)


def score_of(task_id, seed, action):
    task = get_task(task_id)
    return judge(task, task.generate(seed), Turn(action=action)).grade.score


async def external_evaluation(tenant, *others, **fields):
    """The id of a new evaluation of the external model `mine`."""
    await tenant.created("/v1/models", name="mine", provider="external")
    return await tenant.submit("mine", *others, **fields)


async def with_role(deployment, tenant, role):
    """A client with a new key of this tenant."""
    return deployment.client((await tenant.created("/v1/keys", name=role, role=role))["api_key"])


async def open_session(client, evaluation_id, model="mine"):
    return (await client.created(f"/v1/evaluations/{evaluation_id}/sessions", model=model))["id"]


async def next_step(client, session_id):
    response = await client.post(f"/v1/sessions/{session_id}/next")
    assert response.status_code in (200, 204), response.text
    return response.json() if response.content else None


async def answer(client, step, **body):
    """The response to an answer, by default the right one."""
    body = {"step": step["step"]} | (body or {"action": move(step["observation"])})
    return await client.post(f"/v1/episodes/{step['episode_id']}/submissions", json=body)


def refusal(response):
    return response.status_code, response.json().get("code")
