"""Pages name their roles in `opt` as the API's routes do, and the same guard enforces them."""

from typing import cast

from litestar import Router
from litestar.types import ControllerRouterHandler, Guard

from caseboard.web.assets import get_asset
from caseboard.web.pages import (
    analysis,
    audit,
    compare,
    datasets,
    episodes,
    erasure,
    evaluations,
    exports,
    gate,
    home,
    keys,
    leaderboard,
    memos,
    models,
    monitors,
    new_agent,
    new_evaluation,
    new_model,
    play,
    recommend,
    reference,
    reviews,
    rulebooks,
    scoring,
    sign_in,
    sign_on,
    suites,
)
from caseboard.web.sign_ins import check_csrf, identify_visitor

ROUTES: list[ControllerRouterHandler] = [
    *reference.ROUTES,
    Router(
        "/ui",
        route_handlers=[
            get_asset,
            *sign_in.ROUTES,
            *sign_on.ROUTES,
            *home.ROUTES,
            *leaderboard.ROUTES,
            *evaluations.ROUTES,
            *new_evaluation.ROUTES,
            *scoring.ROUTES,
            *models.ROUTES,
            *new_model.ROUTES,
            *new_agent.ROUTES,
            *episodes.ROUTES,
            *analysis.ROUTES,
            *compare.ROUTES,
            *gate.ROUTES,
            *recommend.ROUTES,
            *exports.ROUTES,
            *memos.ROUTES,
            *monitors.ROUTES,
            *play.ROUTES,
            *rulebooks.ROUTES,
            *datasets.ROUTES,
            *reviews.ROUTES,
            *erasure.ROUTES,
            *suites.ROUTES,
            *keys.ROUTES,
            *audit.ROUTES,
        ],
        opt={"identify": identify_visitor},
        guards=[cast(Guard, check_csrf)],
        include_in_schema=False,
    ),
]
