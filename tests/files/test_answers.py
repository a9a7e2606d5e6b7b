import json

import pytest

from caseboard.files.answers import Answer
from tests.support.uploads import answers_in, as_csv, as_xlsx, refused

ACTION = {"settlement": 5, "approved_ids": ["L0"]}
REPLY = ' =6*7, "so"\n<answer>{}</answer> '
ROWS = [
    {"episode_id": "e1", "step": 0, "action": json.dumps(ACTION), "reply": None},
    {"episode_id": "e2", "step": None, "action": None, "reply": REPLY},
]


@pytest.mark.parametrize("data", [as_csv(*ROWS), b"\xef\xbb\xbf" + as_csv(*ROWS), as_xlsx(*ROWS)])
def test_tables_hold_actions_as_json_text_and_replies_verbatim(data):
    assert answers_in(data) == [Answer(2, "e1", 0, action=ACTION), Answer(3, "e2", reply=REPLY)]


def test_json_may_hold_an_empty_reply():
    lines = [{"episode_id": "e1", "action": ACTION}, {"episode_id": "e2", "reply": ""}]
    data = "\n".join(map(json.dumps, lines)).encode()
    assert answers_in(data) == [Answer(1, "e1", action=ACTION), Answer(2, "e2", reply="")]


@pytest.mark.parametrize(
    ("action", "reply", "words"), [("{}", "x", "both"), ("", "", "neither"), ("{oops", "", "not JSON")]
)
def test_a_row_needs_exactly_one_answer(action, reply, words):
    [(row, _, cause)] = refused(answers_in, as_csv({"episode_id": "e1", "action": action, "reply": reply}))
    assert row == 2
    assert words in cause
