from json import dumps
from typing import Annotated, Literal

from cyclopts import App, Parameter
from msgspec import UNSET, to_builtins
from msgspec.json import encode

from caseboard import formats
from caseboard.cli import shared_options
from caseboard.cli.amounts import Rates, read_limit, read_price
from caseboard.cli.endpoints import (
    IDENTITY_HELP,
    NO_OPTIONS,
    Header,
    HeaderEnv,
    ModelOptions,
    PromptPath,
    defined_again,
    key_in,
    read_headers,
    register,
    require_keys,
    resolve_models,
    short_form,
    with_options,
    with_prompt_file,
)
from caseboard.cli.exits import Exit
from caseboard.cli.options import Flag, connect
from caseboard.cli.references import short_id
from caseboard.cli.terminal import (
    err,
    out,
    print_fields,
    print_hint,
    print_option_for,
    print_table,
    print_view,
    printed_json,
    styled,
)
from caseboard.cli.variants import (
    NO_AGENT,
    NO_VARIANTS,
    AgentOptions,
    VariantOptions,
    read_agent,
    read_variants,
)
from caseboard.client import Client, Invalid, Model
from caseboard.client.uploads import read_upload
from caseboard.models.prompt_files import PromptFile, read_prompt_file, write_prompt_file
from caseboard.schemas.endpoints import Cloud
from caseboard.schemas.evaluations import OPEN
from caseboard.schemas.models import NewModel
from caseboard.views.findings import probes_view
from caseboard.views.model_settings import amendment_note, mending_note

app = App(name="models", help="List, add, change and check models.")
Name = Annotated[str, Parameter(help="The model's name on leaderboards.")]
PerMinute = Annotated[str | None, Parameter(metavar="N", help="A number, or `none`.")]


@app.default
@app.command(name="list")
def list_models() -> None:
    """List the current revision of each model."""
    with connect() as client:
        _print_list(list(client.models.list()))


def _print_list(models: list[Model]) -> None:
    if printed_json(models):
        return
    print_table(
        ["Model", ">Revision", "=Provider", "Address"],
        [[m.name, str(m.revision), m.preset or m.provider, m.base_url or ""] for m in models],
    )


@app.command
def show(name: Name, /) -> None:
    """Show a model's settings, and what its probes found. NAME@2 picks a revision."""
    with connect() as client:
        if not printed_json(model := client.models.get(name)):
            _print(model)
            if probes := client.models.probes(name):
                out.print()
                print_view("", probes_view(probes))


@app.command
def add(
    name: Name,
    /,
    *,
    model: Annotated[str | None, Parameter(metavar="NAME")] = None,
    provider: Literal["openai", "anthropic", "http", "external"] | None = None,
    preset: Annotated[str | None, Parameter(metavar="NAME")] = None,
    system_prompt: Annotated[str | None, Parameter(metavar="TEXT")] = None,
    structured_output: Flag = False,
    images: Flag = False,
    options: ModelOptions = NO_OPTIONS,
    agent: AgentOptions = NO_AGENT,
    variants: VariantOptions = NO_VARIANTS,
) -> None:
    """Register a model. A name that exists gets a new revision if its answers could differ.

    Parameters
    ----------
    model
        The provider's name for it, or a short form such as openai/MODEL. Default: NAME.
    provider
        The API that it speaks. For an agent of your own: http if Caseboard calls it, else external.
    preset
        A known server, such as groq or vllm. Default: told from --base-url.
    system_prompt
        Text to put in front of each task's own policy. For a policy of your own, see `caseboard rulebooks`.
    structured_output
        Have the provider hold replies to the task's JSON Schema.
    images
        Send a case's photos and documents, in the form that is usual for the server.
    """
    http = read_agent(agent, provider, has_answers=options.prompt is not None)
    if not (preset or provider or http or options.base_url):
        if not (short := short_form(model or name)):
            raise Invalid(
                "Say where the model is: --base-url URL, --model PROVIDER/MODEL or --provider external."
            )
        preset, model = short
    new = NewModel(
        name=name,
        provider=provider,
        preset=preset,
        model=model,
        base_url=options.base_url,
        system_prompt=system_prompt,
        structured_output=structured_output,
        images=images,
        http=http,
    )
    wanted = read_variants(with_options(new, options), variants)
    with connect() as client:
        added = [register(client, each) for each in wanted]
    _print(added[0]) if len(added) == 1 else _print_list(added)
    if any(each.system_prompt for each in added):
        warning = (
            "The system prompt goes in front of each task's own policy, which stays and is what is graded. "
            "If it holds a policy, the model gets two."
        )
        err.print(styled(warning, "yellow"), soft_wrap=True)
        print_hint("To test your own policy, write a rulebook", "rulebooks", "template")
    if added[0].base_url and not shared_options.wants_json.get():
        print_hint("Try it", "models", "check", added[0].name)
    if len(added) > 1 and not shared_options.wants_json.get():
        print_hint("Compare them", "eval", *(word for each in added for word in ("-m", each.name)))


