"""Ways of replying that a score does not show, and that would break a model's use in production."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, TypeAlias

from msgspec import Struct

Habit: TypeAlias = Literal[
    "loose_json", "tool_call_as_text", "two_answers", "answer_in_reasoning", "no_confidence"
]


class HabitWording(Struct, frozen=True):
    description: str
    advice: str


HABITS: Mapping[Habit, HabitWording] = MappingProxyType(
    {
        "loose_json": HabitWording(
            "answered in loose JSON",
            "It was read and graded, but a strict parser would fail. Turn on structured output.",
        ),
        "tool_call_as_text": HabitWording(
            "wrote a tool call as text",
            "The server did not recognise the call. Give it the model's tool parser: in vLLM "
            "--enable-auto-tool-choice and --tool-call-parser, in llama.cpp --jinja.",
        ),
        "two_answers": HabitWording(
            "gave two different answers",
            "The last was graded. Turn on structured output; or, if the first is the model's thinking, "
            "give the server a reasoning parser.",
        ),
        "answer_in_reasoning": HabitWording(
            "answered only in the reasoning field",
            "Reasoning is never graded, so these scored 0. Check that the server's reasoning parser fits the "
            "model: in vLLM --reasoning-parser, in llama.cpp --reasoning-format.",
        ),
        "no_confidence": HabitWording(
            "gave no confidence that can be read",
            "The answers were graded, and count as unsure. A confidence is a number such as 0.9 or 90%. If "
            "the model's `answers` name its path, check that.",
        ),
    }
)
