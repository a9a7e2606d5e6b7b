"""Descriptions and examples for the OpenAPI document's schemas."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import Struct

_ACTION = {"decisions": [{"applicant_id": "A1", "decision": "approve", "interest_rate": 6.6}]}
# By operation. Any other takes the examples of its required fields.
_BODIES = {
    "change_monitor": {"reference": "2026-09"},
    "create_monitor_memo": {"from_month": "2026-07", "to_month": "2026-09"},
    "erase_monitored_case": {"case_id": "L-1042"},
    "give_monitor_ruling": {"value": "deny", "reason": "The income is under the limit."},
    "set_monitor_retention": {"kept_days": 365},
    "add_model": {
        "name": "gpt-6-luna",
        "provider": "openai",
        "model": "gpt-6-luna",
        "base_url": "https://api.openai.com/v1",
        "api_key": "sk-...",
        "params": {"temperature": 0, "max_tokens": 2000},
    },
    "answer_step": {"step": 0, "action": _ACTION},
    "change_model": {"max_concurrency": 64},
    "change_tenant": {"monthly_budget_usd": 500},
    "create_key": {"name": "ci", "role": "member", "expires_at": "2099-01-31T12:00:00Z"},
    "create_memo": {"evaluation": "01a2aeef-630e-7526-919f-3c3235cf6ae1", "max_error": 0.01},
    "create_suite": {"name": "smoke", "tasks": ["task_1_easy"], "seeds": 10},
    "expire_key": {"expires_at": "2099-01-31T12:00:00Z"},
    "erase_one_case": {"case_id": "L-1042"},
    "give_ruling": {"value": "deny", "reason": "The income is under the limit."},
    "next_review_item": {"reviewer": "first desk"},
    "open_session": {"model": "my-agent"},
    "preview_erasure": {"case_id": "L-1042"},
    "preview_upgrade": {"version": 2},
    "reset": {"task_id": "task_1_easy", "seed": 7},
    "set_retention": {"kept_days": 365},
    "start_regrade": {"suite": "standard"},
    "step": {"task_id": "task_1_easy", **_ACTION},
    "upgrade_dataset": {"version": 2},
    "submit_evaluation": {"models": ["baseline/rules"], "tasks": ["task_1_easy"], "seeds": 20},
}


def without_module_names(document: dict[str, Any]) -> dict[str, Any]:
    """Litestar names a page's schema after our modules, which are not public."""
    text = re.sub(rb"Page[_\[](?:\w+\.)+(\w+)[_\]]", rb"\1Page", msgspec.json.encode(document))
    return dict(msgspec.json.decode(text))


def annotate_schemas(schemas: dict[str, Any]) -> None:
    """Adds the docstrings of structs and their fields, and says which refuse unknown fields."""
    for struct in _structs(Struct):
        schema = schemas.get(struct.__name__, {})
        if schema.get("properties", {}).keys() != set(struct.__struct_encode_fields__) or not schema:
            continue
        if struct.__doc__:
            schema["description"] = inspect.cleandoc(struct.__doc__)
        if struct.__struct_config__.forbid_unknown_fields:
            schema["additionalProperties"] = False
        for base in struct.__mro__:
            for field, text in _field_notes(base.__module__).get(base.__name__, {}).items():
                schema["properties"][field].setdefault("description", text)


def example_of(operation: str, body: dict[str, Any], schemas: dict[str, Any]) -> Any:
    if operation in _BODIES:
        return _BODIES[operation]
    schema = schemas.get(body.get("$ref", "").rpartition("/")[2], body)
    fields = {name: schema["properties"][name] for name in schema.get("required", ())}
    return {name: field["examples"][0] for name, field in fields.items() if "examples" in field}


def _structs(base: type[Struct]) -> Iterator[type[Struct]]:
    for struct in base.__subclasses__():
        if struct.__module__.startswith("caseboard."):
            yield struct
            yield from _structs(struct)


@cache
def _field_notes(module: str) -> dict[str, dict[str, str]]:
    """For each class, the strings under its fields, which Python does not keep."""
    if not module.startswith("caseboard."):
        return {}
    return {
        node.name: {
            ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(note.value))
            for field, note in pairwise(node.body)
            if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
        }
        for node in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(node, ast.ClassDef)
    }
