"""Limits and throttling, on a simulated clock."""

import bisect
import itertools
import math
from uuid import uuid4

import msgspec
import pytest

from caseboard.pacing.grants import CallResult, Grant, Pace, grant, observe
from caseboard.schemas.endpoints import Limits
from tests.support.simulated_provider import (
    EPOCH,
    FixedWindow,
    Overloaded,
    RefusedPrompt,
    Simulation,
    SlidingWindow,
    Slots,
    TokenBucket,
)

FIFTY_A_SECOND = {
    "bucket": lambda: TokenBucket(50, size=50),
    "small bucket": lambda: TokenBucket(50, size=10),
    "fixed window": lambda: FixedWindow(50),
    "sliding window": lambda: SlidingWindow(50),
}


def busiest_minute(starts):
    return max(bisect.bisect_right(starts, start + 60) - index for index, start in enumerate(starts))


def refusal(started_at, retry_after_seconds=None):
    return CallResult(uuid4(), started_at, True, retry_after_seconds, 100, None)


def test_concurrency_is_reached_and_never_passed():
    assert Simulation(Limits(300), latency=2).run(5).peak_in_flight == 300


@pytest.mark.parametrize(
    ("limits", "tokens_used", "calls"),
    [
        (Limits(16, requests_per_minute=120), 100, 120),
        (Limits(16, tokens_per_minute=12_000), 100, 120),
        (Limits(16, tokens_per_minute=12_000), None, 120),
        (Limits(16, tokens_per_minute=12_000), 25, 480),
    ],
)
def test_a_limit_holds_in_every_minute_and_is_used(limits, tokens_used, calls):
    run = Simulation(limits, tokens_used=tokens_used, tick=0.1).run(180)
    assert busiest_minute(run.accepted) <= calls
    assert len(run.accepted) >= 0.95 * 3 * calls


def test_a_call_larger_than_the_allowance_gets_a_minute_to_itself():
    pace, limits = Pace(), Limits(8, tokens_per_minute=1000)
    assert [grant(pace, limits, EPOCH + at, 0, [5000, 1]).count for at in (0, 59, 62)] == [1, 0, 1]


def test_a_refused_call_gives_its_tokens_back():
    pace, limits = Pace(), Limits(8, tokens_per_minute=100)
    grant(pace, limits, EPOCH, 0, [100])
    observe(pace, limits, EPOCH + 0.1, [refusal(EPOCH)])
    assert grant(pace, limits, EPOCH + 1, 0, [100]).count == 1


def test_retry_after_stops_every_call_until_the_longest_wait_is_over():
    pace, limits = Pace(), Limits(64)
    grant(pace, limits, EPOCH, 0, [1] * 64)
    observe(pace, limits, EPOCH + 1, [refusal(EPOCH, 30), refusal(EPOCH, 2)])
    assert grant(pace, limits, EPOCH + 30, 0, [1]) == Grant(0, 1)
    assert grant(pace, limits, EPOCH + 31, 0, [1]) == Grant(1, 0)


@pytest.mark.parametrize("retry_after", [None, 1])
@pytest.mark.parametrize("limiter", FIFTY_A_SECOND.values(), ids=FIFTY_A_SECOND)
def test_an_unannounced_limit_is_found(limiter, retry_after):
    loads = [(0.02, 64), (0.2, 16), (1, 256), (3, 256)]
    for seed, ((latency, concurrency), tick) in enumerate(itertools.product(loads, (0.02, 0.08))):
        run = Simulation(Limits(concurrency), limiter(), latency, retry_after, tick, seed=seed).run(60)
        assert len(run.accepted) / 60 >= 0.8 * 50, (latency, tick)
        assert run.refused_share < 0.1, (latency, tick)


def test_a_limit_on_concurrency_is_kept_to_as_a_rate():
    run = Simulation(Limits(256), Slots(20), latency=0.5).run(60)
    assert len(run.accepted) / 60 > 0.6 * 20 / 0.5
    assert run.refused_share < 0.1


def test_the_pace_falls_with_the_limit_and_recovers_when_it_is_lifted():
    run = Simulation(Limits(32), FixedWindow(50), retry_after=1).run(30)
    run.limiter.rate = 10
    run.run(60)
    assert sum(at > 60 for at in run.refused) < 0.1 * sum(at > 60 for at in run.accepted)
    run.limiter.rate = math.inf
    run.run(70)
    assert sum(at > 150 for at in run.accepted) / 10 > 0.9 * 32 / 0.2


