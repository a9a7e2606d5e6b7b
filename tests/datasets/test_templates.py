import pytest

from caseboard.datasets.contents import TASK_IDS, read_contents
from caseboard.datasets.templates import MEDIA_TYPES, write_template
from caseboard.errors import Invalid


@pytest.mark.parametrize("task_id", TASK_IDS)
def test_every_format_gives_the_same_cases_and_agrees_with_the_rules(task_id):
    first, *others = [read_contents(write_template(task_id, format), task_id) for format in MEDIA_TYPES]
    assert others == [first] * 3
    assert (len(first.cases), first.recorded, first.disagreements, first.ignored_columns) == (3, 3, [], [])


def test_a_misspelt_task_gets_a_suggestion():
    with pytest.raises(Invalid, match="Did you mean 'task_1_easy'"):
        write_template("task_1_eazy", "csv")
