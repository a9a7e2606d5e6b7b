"""What goes into one call to a model, and the two things that can come out."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from caseboard.execution.kept_replies import KeptReply
from caseboard.models.tokens import Usage
from caseboard.tasks import Json, Tool
from caseboard.tasks.turns import Turn
from caseboard_workers.providers.enclosures import Enclosures


class Prompt(Struct, frozen=True):
    messages: Sequence[Mapping[str, Json]]
    """In the OpenAI chat shape. An assistant message may also hold its turn's `provider_state`."""
    tools: Sequence[Tool] = ()
    answer_schema: Mapping[str, Json] | None = None
    """Set when the model is to use structured output."""
    repeat: int = 0
    """Which of a case's repeats this is. Each gets a sampling seed of its own."""
    cache_points: Sequence[int] = ()
    """The messages up to which the provider is asked to cache the prompt."""
    template_values: Mapping[str, Json] = {}
    """For an HTTP agent: what its template is filled from."""
    keep_response: bool = False
    """Whether an HTTP agent's outcome is to have its `response`."""
    enclosures: Enclosures | None = None
    """Holds the contents of the attachments in the messages."""
    is_own: bool = False
    """The user wrote the messages and the schema, so neither is reworded to suit a server."""


class Reply(Struct, frozen=True):
    """Something to grade, which includes refusals and cut-off answers."""

    turn: Turn
    usage: Usage | None = None
    reasoning: str | None = None
    served_by: str | None = None
    """The model id that the provider reported."""
    params: Mapping[str, Json] | None = None
    """The parameters really sent, where they differ from the model's own."""
    cost_microusd: int | None = None
    """What an HTTP agent says that the call cost."""
    response: str | None = None
    """The start of the body, without secrets."""
    read_from: KeptReply | None = None
    """Set where an HTTP agent's earlier reply was read, and no call was made."""
    terms: Mapping[str, str] = {}
    """The tier, speed and region in which the provider says that it served the call."""


Remedy: TypeAlias = Literal["throttle", "retry", "unreachable", "fail", "pause"]
"""Wait for the provider; try again; wait for a connection; error the episode; pause the model."""


class Failure(Struct, frozen=True):
    """A call that gave nothing to grade. It never becomes a score."""

    remedy: Remedy
    code: str
    message: str
    """Names the cause and the fix, and never holds the key."""
    retry_after_seconds: float | None = None
    maybe_billed: bool = False
    """The request went out and its fate is unknown, as after a time-out."""
    usage: Usage | None = None
    cost_microusd: int | None = None
    response: str | None = None
    kept: str | None = None
    """An HTTP agent's whole reply, to be read again once its path is mended."""
    terms: Mapping[str, str] = {}
    was_sent: bool = True
    """False if it never reached the provider, as when the connection is refused."""
    own_words: str = ""
    """How the message starts, for as long as it quotes nobody and so can echo no secret."""

    @property
    def may_have_cost(self) -> bool:
        return bool(self.maybe_billed or self.usage or self.cost_microusd)
