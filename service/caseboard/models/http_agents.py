"""An agent behind an HTTP API of its own: the template of its request, and the paths into its reply."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from caseboard.cleaning import nests_deeper_than
from caseboard.errors import Invalid
from caseboard.files.encoding import read_text
from caseboard.paths import follow, path_parts
from caseboard.schemas.endpoints import HttpAgent
from caseboard.tasks import Json
from caseboard.tasks.placeholders import PLACEHOLDER, PLACEHOLDER_START, check_count

PATH_FIELDS = ("answer_path", "cost_path", "input_tokens_path", "output_tokens_path")

_MOST_LEVELS = 20


def read_template(written: str | bytes) -> Json:
    """From a form or a file."""
    try:
        return json.loads(written if isinstance(written, str) else read_text(written), parse_constant=int)
    except (ValueError, RecursionError) as error:
        message = f'The template is not JSON: {error}. A placeholder needs quotes too, as in "{{{{case}}}}".'
        raise Invalid(message, code="bad_template", field="http.request") from None


def check_agent(agent: HttpAgent) -> None:
    """Refuses every slip that can be told without a case or a call."""
    if nests_deeper_than(agent.request, _MOST_LEVELS):
        message = f"The template nests more than {_MOST_LEVELS} levels deep."
        raise Invalid(message, code="bad_template", field="http.request")
    if not (paths := list(placeholders_in(agent.request))):
        message = 'The template has no placeholder, so the agent would never see a case. Add "{{case}}".'
        raise Invalid(message, code="bad_template", field="http.request")
    check_count(paths, "http.request")
    for field in PATH_FIELDS:
        if (path := getattr(agent, field)) is not None:
            path_parts(path, f"http.{field}")
    if (agent.input_tokens_path is None) != (agent.output_tokens_path is None):
        message = "Say where the reply holds both the input and the output tokens, or neither."
        raise Invalid(message, field="http.input_tokens_path")


def fill(template: Any, values: Mapping[str, Json]) -> Json:
    """Each placeholder becomes a JSON value. What a value holds is never read as a placeholder itself."""
    if isinstance(template, dict):
        return {name: fill(item, values) for name, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if isinstance(template, str) and (match := PLACEHOLDER.fullmatch(template)):
        return follow(match[1].strip(), values)
    return template


def placeholders_in(template: Any) -> Iterator[str]:
    if isinstance(template, dict):
        for name, item in template.items():
            _refuse_pasting(name)
            yield from placeholders_in(item)
    elif isinstance(template, list):
        for item in template:
            yield from placeholders_in(item)
    elif isinstance(template, str):
        if match := PLACEHOLDER.fullmatch(template):
            yield match[1].strip()
        else:
            _refuse_pasting(template)


def _refuse_pasting(text: str) -> None:
    if PLACEHOLDER_START.search(text):
        raise Invalid(
            f"In the template, {text[:100]!r} has a placeholder inside a name or other text. A placeholder "
            'must be a whole value, as in "input": "{{prompt}}".',
            code="bad_template",
            field="http.request",
        )
