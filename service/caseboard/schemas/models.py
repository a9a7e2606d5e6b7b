from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from caseboard.schemas.endpoints import Cloud, Documents, HttpAgent, OpenAiApi, Price
from caseboard.tasks.answer_maps import Answers
from caseboard.tasks.own_prompts import OwnPrompt

MAX_OUTPUT_TOKENS = 10_000_000

Source = Literal["baseline", "endpoint", "self_reported"]
ModelName = Annotated[str, Meta(min_length=1, max_length=200, examples=["my-model"])]
ApiKey = Annotated[str, Meta(max_length=4096)]
Headers = Annotated[
    dict[str, Annotated[str, Meta(max_length=8192)]], Meta(max_length=20, examples=[{"X-Team": "risk"}])
]
Concurrency = Annotated[int, Meta(ge=1, le=10_000)]
PerMinute = Annotated[int, Meta(ge=1, le=2_000_000_000)]
Timeout = Annotated[float, Meta(gt=0, le=7200)]


class NewModel(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Posting a name again makes a new revision only if something that affects answers differs."""

    name: ModelName
    provider: Literal["openai", "anthropic", "http", "external"] | None = None
    api: OpenAiApi | None = None
    """For the provider `openai`. Default: the API that this name already uses for the model, else the
    preset's: `responses` for OpenAI and Azure, and `chat_completions` for the rest."""
    preset: Annotated[str, Meta(max_length=50, examples=["openai"])] | None = None
    model: Annotated[str, Meta(min_length=1, max_length=300, examples=["gpt-6-luna"])] | None = None
    base_url: Annotated[str, Meta(max_length=2000, examples=["https://api.openai.com/v1"])] | None = None
    params: Annotated[dict[str, Any], Meta(examples=[{"temperature": 0, "max_tokens": 2000}])] = {}
    system_prompt: Annotated[str, Meta(max_length=100_000)] | None = None
    structured_output: bool = False
    images: bool = False
    """Send a case's attachments, in the form that is usual for the server."""
    documents: Documents | None = None
    """Send a case's attachments, with each PDF as a `pdf`, as `images` of its pages, or as its `text`."""
    answer_only: bool = False
    """Leave out of each prompt the request to write reasoning in the reply, which some providers refuse."""
    http: HttpAgent | None = None
    """For the provider `http`, whose `base_url` is the whole URL."""
    prompt: OwnPrompt | None = None
    answers: Answers | None = None
    """Where its replies hold the task's answers. It makes no new revision. Default: as they are."""
    api_key: ApiKey | None = None
    headers: Headers | None = None
    """Sent with each call, and stored as secrets. They replace all that the model had."""
    identity: Cloud | None = None
    """Call with the service's own token for this cloud, in place of a key. The operator must grant it."""
    max_concurrency: Concurrency | None = None
    requests_per_minute: PerMinute | None = None
    tokens_per_minute: PerMinute | None = None
    timeout_seconds: Timeout | None = None
    stream: bool | None = None
    """Ask for replies as streams, so that long ones outlive a gateway's time-out. Default: for https."""
    price: Price | None = None
    like: Annotated[str, Meta(min_length=1, max_length=220)] | None = None
    """A model whose stored key, headers and limits this one starts with, if it has the same address."""


class ModelChange(Struct, kw_only=True, forbid_unknown_fields=True):
    """What changes in place. Null removes a key, the headers, an identity, a limit or a price."""

    api_key: ApiKey | UnsetType | None = UNSET
    headers: Headers | UnsetType | None = UNSET
    identity: Cloud | UnsetType | None = UNSET
    max_concurrency: Concurrency | UnsetType = UNSET
    requests_per_minute: PerMinute | UnsetType | None = UNSET
    tokens_per_minute: PerMinute | UnsetType | None = UNSET
    timeout_seconds: Timeout | UnsetType = UNSET
    stream: bool | UnsetType = UNSET
    price: Price | UnsetType | None = UNSET
    """It also corrects the cost of the revision's stored calls."""
    base_url: Annotated[str, Meta(max_length=2000)] | UnsetType = UNSET
    """Where the same model really is. A stored key and headers must be given again with it."""
    max_tokens: Annotated[int, Meta(ge=1, le=MAX_OUTPUT_TOKENS)] | UnsetType = UNSET
    """An output limit, if it would have changed none of the revision's stored replies."""
    answers: Answers | UnsetType | None = UNSET
    """The revision's stored replies are read again by them, and no model is called."""


class Amendment(Struct, kw_only=True):
    """A setting that was corrected in place after the revision had answered."""

    setting: str
    """`base_url` or `max_tokens`."""
    before: str | int | None
    at: datetime


class Model(Struct, kw_only=True):
    name: str
    revision: int
    source: Source
    provider: str
    api: OpenAiApi | None = None
    preset: str | None
    model: str | None
    base_url: str | None
    params: dict[str, Any]
    system_prompt: str | None
    structured_output: bool
    images: bool
    documents: Documents | None = None
    """Null if it is sent no attachments."""
    answer_only: bool = False
    http: HttpAgent | None = None
    prompt: OwnPrompt | None = None
    answers: Answers = {}
    next_answers: Answers | None = None
    """Mended `answers`, while the stored replies are being read by them. No score changes until all are."""
    answers_refusal: str | None = None
    """Why the latest mending was not put in force."""
    has_api_key: bool
    header_names: list[str] = []
    identity: Cloud | None = None
    max_concurrency: int
    requests_per_minute: int | None
    tokens_per_minute: int | None
    timeout_seconds: float
    stream: bool = False
    price: Price | None
    archived: bool
    created_at: datetime
    amendments: list[Amendment] = []


class NewModelCheck(Struct, forbid_unknown_fields=True, omit_defaults=True):
    model: ModelName
    task: Annotated[str, Meta(max_length=200)] | None = None
    """Whose case an HTTP agent or an own prompt is tried on. Default: the first task that fits."""


class ModelCheck(Struct, kw_only=True):
    """How a real call went, and a second that offers a tool."""

    model: str
    revision: int
    ok: bool
    code: str | None = None
    """What is wrong, as a stable code."""
    message: str
    reply: str | None = None
    latency_ms: int | None = None
    cost_usd: float | None = None
    calls_tools: bool | None = None
    """Whether it made a tool call that the server recognised. Null if that could not be tried."""
    task: str | None = None
    """Set where it was tried on a case, like the rest. For an HTTP agent, `reply` is at its `answer_path`."""
    sent: Any = None
    received: str | None = None
    read: dict[str, Any] | None = None
    """The task's answers, as they were read from the reply."""
    unshown_fields: list[str] = []
    """The case's fields that no placeholder shows."""