@app.command
def update(
    name: Name,
    /,
    *,
    base_url: Annotated[str | None, Parameter(metavar="URL")] = None,
    max_tokens: int | None = None,
    api_key_env: Annotated[str | None, Parameter(metavar="NAME")] = None,
    header: Header = None,
    header_env: HeaderEnv = None,
    no_headers: Flag = False,
    identity: Annotated[Literal[Cloud, "none"] | None, Parameter(help=IDENTITY_HELP)] = None,
    max_concurrency: int | None = None,
    requests_per_minute: PerMinute = None,
    tokens_per_minute: PerMinute = None,
    timeout: Annotated[float | None, Parameter(metavar="SECONDS")] = None,
    stream: Annotated[bool | None, Parameter(negative="--no-stream")] = None,
    price: Rates = None,
    prompt: PromptPath = None,
) -> None:
    """Change a model's address, key, headers, limits, price or answers. Only a prompt makes a revision.

    Parameters
    ----------
    base_url
        Where the same model really is. Give its key and headers again with it.
    max_tokens
        An output limit, if it would have changed none of the stored replies.
    api_key_env
        The environment variable that holds the new key.
    no_headers
        Remove the extra headers. Any that you give replace them all.
    max_concurrency
        The most calls in flight.
    timeout
        The longest that a call may take.
    stream
        Ask for replies as streams, which outlive a gateway's time-out.
    price
        Dollars for a million tokens: input, output, cache reads, cache writes. It corrects stored costs too.
    """
    file = read_prompt_file(read_upload(prompt)) if prompt else None
    with connect() as client:
        if file and file.prompt:
            _ask_anew(client, name, file)
        model = client.models.update(
            name,
            base_url=base_url or UNSET,
            max_tokens=UNSET if max_tokens is None else max_tokens,
            api_key=key_in(api_key_env) if api_key_env else UNSET,
            headers=read_headers(header, header_env) or (None if no_headers else UNSET),
            identity=None if identity == "none" else identity or UNSET,
            max_concurrency=UNSET if max_concurrency is None else max_concurrency,
            requests_per_minute=read_limit("--requests-per-minute", requests_per_minute),
            tokens_per_minute=read_limit("--tokens-per-minute", tokens_per_minute),
            timeout_seconds=UNSET if timeout is None else timeout,
            stream=UNSET if stream is None else stream,
            price=read_price(price) or UNSET,
            answers=file.answers if file else UNSET,
        )
    _print(model)


def _ask_anew(client: Client, name: str, file: PromptFile) -> None:
    """Other messages are another question, so they make a revision."""
    assert file.prompt is not None
    known = client.models.get(name)
    if encode(known.prompt) == encode(file.prompt):
        return
    if name != known.name:
        raise Invalid(f"A revision keeps its prompt. To make a new one, name the model as {known.name}.")
    model = register(client, with_prompt_file(defined_again(known, file), file))
    if model.revision != known.revision:
        note = f"The prompt differs, so this is revision {model.revision}, whose results are kept apart."
        err.print(styled(note, "yellow"), soft_wrap=True)


