"""Simulated replies, in the form that the product tests set-ups on."""

from collections.abc import Mapping

import numpy as np

from caseboard.results.setups.trials import UNKNOWN_DECISION, Marks, Replies, Results, TaskFacts
from caseboard.suites.parts import SuitePart

RIGHT, WRONG, REFERRED = _KINDS = range(3)
CONFIDENCES = (np.nan, 0.5, 0.85, 0.92, 0.97, 0.995)


def with_confidence(kinds: np.ndarray, level: np.ndarray) -> np.ndarray:
    """`level` is a place in `CONFIDENCES`."""
    return kinds + len(_KINDS) * level


def results_of(replies: Mapping[str, np.ndarray], prices_usd: Mapping[str, float] | None = None) -> Results:
    """Each model has a row of replies for each case. Wrong answers all agree, which is hardest on a vote."""
    kind = np.tile(_KINDS, len(CONFIDENCES))
    none, wrong = np.zeros(len(kind)), kind == WRONG
    marks = Marks(
        settled=kind != REFERRED,
        wrong=wrong,
        wrong_decision=wrong,
        solved=~wrong,
        score=1.0 - wrong,
        due=np.full(len(kind), UNKNOWN_DECISION),
        critical=none,
        too_much=none,
        too_little=none,
        confidence=np.repeat(CONFIDENCES, len(_KINDS)),
        outcome=kind,
        answer=kind,
    )
    columns = {
        model: Replies(
            np.indices(own.shape)[0].ravel(), own.ravel(), np.full(own.size, (prices_usd or {}).get(model, 0))
        )
        for model, own in replies.items()
    }
    cases = len(next(iter(replies.values())))
    return Results(TaskFacts(part=SuitePart("simulated", 1, 0, cases)), marks, [], columns)
