"""Runs inside a verifiers environment: scores given replies through its API, with no model call.

Usage: verifiers_probe.py API FILE, where FILE holds `{package: [a reply for each example, ...]}`.
Prints, for each package, the size of its default set and each example's prompt, reward and metrics.
"""

import asyncio
import json
import sys
from pathlib import Path

import verifiers


async def classic(package, replies):
    environment = verifiers.load_environment(package)
    rows, results = environment.get_dataset(), []
    for row, reply in zip(rows, replies, strict=False):
        state = verifiers.State(input=row)
        state["completion"], state["trajectory"] = [{"role": "assistant", "content": reply}], []
        await environment.rubric.score_rollout(state)
        prompt = [message["content"] for message in row["prompt"]]
        results.append({"prompt": prompt, "reward": state["reward"], "metrics": state["metrics"]})
    return {"size": len(rows), "results": results}


async def taskset(package, replies):
    from verifiers import v1
    from verifiers.v1.graph import MessageNode
    from verifiers.v1.utils.loaders import load_taskset, taskset_config_type

    tasks, results = list(load_taskset(taskset_config_type(package)(id=package))), []
    for task, reply in zip(tasks, replies, strict=False):
        trace = v1.Trace(
            task=v1.TraceTask(type=type(task).__name__, data=task.data),
            agent=v1.AgentInfo(config=v1.AgentConfig()),
            nodes=[
                MessageNode(message=v1.UserMessage(content=task.data.prompt)),
                MessageNode(parent=0, message=v1.AssistantMessage(content=reply), sampled=True),
            ],
        )
        await task.score(trace)
        prompt = [task.data.system_prompt, task.data.prompt]
        results.append({"prompt": prompt, "reward": trace.reward, "metrics": trace.metrics})
    return {"size": len(tasks), "results": results}


if __name__ == "__main__":
    score = {"classic": classic, "taskset": taskset}[sys.argv[1]]
    given = json.loads(Path(sys.argv[2]).read_text())
    print(json.dumps({package: asyncio.run(score(package, replies)) for package, replies in given.items()}))
