from typing import Annotated
from uuid import UUID

from cyclopts import App, Parameter

from caseboard.cli import formats
from caseboard.cli.options import Flag, Home, Json, Limit, connect
from caseboard.cli.references import LATEST, find_evaluation, is_uuid, short_id
from caseboard.cli.terminal import err, out, print_hint, print_json, print_table
from caseboard.cli.transcript import print_episode, verdict
from caseboard.client import EpisodeRow, Invalid
from caseboard.episodes.schemas import EpisodeStatus
from caseboard.tasks.turns import Outcome

app = App(name="episodes", help="Read what a model was asked, and what it answered.")
Name = Annotated[str | None, Parameter(metavar="NAME")]


@app.default
@app.command(name="list")
def list_episodes(
    *,
    evaluation: Annotated[str | None, Parameter(metavar="ID")] = None,
    model: Annotated[str | None, Parameter(alias="-m", metavar="NAME")] = None,
    suite: Name = None,
    task: Annotated[str | None, Parameter(metavar="ID")] = None,
    status: EpisodeStatus | None = None,
    outcome: Outcome | None = None,
    solved: Annotated[bool | None, Parameter(negative="--no-solved")] = None,
    tag: Name = None,
    diagnosis: Name = None,
    limit: Limit = 20,
    home: Home = None,
    json: Json = False,
) -> None:
    """List episodes.

    Parameters
    ----------
    evaluation
        Default: the latest, unless --model or --suite is given.
    model
        Only this model's.
    suite
        Only on this suite's cases.
    task
        Only of this task.
    solved
        Only those that were fully right, or only those that were not.
    tag
        Only cases with this rule in play.
    diagnosis
        Only answers with this kind of mistake.
    """
    with connect(home) as client:
        reference = evaluation or (None if model or suite else LATEST)
        chosen = find_evaluation(client, reference) if reference else None
        found = list(
            client.episodes.list(
                evaluation=chosen.id if chosen else None,
                model=model,
                suite=suite,
                task=task,
                status=status,
                outcome=outcome,
                solved=solved,
                tag=tag,
                diagnosis=diagnosis,
                limit=limit + 1,
            )
        )
    if json:
        print_json(found[:limit])
    elif found:
        _print_by_model(found[:limit])
        print_hint("Read one", home, "episodes", "show", found[0].id)
    else:
        err.print(f"No episodes{f' of evaluation {short_id(chosen)}' if chosen else ''} match.")
    if len(found) > limit:
        err.print(f"These are the first {limit:,}. Raise --limit, or filter, for others.", style="dim")


@app.command
def show(id: str, /, *, prompt: Flag = False, home: Home = None, json: Json = False) -> None:
    """Show the case, the reply, the right answer and each part of the score.

    Parameters
    ----------
    id
        An episode's id.
    prompt
        Show the exact messages that were sent, in place of the case.
    """
    if not is_uuid(id):
        raise Invalid(f"{id!r} is not an episode's id. List them with: caseboard episodes")
    with connect(home) as client:
        episode = client.episodes.get(UUID(id))
    print_json(episode) if json else print_episode(episode, prompt=prompt)


def _print_by_model(rows: list[EpisodeRow]) -> None:
    # A column of models beside whole ids would not fit in 80 characters.
    by_model: dict[str, list[EpisodeRow]] = {}
    for row in rows:
        name = formats.model_name(row.model, row.revision) if row.model and row.revision else "Practice"
        by_model.setdefault(name, []).append(row)
    for name, own in by_model.items():
        print_table(
            [f"={name}", "Case", ">Score", "=Result"],
            [[str(row.id), row.case_id, formats.score(row.score), verdict(row)] for row in own],
        )
        out.print()
