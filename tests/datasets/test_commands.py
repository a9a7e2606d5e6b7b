import json

import pytest

from caseboard.cli.main import run
from caseboard.client import Client
from tests.support.uploads import CLAIM_LINE, as_csv, as_zip, picture

TASK = ("--task", "claim_settlement")


@pytest.fixture
def datasets(tenant, monkeypatch, tmp_path, capsys):
    """Runs `caseboard datasets`, and gives its exit code, output and errors."""
    monkeypatch.setenv("CASEBOARD_URL", tenant.url)
    monkeypatch.setenv("CASEBOARD_API_KEY", tenant.key)
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (run(["datasets", *arguments]), *capsys.readouterr())


def test_from_template_to_deletion(datasets):
    assert datasets("template", "My claims.xlsx", *TASK)[0] == 0
    assert "File exists" in datasets("template", "My claims.xlsx")[2]
    assert json.loads(datasets("upload", "My claims.xlsx", *TASK, "--json")[1])["suite"] == "My-claims@1"
    assert "My-claims@1" in datasets("list")[1]
    assert "3, of which 3" in datasets("show", "My-claims")[1]
    assert "Add --yes" in datasets("delete", "My-claims")[2]
    assert datasets("delete", "My-claims", "--yes")[0] == 0
    assert json.loads(datasets("list", "--json")[1]) == []


def test_disagreements_are_printed(datasets, tmp_path):
    (tmp_path / "a.csv").write_bytes(as_csv(CLAIM_LINE | {"settlement": 5, "approved": "no"}))
    rows = [line.split() for line in datasets("upload", "a.csv", *TASK)[1].splitlines()]
    assert rows[-2:] == [
        ["2", "C1", "settlement", "5.00", "11,000.00"],
        ["2", "C1", "approved_ids", "none", "L0"],
    ]


def test_every_problem_of_a_file_is_printed(datasets, tmp_path):
    (tmp_path / "a.csv").write_bytes(as_csv(CLAIM_LINE | {"estimate": "?"}, CLAIM_LINE | {"condition": "ok"}))
    code, _, errors = datasets("upload", "a.csv", *TASK)
    assert code == 1
    assert "row 2, estimate" in errors and "row 3, condition" in errors
    assert "No such file" in datasets("upload", "b.csv", *TASK)[2]
    assert "Zip it" in datasets("upload", str(tmp_path), *TASK)[2]


def test_the_client_fetches_templates_and_photos(tenant):
    claims = as_zip({"a.csv": as_csv(CLAIM_LINE | {"photos": "a.png"}), "a.png": picture("PNG")})
    with Client(tenant.url, tenant.key) as client:
        template = client.datasets.template("task_3_hard", format="jsonl")
        assert client.datasets.upload(template, name="loans", task="task_3_hard").cases == 3
        suite = client.datasets.upload(claims, name="claims", task="claim_settlement").suite
        client.evaluations.wait(client.evaluations.create(models=["baseline/rules"], suite=suite).id)
        [row] = client.episodes.list(suite=suite)
        [path] = client.episodes.get(row.id).observation["photos"]
        assert client.datasets.photo(path).startswith(b"\x89PNG")
