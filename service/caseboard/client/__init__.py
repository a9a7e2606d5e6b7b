"""The Python client. Build on the names exported here: the modules behind them are internal."""

from caseboard.analysis.schemas import Comparison, Gate, Report
from caseboard.client.clients import AsyncClient, Client
from caseboard.datasets.schemas import Dataset, DatasetDetail, Disagreement
from caseboard.episodes.schemas import Episode, EpisodeRow
from caseboard.errors import (
    CaseboardError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    TooLarge,
    TooMany,
    Unauthorized,
    Unavailable,
)
from caseboard.evaluations.schemas import ErrorGroup, Evaluation, EvaluationEstimate
from caseboard.leaderboards.schemas import Entry, Leaderboard
from caseboard.models.endpoint import Price
from caseboard.models.schemas import Model, ModelCheck
from caseboard.regrades.schemas import Regrade
from caseboard.sessions.schemas import Breakdown, Session, Step, StepResult, UnansweredCase, UploadedAnswers
from caseboard.sharing.schemas import ApprovedEndpoint, PublicEntry, PublicLeaderboard, PublicSuite
from caseboard.suites.schemas import Suite, TaskInfo
from caseboard.tenants.schemas import AuditEntry, CreatedKey, CreatedTenant, Key, Tenant, TenantUsage
from caseboard.webhooks.schemas import Delivery, Webhook, WebhookWithSecret

__all__ = [
    "ApprovedEndpoint",
    "AsyncClient",
    "AuditEntry",
    "Breakdown",
    "CaseboardError",
    "Client",
    "Comparison",
    "Conflict",
    "CreatedKey",
    "CreatedTenant",
    "Dataset",
    "DatasetDetail",
    "Delivery",
    "Disagreement",
    "Entry",
    "Episode",
    "EpisodeRow",
    "ErrorGroup",
    "Evaluation",
    "EvaluationEstimate",
    "Forbidden",
    "Gate",
    "Invalid",
    "Key",
    "Leaderboard",
    "Model",
    "ModelCheck",
    "NotFound",
    "Price",
    "PublicEntry",
    "PublicLeaderboard",
    "PublicSuite",
    "Regrade",
    "Report",
    "Session",
    "Step",
    "StepResult",
    "Suite",
    "TaskInfo",
    "Tenant",
    "TenantUsage",
    "TooLarge",
    "TooMany",
    "UnansweredCase",
    "Unauthorized",
    "Unavailable",
    "UploadedAnswers",
    "Webhook",
    "WebhookWithSecret",
]
