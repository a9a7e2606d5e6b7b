import sys
from pathlib import Path
from typing import Annotated, get_args

from cyclopts import App, Parameter

from caseboard import formats
from caseboard.cli import erasure, key_changes
from caseboard.cli.amounts import read_percent
from caseboard.cli.dataset_views import print_dataset, print_preview
from caseboard.cli.options import Yes, confirm, connect
from caseboard.cli.terminal import (
    err,
    out,
    print_hint,
    print_table,
    printed_json,
    styled,
)
from caseboard.client import Client, DatasetPreview, Invalid
from caseboard.errors import CaseboardError
from caseboard.schemas.datasets import KEY_PHRASES, AnswerKey, Format

app = App(name="datasets", help="Upload, map, correct, upgrade, show, erase and delete your own cases.")
for command in (key_changes.correct, key_changes.upgrade, key_changes.trail, key_changes.unseal):
    app.command(command)
app.command(erasure.erase)
app.command(erasure.expire)
Task = Annotated[str, Parameter(help="A rulebook, or a task of the standard suite. See: caseboard tasks")]


@app.default
@app.command(name="list")
def list_datasets() -> None:
    """List every version of every data set."""
    with connect() as client:
        found = list(client.datasets.list())
    if printed_json(found):
        return
    print_table(
        ["=Data set", "Task", "Key", ">Cases", ">Photos", "Uploaded"],
        [
            [
                d.suite,
                d.task_id,
                KEY_PHRASES[d.key],
                f"{d.cases:,}",
                f"{d.photos:,}",
                formats.moment(d.created_at),
            ]
            for d in found
        ],
        empty="No data sets yet. Start with: caseboard datasets template claims.csv --task claim_settlement",
    )


@app.command
def upload(
    file: Path,
    /,
    *more: Path,
    task: Task,
    name: str | None = None,
    mapping: Annotated[Path | None, Parameter(name="--map")] = None,
    key: AnswerKey | None = None,
    skip_bad_rows: bool = False,
    holdout: Annotated[str | None, Parameter(metavar="SHARE")] = None,
    dry_run: bool = False,
) -> None:
    """Make a private suite from a file of cases.

    Parameters
    ----------
    file
        CSV, xlsx, JSON or JSON Lines, or a zip of these with their photos and PDFs.
    more
        Further tables, or the photos and PDFs. A table that the mapping names is found beside FILE.
    name
        A name that exists gets a new version. Default: the file's name.
    mapping
        A YAML file that says which column is which. Default: that of the name's newest version.
    key
        What is right. Default: as in the name's newest version. Else a rulebook's rules, or for a built-in
        task the record where there is one.
    skip_bad_rows
        Leave out each case that has a bad row, and count it, instead of refusing the file.
    holdout
        Seal this share of the cases, such as 30%, as the suite NAME~holdout. Later versions keep it.
    dry_run
        Show the first cases and the disagreements, and store nothing.
    """
    name = name or "-".join(file.stem.split())
    share = read_percent("--holdout", holdout, largest_bare=0.9) if holdout else None
    with connect() as client:
        send = client.datasets.preview if dry_run else client.datasets.upload
        try:
            with err.status("Uploading"):
                sent = send(
                    [file, *more],
                    name=name,
                    task=task,
                    mapping=mapping,
                    key=key,
                    skip_bad_rows=skip_bad_rows,
                    holdout=share,
                )
        except Invalid as error:
            if error.field == "mapping" and mapping is None:
                error.message += offer_draft(client, [file, *more], task)
            elif error.code == "invalid_file" and error.errors and error.field is None:
                error.message += _ways_to_mend(error, skip_bad_rows=skip_bad_rows)
            raise
    if printed_json(sent):
        return
    if isinstance(sent, DatasetPreview):
        print_preview(sent)
    else:
        print_dataset(sent)
        print_hint("Evaluate on it", "eval", "--suite", sent.suite)