@pytest.mark.parametrize("retry_after", [None, 1])
def test_a_spell_of_refusing_everything_is_waited_out_quietly(retry_after):
    run = Simulation(Limits(32), FixedWindow(math.inf), retry_after=retry_after).run(5)
    run.limiter.rate = 0
    run.run(5)
    run.limiter.rate = math.inf
    run.run(15)
    assert len(run.refused) < 60
    assert sum(at > 20 for at in run.accepted) / 5 > 0.9 * 32 / 0.2


def test_stray_refusals_do_not_slow_a_fast_run():
    run = Simulation(Limits(64), Overloaded(0.005)).run(30)
    assert run.refused
    assert len(run.accepted) / 30 > 0.9 * 64 / 0.2


@pytest.mark.parametrize("retry_after", [None, 1])
@pytest.mark.parametrize("share", [0.05, 0.15, 0.3])
def test_refusals_that_ignore_our_rate_do_not_keep_it_down(share, retry_after):
    for seed in range(3):
        run = Simulation(Limits(64), Overloaded(share, seed), 1, retry_after, tick=0.05, seed=seed)
        assert run.share_of_unslowed(120) > 0.7, seed


@pytest.mark.parametrize("retry_after", [None, 1])
def test_a_prompt_that_is_always_refused_does_not_slow_the_others(retry_after):
    run = Simulation(Limits(16), RefusedPrompt(), retry_after=retry_after)
    assert run.share_of_unslowed(60) > 0.9


@pytest.mark.parametrize("limiter", [lambda: Overloaded(0.15), RefusedPrompt], ids=["random", "one prompt"])
def test_retry_after_is_honoured_when_its_refusal_is_put_up_with(limiter):
    run = Simulation(Limits(32), limiter(), retry_after=1).run(40)
    assert run.pace.throttle.stop is None
    starts, heard_within = sorted(run.accepted + run.refused), run.refusal_latency + 1.5 * run.tick
    for at in run.refused:
        assert bisect.bisect(starts, at + heard_within) == bisect.bisect(starts, at + 1), at


@pytest.mark.parametrize("refusal_latency", [0.03, 2])
def test_putting_up_with_refusals_ends_when_all_calls_are_refused(refusal_latency):
    run = Simulation(Limits(64), Overloaded(0.2), latency=2, refusal_latency=refusal_latency).run(40)
    assert run.pace.throttle.trial
    assert run.pace.throttle.stop is None
    run.limiter.share = 1
    assert run.run(5).pace.throttle.stop


def test_a_limit_is_still_kept_to_among_random_refusals():
    run = Simulation(Limits(64), Overloaded(0.1, limiter=SlidingWindow(50))).run(60)
    assert run.rate_since(0) > 0.6 * 50
    assert run.refused_share < 0.3


@pytest.mark.parametrize("retry_after", [None, 1])
def test_the_pace_is_back_ten_seconds_after_a_storm(retry_after):
    for seed in range(20):
        run = Simulation(Limits(64), latency=1, retry_after=retry_after, tick=0.05, seed=seed)
        assert run.rate_after_storm(storm_seconds=2, calm_seconds=10) > 0.9 * 64, seed


def test_a_short_run_is_not_refused_again_for_its_own_unevenness():
    for seed in range(8):
        run = Simulation(Limits(64), SlidingWindow(50), retry_after=1, tick=0.08, seed=seed).run(20)
        assert run.rate_since(0) >= 0.8 * 50, seed


@pytest.mark.parametrize("retry_after", [None, 1])
@pytest.mark.parametrize("limiter", [FixedWindow, SlidingWindow])
def test_a_low_limit_is_found_with_few_refusals(limiter, retry_after):
    run = Simulation(Limits(64), limiter(5), retry_after=retry_after).run(60)
    assert run.rate_since(0) >= 0.8 * 5
    assert run.refused_share < 0.1


def test_the_state_survives_being_stored():
    pace = Simulation(Limits(64, requests_per_minute=9000), FixedWindow(50)).run(10).pace
    assert pace.throttle.stop.ceiling_before
    assert msgspec.json.decode(msgspec.json.encode(pace), type=Pace) == pace


@pytest.mark.parametrize(
    ("limits", "granted"),
    [
        # If these waited too, many leases would fall into single file and never leave it.
        (Limits(16), 4),
        (Limits(12), 2),
        (Limits(10), 0),
        (Limits(16, requests_per_minute=11), 1),
        (Limits(16, tokens_per_minute=10**6), 0),
    ],
)
def test_room_is_left_for_ten_calls_that_have_waited_longer_and_the_rest_is_used(limits, granted):
    assert grant(Pace(), limits, EPOCH, 0, [1] * 4, ahead=10).count == granted
