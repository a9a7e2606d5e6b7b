import json
import math
import random
import re
import sys
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from caseboard.tasks import play, reading
from caseboard.tasks.registry import STANDARD_TASK_IDS, get_task
from caseboard.tasks.turns import Turn
from caseboard.tasks.values import read_number
from tests.tasks.cases import applicant, claim_case, entry, seeded_cases

EXAMPLES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_bytes().splitlines()]
CASES = {"claim_settlement": claim_case(), "task_1_easy": {"applicants": [applicant()]}}


def judge(reply, **turn):
    return play.judge(get_task("claim_settlement"), CASES["claim_settlement"], Turn(reply=reply, **turn))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["name"])
def test_example_replies(example):
    turn = Turn(example["reply"], finish_reason=example.get("finish_reason"), refusal=example.get("refusal"))
    verdict = play.judge(get_task(example["task_id"]), CASES[example["task_id"]], turn)
    assert (verdict.outcome, verdict.action) == (example["outcome"], example["action"])
    assert verdict.outcome == "answered" or verdict.grade.score == 0


@pytest.mark.parametrize(
    ("reply", "settlement"),
    [
        ("<answer>ONE</answer><answer>TWO</answer>", 2),
        ("<answer>ONE</answer> TWO", 1),
        ("ONE <answer>TWO", 2),
        ("<answer>ONE</answer><answer>no</answer>", None),
        ("<think><answer>ONE</answer></think>", None),
        ("ONE <THINK>TWO</THINK>", 1),
        ("<think>a</think> ONE </think> done", None),
        ("ONE <think> TWO", 1),
        ('ONE {"note": 1} []', 1),
        ('ONE {"settlement": 2', 1),
        ('{"result": ONE}', None),
        ("[ONE]", None),
        ("[0, ONE]", None),
        ("[ONE, oops", None),
        ('{"a": oops, "b": ONE} TWO', 2),
        ('{"a": oops, "b": ONE}', None),
        ('{"settlement": 1,}', None),
        ("See [1] and {x}, in [0, 1): ONE", 1),
        ("[my answer: ONE]", 1),
        ('a 6" pipe ONE', 1),
        ("\ufeffONE\u2028", 1),
    ],
)
def test_reading_rule(reply, settlement):
    action = judge(reply.replace("ONE", '{"settlement": 1}').replace("TWO", '{"settlement": 2}')).action
    assert (action and action["settlement"]) == settlement


def test_bare_decision_needs_a_lone_applicant():
    case = {"applicants": [applicant(0), applicant(1)]}
    turn = Turn(reply=json.dumps(entry(0, "approve")))
    assert play.judge(get_task("task_3_hard"), case, turn).outcome == "unparseable"


@pytest.mark.parametrize(
    ("reply", "turn", "outcome"),
    [
        ('{"settlement": 1}', {"finish_reason": "length", "refusal": "No."}, "answered"),
        ("", {"finish_reason": "length", "refusal": "No."}, "refused"),
        ("", {"finish_reason": "content_filter"}, "refused"),
        ("", {"finish_reason": "max_tokens"}, "truncated"),
        (None, {"finish_reason": "stop"}, "empty"),
    ],
)
def test_outcome_is_the_first_that_fits(reply, turn, outcome):
    assert judge(reply, **turn).outcome == outcome


@pytest.mark.parametrize(
    ("depth", "outcome"), [(100, "answered"), (101, "unparseable"), (2_000, "unparseable")]
)
def test_nesting_has_one_limit_on_every_python(depth, outcome):
    assert judge(f'{{"settlement": 1, "note": {"[" * (depth - 1)}{"]" * (depth - 1)}}}').outcome == outcome


@pytest.mark.parametrize(
    ("value", "number"), [("$18,420.50", 18420.5), ("7.18%", 7.18), ("-$40", -40), (".5", 0.5), (3, 3)]
)
def test_numbers(value, number):
    assert read_number(value) == number


@pytest.mark.parametrize(
    "value",
    ["1,23", "1.234,5", "12k", "1_000", "5-6", "$5%", "nan", "9" * 400, 10**400, math.inf, False, [1]],
)
def test_ambiguous_forms_are_not_numbers(value):
    assert read_number(value) is None


def test_every_kind_of_outer_space_is_ignored_around_a_number():
    spaces = [space for space in map(chr, range(0x3001)) if space.isspace()]
    assert {read_number(f"{space}5{space}") for space in spaces} == {5}