@app.command(name="map")
def draft_mapping(file: Path, /, *more: Path, task: Task) -> None:
    """Print a draft mapping for a file, with the likely matches and the values of its coded columns."""
    with connect() as client, err.status("Reading"):
        draft = client.datasets.draft_mapping([file, *more], task=task)
    if not printed_json(draft):
        print(styled(draft.mapping).plain, end="")


@app.command
def show(
    name: str,
    /,
    *,
    mapping: Annotated[bool, Parameter(name="--map", help="Print its mapping alone.")] = False,
) -> None:
    """Show NAME or NAME@VERSION: its skipped cases, and where its records disagree with the rules."""
    with connect() as client:
        dataset = client.datasets.get(name)
    if printed_json(dataset):
        return
    if not mapping:
        print_dataset(dataset)
    elif dataset.mapping is None:
        raise Invalid(f"{dataset.suite} was uploaded without a mapping.")
    else:
        print(styled(dataset.mapping).plain, end="")


@app.command
def delete(name: str, /, *, yes: Yes = False) -> None:
    """Delete NAME@VERSION, or every version of NAME, with its photos and its evaluations."""
    with connect() as client:
        client.datasets.get(name)
        what = name if "@" in name else f"every version of {name}"
        confirm("delete", f"{what} and its evaluations", yes)
        client.datasets.delete(name)
    out.print(f"Deleted {what}.")


@app.command
def template(file: Path | None = None, /, *, task: Task = "claim_settlement") -> None:
    """Write an example file to fill in.

    Parameters
    ----------
    file
        A new .csv, .xlsx, .jsonl or .json file. Default: print CSV.
    """
    if file is None:
        sys.stdout.write(_template(task, "csv").decode())
        return
    by_suffix: dict[str, Format] = {f".{format}": format for format in get_args(Format)}
    if file.suffix.lower() not in by_suffix:
        raise Invalid(f"End the file's name with one of {', '.join(by_suffix)}.")
    content = _template(task, by_suffix[file.suffix.lower()])
    try:
        with file.open("xb") as stream:
            stream.write(content)
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}. Choose another name.") from None
    print_hint("Put your cases in it, then", "datasets", "upload", file, "--task", task)


def _template(task_id: str, format: Format) -> bytes:
    """Only a rulebook's needs the server."""
    from caseboard.datasets.templates import write_template  # Only this command needs the tasks.
    from caseboard.tasks.registry import all_tasks

    if installed := next((task for task in all_tasks() if task.id == task_id), None):
        return write_template(installed, format)
    with connect() as client:
        return client.datasets.template(task_id, format=format)


def offer_draft(client: Client, files: list[Path], task: str, *, for_log: bool = False) -> str:
    """Writes a draft into the current folder, never over a file, and says what became of it."""
    path = Path(f"{files[0].stem}.draft.yaml")
    try:
        with err.status("Drafting a mapping"):
            draft = client.datasets.draft_mapping(files, task=task, for_log=for_log).mapping
        with path.open("x", encoding="utf-8") as stream:
            stream.write(draft)
    except CaseboardError:
        return ""
    except FileExistsError:
        anew = "Delete it to get a new one." if for_log else "`caseboard datasets map` prints a new one."
        return f"\nThere is a draft already: add --map {path}. {anew}"
    except OSError:
        return f"\nThis draft could not be saved here. Save it, check it, and pass it with --map:\n\n{draft}"
    return f"\nA draft mapping is in {path}. Check its guesses and fill in its blanks, then add --map {path}"


def _ways_to_mend(error: Invalid, *, skip_bad_rows: bool) -> str:
    skipping = "" if skip_bad_rows else " --skip-bad-rows leaves such cases out."
    is_of_cells = any(problem["column"] for problem in error.errors)
    return (
        f"\nA mapping can translate codes: `caseboard datasets map` drafts one.{skipping}"
        if is_of_cells
        else ""
    )
