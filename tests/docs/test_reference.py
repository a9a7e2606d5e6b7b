"""The reference's lists come from the code. `--snapshot-update` writes them anew."""

import re
from collections import defaultdict

from cyclopts import App

from caseboard.cli.main import COMMANDS, command_tree
from caseboard.client import Client
from caseboard.client.resource import Resource
from tests.docs.test_docs import ROOT

PAGE = ROOT / "docs" / "reference.md"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def in_code(names):
    return ", ".join(f"`{name}`" for name in names)


def commands():
    tree, rows = command_tree("plaintext"), []
    for name, _, summary in (each for group in COMMANDS.values() for each in group):
        app: App = tree[name]
        rows.append((f"`{name}`", summary, in_code(each for each in app if not each.startswith("-"))))
    return table(("Command", "Does", "Subcommands"), rows)


def routes(paths):
    by_tag = defaultdict(list)
    for path, operations in sorted(paths.items()):
        for verb, operation in operations.items() if path.startswith("/v1/") else ():
            by_tag[operation["tags"][0]].append(f"{verb.upper()} {path}")
    return table(("For", "Routes"), [(tag, in_code(own)) for tag, own in sorted(by_tag.items())])


def calls():
    with Client("http://127.0.0.1:9", "unused") as client:
        parts = {f"client.{name}": part for name, part in vars(client).items() if isinstance(part, Resource)}
        named = [
            [f"{name}.{each}()" for each in dir(part) if each[0] != "_" and callable(getattr(part, each))]
            for name, part in sorted({"client": client, **parts}.items())
        ]
    return "\n".join(f"- {in_code(each)}" for each in named)


async def test_the_reference_lists_what_the_code_has(shared, request):
    paths = (await shared.client().read("/openapi.json"))["paths"]
    lists = {"commands": commands(), "routes": routes(paths), "calls": calls()}
    current = re.sub(
        r"<!-- (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n\n{lists.pop(found[1])}\n\n<!-- end -->",
        PAGE.read_text(),
        flags=re.DOTALL,
    )
    if request.config.getoption("--snapshot-update"):
        PAGE.write_text(current)
    assert (PAGE.read_text(), lists) == (current, {})
