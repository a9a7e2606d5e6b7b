"""Runs in OpenEnv's environment. Passes each line of input to its generic client, and prints the result."""

import json
import sys

from openenv.core import GenericEnvClient

url, headers = sys.argv[1], json.loads(sys.argv[2])
with GenericEnvClient(base_url=url, headers=headers or None).sync() as client:
    for line in sys.stdin:
        method, argument = json.loads(line)
        try:
            if method == "state":
                reply = client.state()
            else:
                result = client.reset(**argument) if method == "reset" else client.step(argument)
                reply = {"observation": result.observation, "reward": result.reward, "done": result.done}
        except RuntimeError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)
