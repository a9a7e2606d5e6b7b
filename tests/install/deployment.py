"""Reads the Dockerfile and docker-compose.yml, for tests that have no Docker engine."""

import json
import re
import shlex
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def instructions(keyword):
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{keyword} +(.*)", text, re.MULTILINE)


def image_environment():
    pairs = (pair.split("=", 1) for line in instructions("ENV") for pair in shlex.split(line))
    return {name: value for name, value in pairs if name.startswith("CASEBOARD_")}


def image_health_check():
    return json.loads(instructions("HEALTHCHECK")[-1].partition(" CMD ")[2])


def health_check(service):
    """The command by which Docker would judge the service, or None."""
    check = service.get("healthcheck")
    if check is None:
        return image_health_check()
    if check.get("disable"):
        return None
    kind, *words = check["test"]
    return words if kind == "CMD" else ["sh", "-c", words[0].replace("$$", "$")]
