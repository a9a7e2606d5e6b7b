"""Ways to put models to work within an error bound: one model's automation, and a recommendation."""

from typing import Literal

from msgspec import Struct

from caseboard.schemas.analysis import Side

DEFAULT_MAX_ERROR = 0.01
DEFAULT_PERSON_COST_USD = 8.0
MOST_PERSON_COST_USD = 1_000_000
MOST_MODELS = 20
COSTED_CASES = 1000

Errors = Literal["any", "decisions"]
"""What counts as an error: whatever reaches the customer, or only decisions, payments and critical errors."""
AutomationResult = Literal[
    "shown",
    "too_few_cases",
    "too_many_errors",
    "nothing_to_automate",
    "incomplete",
    "served_model_changed",
    "no_better_than_constant",
]
SetUpResult = Literal[AutomationResult, "not_confirmed", "no_results"]


class DecisionErrors(Struct, kw_only=True):
    """The cases for which one decision is right."""

    decision: str
    cases: int
    automated: float
    errors: float


class ConstantReply(Struct, kw_only=True):
    """The best that one answer to every case would do. A model must be shown to beat it."""

    decision: str | None
    """The commonest right decision. Null for a task that has none, where `score` is that of a whole reply."""
    score: float
    """The share of cases that the decision is right for."""


class Automated(Struct, kw_only=True):
    """The cases that go without a person, and the errors in them.

    Counts are for one pass over the cases. They are averaged over the revision's runs, and may be fractions.
    """

    automated: float
    share: float
    """Of all the cases, with those that errored, were never played or were skipped by the upload."""
    share_interval: tuple[float, float]
    errors: float
    """Automated cases with an error, as the report's `errors` defines one."""
    error_rate: float | None
    """Null when no case is automated."""
    error_bound: float
    """With 95% confidence, the true error rate is no higher. It allows for copies, reruns and `tries`."""
    other_flaws: float
    """Automated cases that are not errors, but are not solved either."""
    critical_errors: float | None
    """Null if the task names none. The dollars are null likewise."""
    too_much_usd: float | None
    """Wrongly granted or overpaid in the automated cases."""
    too_little_usd: float | None
    by_decision: list[DecisionErrors] = []
    """The rarest first. A case of several people counts only if one decision is right for them all."""


class AutomationPolicy(Automated, kw_only=True):
    """A case goes without a person if `agreeing` of its repeats give one answer, which is no referral."""

    asks: int
    """How often the model is asked."""
    agreeing: int
    confidence: float | None = None
    """If set, the model is asked once, and must state at least this confidence."""
    description: str
    passed: bool
    """Whether it is shown to keep within `max_error`, as every stricter one on repeats must be too."""


class Inconsistency(Struct, kw_only=True):
    """The cases whose repeats did not all give the same decision or payment."""

    cases: int
    share: float
    interval: tuple[float, float]


class TaskAutomation(Struct, kw_only=True):
    verdict: str
    result: AutomationResult
    cases: int
    """Those that have all their repeats, from the served model that answered last."""
    repeats: int
    chosen: AutomationPolicy | None
    """Of the policies that passed, the one with the largest share."""
    policies: list[AutomationPolicy]
    """From strict to loose: those on repeats, and then those on confidence."""
    cases_needed: int | None
    """With too few cases: about how many in all would do, if the rates seen hold."""
    inconsistency: Inconsistency | None
    """Null without repeats."""
    generated: bool
    """Whether the cases were generated, and so are not a sample of anyone's real work."""
    caveats: list[str]
    every_flaw_counts: bool = False
    """Whether the task names no decision or payment, so that any case not solved is an error."""
    tries: int = 1
    """The bound is tested at 5% divided by this, which is the same as in a recommendation."""
    constant: ConstantReply | None = None


class AutomationReport(Side, kw_only=True):
    suite: str
    cases: int
    max_error: float
    errors: Errors = "any"
    tasks: dict[str, TaskAutomation]
    """Those with a graded case."""


SetUpKind = Literal["single", "repeats", "confidence", "agreement", "cascade"]


class Arrangement(Struct, frozen=True, kw_only=True):
    kind: SetUpKind
    models: tuple[str, ...]
    asks: int = 1
    agreeing: int = 1
    confidence: float | None = None


class SetUp(Automated, kw_only=True):
    """A way to do the work. Its costs are for 1,000 cases, and its counts for the cases tested."""

    kind: SetUpKind
    """`agreement`: two models must agree. `cascade`: the second is asked where the first is unsure."""
    models: tuple[str, ...]
    asks: int
    """How often the first model is asked."""
    agreeing: int
    """How many of those answers must agree."""
    confidence: float | None
    """The least that the first model must state."""
    name: str
    rule: list[str]
    """The steps to put into production."""
    result: SetUpResult
    note: str = ""
    """What stands against it besides its own figures."""
    held_out: bool
    """Whether its figures are those of the held-out cases."""
    cases: int
    calls_usd: float | None
    """Null if a model that it calls has no price, like `cost_usd`."""
    people_usd: float
    cost_usd: float | None
    more_cases: int | None
    """With too few cases: about how many more would prove it, if the rates seen hold."""
    more_cases_usd: float | None = None
    """What the calls for those would cost."""


class Choice(Struct, kw_only=True):
    result: SetUpResult
    """`shown`, or else why the nearest set-up is not."""
    verdict: str
    details: str = ""
    """Its cost and errors, and what more cases would do."""
    chosen: SetUp | None = None
    """The cheapest that is shown to keep within the bound."""
    promising: list[SetUp] = []
    """Cheaper ones that more cases might prove. The first needs the fewest."""
    set_ups: list[SetUp] = []
    """All that were weighed, cheapest first."""
    tries: int = 1
    """Each bound is tested at 5% divided by this."""
    every_flaw_counts: bool = False
    """Whether the tasks name no decision or payment, so that any case not solved is an error."""
    left_out: dict[str, str] = {}
    """The models that are in no set-up, each with the reason."""
    warnings: list[str] = []
    """What must be known before acting on the verdict."""
    cut_off: list[str] = []
    """A warning for each model whose output limit cut off over 1% of its replies."""
    caveats: list[str] = []


class Recommendation(Choice, kw_only=True):
    suite: str
    cases: int
    max_error: float
    errors: Errors
    person_cost_usd: float
    models: list[Side]
    """What limits each model's results."""
    holdout_suite: str | None = None
    """Set if the data set has held-out cases."""