class MeteredPattern:
    """Counts the characters that a pattern is run across."""

    def __init__(self, pattern, work):
        self.pattern, self.work = pattern, work

    def search(self, text, start):
        match = self.pattern.search(text, start)
        self.work["characters"] += (match.end() if match else len(text)) - start
        return match

    def finditer(self, text, start):
        for match in self.pattern.finditer(text, start):
            self.work["characters"] += len(match[0])
            yield match

    def split(self, text, maxsplit=0):
        self.work["characters"] += len(text)
        return self.pattern.split(text, maxsplit)


def work_to_read(text):
    """Characters scanned or parsed, plus calls made."""
    work, parse = Counter(), reading._parse
    with pytest.MonkeyPatch.context() as patch:
        for name, value in list(vars(reading).items()):
            if isinstance(value, re.Pattern):
                patch.setattr(reading, name, MeteredPattern(value, work))
        patch.setattr(reading, "_parse", lambda source: work.update(characters=len(source)) or parse(source))
        sys.setprofile(lambda *_: work.__setitem__("calls", work["calls"] + 1))
        try:
            reading.read_answer(text, lambda value: None)
        finally:
            sys.setprofile(None)
    return work.total()


LOOPS = [
    *'{["\\ 1',
    '{"',
    '{"a":',
    "[1,",
    '[1,"',
    "[1,[x]",
    '["a"]',
    "1,",
    "<think>",
    "</think>",
    "<think><answer>",
]
OPENINGS = ["", "[", '{"settlement": "']


@pytest.mark.parametrize("loop", LOOPS)
def test_work_is_linear_in_a_repeating_reply(loop):
    for opening in OPENINGS:
        assert work_to_read(opening + loop * 400) <= 4.4 * work_to_read(opening + loop * 100)


@pytest.mark.parametrize("loop", LOOPS)
def test_model_stuck_in_a_loop_is_read_to_the_end(loop):
    # Backtracking inside a pattern escapes the meter above. At this size it would hit the suite's time-out.
    for opening in OPENINGS:
        reply = f'{opening}{loop * (100_000 // len(loop))}</think><answer>{{"settlement": 1}}'
        assert judge(reply).action["settlement"] == 1
        assert judge(reply.rpartition("</think>")[0]).action is None


PIECES = [
    *'{}[]",:\\ \n\x00\ud83c\u2028\x1c$%',
    *("<think>", "</think>", "<answer>", "</answer>", "```json", "\\u0000", "\\ud83c", "\\u001c"),
    *("NaN", "-Infinity", "1e999", "1e-999", "9" * 5_000, "null", "true", '"decisions"', '"settlement"'),
]


def mangle(text, dice):
    for _ in range(dice.randint(1, 4)):
        start = dice.randint(0, len(text))
        end = start + dice.choice((0, 0, 1, 5, 40))
        text = text[:start] + dice.choice(("", dice.choice(PIECES), text[start:end] * 2)) + text[end:]
    return text


@pytest.mark.parametrize("task_id", STANDARD_TASK_IDS)
def test_mangled_replies_give_a_storable_verdict(task_id):
    task, dice, outcomes = get_task(task_id), random.Random(9), Counter()
    for case in seeded_cases(task_id)[:50]:
        right = task.write_reply(task.expected(case))
        for _ in range(30):
            verdict = play.judge(task, case, Turn(reply=mangle(right, dice)))
            outcomes[verdict.outcome] += 1
            assert 0 <= verdict.grade.score <= 1
            assert b"\\u0000" not in msgspec.json.encode(verdict).replace(b"\\\\", b"")
            json.dumps(msgspec.to_builtins(verdict), allow_nan=False)
            # Regrading what was read must give the same grade.
            assert (
                not verdict.action
                or play.judge(task, case, Turn(action=verdict.action)).grade == verdict.grade
            )
    assert min(outcomes["answered"], outcomes["unparseable"]) > 50


@pytest.mark.parametrize("task_id", STANDARD_TASK_IDS)
def test_junk_reasoning_changes_nothing_and_a_cut_off_answer_is_never_repaired(task_id):
    task, dice = get_task(task_id), random.Random(10)
    for case in seeded_cases(task_id)[:100]:
        right = json.dumps(task.expected(case), indent=dice.choice((None, 2)))
        junk = "".join(dice.choices([*PIECES, right], k=12)).replace("<think>", "")
        assert play.judge(task, case, Turn(reply=f"{junk}</think>Here:\n```json\n{right}\n```")).grade.solved
        cut = Turn(reply=right[: dice.randrange(1, len(right))], finish_reason="length")
        assert play.judge(task, case, cut).outcome == "truncated"