@app.command
def check(
    name: Name,
    /,
    *,
    task: Annotated[
        str | None, Parameter(metavar="ID", help="Whose case an agent or a prompt is tried on.")
    ] = None,
    options: ModelOptions = NO_OPTIONS,
) -> Exit:
    """Call the model, with and without a tool, and say what is wrong. Takes any name that `eval -m` does."""
    with connect() as client:
        [model] = resolve_models(client, [name], options)
        require_keys([model])
        with err.status("Calling the model"):
            result = client.models.check(f"{model.name}@{model.revision}", task=task)
    if not printed_json(result):
        print_fields(
            {
                "Model": formats.model_name(model.name, model.revision),
                "Address": model.base_url,
                "Result": styled("works", "green") if result.ok else styled(f"failed ({result.code})", "red"),
                "Finding": result.message,
                "Sent": None if result.sent is None else dumps(result.sent, ensure_ascii=False),
                "Received": result.received,
                "Reply": result.reply if result.reply != result.received else None,
                "Read": None if result.read is None else dumps(result.read, ensure_ascii=False),
                "Time": None if result.latency_ms is None else formats.milliseconds(result.latency_ms),
                "Cost": formats.dollars(result.cost_usd) if result.cost_usd else None,
            }
        )
        print_option_for(result.code)
    return Exit.OK if result.ok else Exit.FAILED


@app.command
def archive(name: Name, /) -> None:
    """Hide a model, or NAME@2 alone, from lists and leaderboards. Its results stay."""
    with connect() as client:
        client.models.archive(name)
        if not printed_json(client.models.get(name)):
            out.print(f"Archived {name}. Its results stay.")
        for evaluation in (each for status in OPEN for each in client.evaluations.list(status=status)):
            runs = [run for run in evaluation.models if run.source == "endpoint" and run.counts.pending]
            if any(name in (run.model, f"{run.model}@{run.revision}") for run in runs):
                purpose = "An evaluation of it can go on spending. To end that"
                print_hint(purpose, "evaluations", "cancel", short_id(evaluation))


def _print(model: Model) -> None:
    if printed_json(model):
        return
    fields = {
        "Model": model.name + (" (archived)" if model.archived else ""),
        "Revision": str(model.revision),
        "Provider": model.preset or model.provider,
        "Parameters": ", ".join(f"{name}={dumps(value)}" for name, value in model.params.items()),
        "System prompt": model.system_prompt,
        "Structured output": "yes" if model.structured_output else None,
        "Documents": model.documents,
        "Answer only": "yes" if model.answer_only else None,
        "Own prompt": write_prompt_file(PromptFile(model.prompt)).rstrip(),
        "Read by": write_prompt_file(PromptFile(answers=model.answers)).rstrip(),
        "Mending": mending_note(model),
        "Corrected": " ".join(map(amendment_note, model.amendments)),
    }
    if model.base_url:
        limits = {
            ("call", "at once"): model.max_concurrency,
            ("request", "a minute"): model.requests_per_minute,
            ("token", "a minute"): model.tokens_per_minute,
        }
        fields |= {
            "Calls": f"{model.model} at {model.base_url}",
            "API": model.api,
            "Streams": "yes" if model.stream else "no",
            "Key": "stored" if model.has_api_key else "none",
            "Identity": model.identity,
            "Headers": ", ".join(model.header_names),
            "Limits": ", ".join(
                f"{formats.count(number, noun)} {per}" for (noun, per), number in limits.items() if number
            ),
            "Time-out": f"{model.timeout_seconds:g} s",
        }
        if model.http:
            fields |= {"Calls": model.base_url, "Streams": None}
            fields |= {
                name.replace("_", " ").capitalize(): value if isinstance(value, str) else dumps(value)
                for name, value in to_builtins(model.http).items()
            }
        if price := model.price:
            fields["Price"] = price.describe()
    print_fields(fields)
