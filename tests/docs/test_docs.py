"""What the user docs show must keep working, so these tests take their cases from the docs."""

import asyncio
import operator
import re
import shlex
from pathlib import Path

import pytest

from caseboard.cli.main import command_tree, run
from caseboard.client import Client
from caseboard.tasks import Entry
from tests.support.fake_provider import Raw

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
# Each needs a third party's package, which the interop tests install.
THIRD_PARTIES = ("openenv", "verifiers", "mcp", "standardwebhooks")
AN_ID = "01a2ac58-bb16-7eb5-b2e3-5e3cad41d2c0"


def blocks(language, *pages):
    return [
        text
        for page in pages or PAGES
        for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
        if kind == language
    ]


@pytest.fixture
def connected(tenant, monkeypatch):
    monkeypatch.setenv("CASEBOARD_URL", tenant.url)
    monkeypatch.setenv("CASEBOARD_API_KEY", tenant.key)


def test_every_command_takes_the_options_that_the_docs_give_it():
    app, lines = command_tree("plaintext"), "\n".join(blocks("sh")).replace("\\\n", " ").splitlines()
    shown = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("caseboard ")]
    assert len(shown) > 80
    for words in shown:
        end = next((at for at, word in enumerate(words) if word in ("|", ">", "&&", "&")), None)
        words = [AN_ID if word == "ID" else word for word in words[:end]]
        _, shared, _ = app.meta.parse_args(words, exit_on_error=False)
        app.parse_args(shared.args, exit_on_error=False)


async def test_every_route_that_the_docs_name_is_served(shared):
    paths = (await shared.client().read("/openapi.json"))["paths"]
    served = {(verb.upper(), re.sub(r"{\w+}", "{}", path)) for path in paths for verb in paths[path]}
    named = re.findall(
        r"\b(GET|POST|PUT|PATCH|DELETE) (/v1/[\w/{}-]*[\w}])(?![\w/{}.-])", " ".join(PAGES.values())
    )
    assert len(named) > 50
    assert {(verb, re.sub(r"{\w+}|[A-Z]{2,}", "{}", path)) for verb, path in named} - served == set()


def test_every_call_that_the_docs_name_is_on_the_client():
    """A table names its calls in a column that is headed by the client, or by one of its parts."""
    text = "\n".join(PAGES.values())
    named = set(re.findall(r"\bclient\.((?:\w+\.)?\w+)\(", text)) - {"call_tool"}
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        for title, *cells in zip(
            *(row.split(" | ") for row in table.splitlines() if "---" not in row), strict=False
        ):
            if owner := re.fullmatch(r"Client|`client\.(\w+)`", title.strip("| ")):
                prefix = f"{owner[1]}." if owner[1] else ""
                named |= {prefix + call for call in re.findall(r"`(?!client\.)([\w.]+)\(", " ".join(cells))}
    assert len(named) > 30
    with Client("http://127.0.0.1:9", "unused") as client:
        assert all(callable(operator.attrgetter(name)(client)) for name in named)


def test_every_link_between_pages_leads_somewhere():
    def anchors(text):
        titles = re.findall(r"^#+ (.+)", text, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(
    ("page", "printed"),
    [("reference.md", "completed\nbaseline/rules 1.0"), ("agents.md", "\n0.")],
)
async def test_the_python_examples_run(connected, provider, capsys, page, printed):
    provider.respond = lambda request: Raw({"result": {"decisions": [{"decision": "escalate"}]}})
    examples = [text for text in blocks("python", page) if not any(name in text for name in THIRD_PARTIES)]
    for text in examples:
        text = text.replace("http://127.0.0.1:8600/decide", f"{provider.url}/chat/completions")
        await asyncio.to_thread(exec, text, {})
    assert printed in capsys.readouterr().out


def test_the_example_of_a_task_with_columns_makes_its_case():
    [text] = blocks("python", "own-task.md")
    exec(text, names := {})
    entry = Entry({"price": 20, "days_held": 3}, recorded={"refund": 5})
    assert names["Refunds"].make_case(None, entry) == {"price": 20, "days_held": 3, "due": 5}


async def test_the_comparison_and_the_report_are_as_the_docs_show_them(connected, tenant, capsys):
    await tenant.evaluate("baseline/naive", "baseline/cautious", suite="standard")
    assert await asyncio.to_thread(run, ["compare", "baseline/naive", "baseline/cautious"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    shown, _ = blocks("", "analysis.md")
    assert " ".join(shown.split()) in printed

    [text] = blocks("python", "analysis.md")
    with Client() as client:
        await asyncio.to_thread(exec, text, names := {"client": client})
        assert len(await asyncio.to_thread(list, names["episodes"])) == names["diagnosis"].episodes
