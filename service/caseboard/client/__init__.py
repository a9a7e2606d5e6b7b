"""The Python client. Build on the names exported here: the modules behind them are internal."""

from caseboard.client.clients import AsyncClient, Client
from caseboard.client.sessions import Reported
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
from caseboard.schemas.analysis import Comparison, Gate, Report
from caseboard.schemas.datasets import Dataset, DatasetDetail, DatasetPreview, Disagreement, MappingDraft
from caseboard.schemas.endpoints import HttpAgent, Price
from caseboard.schemas.episodes import Episode, EpisodeRow
from caseboard.schemas.erasure import Erasure
from caseboard.schemas.evaluations import ErrorGroup, Evaluation, EvaluationEstimate
from caseboard.schemas.groups import GroupReport
from caseboard.schemas.history import History
from caseboard.schemas.leaderboards import Entry, Leaderboard
from caseboard.schemas.memos import Memo
from caseboard.schemas.models import Model, ModelCheck
from caseboard.schemas.monitors import AddedLog, Monitor
from caseboard.schemas.probes import ProbeFindings
from caseboard.schemas.regrades import Regrade
from caseboard.schemas.reviews import (
    NewVersion,
    Review,
    ReviewCase,
    ReviewItem,
    Trail,
    Upgraded,
    UpgradePreview,
)
from caseboard.schemas.rulebooks import Rulebook, RulebookCheck, RulebookDetail
from caseboard.schemas.sessions import (
    Breakdown,
    ScoredFile,
    Session,
    Step,
    StepResult,
    UnansweredCase,
    UploadedAnswers,
)
from caseboard.schemas.setups import AutomationReport, Recommendation, SetUp
from caseboard.schemas.sharing import ApprovedEndpoint, PublicEntry, PublicLeaderboard, PublicSuite
from caseboard.schemas.suites import Suite, TaskInfo
from caseboard.schemas.tenants import (
    AuditEntry,
    CreatedKey,
    CreatedTenant,
    GroupRole,
    Key,
    Tenant,
    TenantUsage,
)
from caseboard.schemas.webhooks import Delivery, Webhook, WebhookWithSecret
from caseboard.tasks.answer_maps import AnswerSource, ColumnSource
from caseboard.tasks.own_prompts import FilePart, ImagePart, OwnPrompt, PromptMessage, TextPart

__all__ = [
    "AddedLog",
    "AnswerSource",
    "ApprovedEndpoint",
    "AsyncClient",
    "AuditEntry",
    "AutomationReport",
    "Breakdown",
    "CaseboardError",
    "Client",
    "ColumnSource",
    "Comparison",
    "Conflict",
    "CreatedKey",
    "CreatedTenant",
    "Dataset",
    "DatasetDetail",
    "DatasetPreview",
    "Delivery",
    "Disagreement",
    "Entry",
    "Episode",
    "EpisodeRow",
    "Erasure",
    "ErrorGroup",
    "Evaluation",
    "EvaluationEstimate",
    "FilePart",
    "Forbidden",
    "Gate",
    "GroupReport",
    "GroupRole",
    "History",
    "HttpAgent",
    "ImagePart",
    "Invalid",
    "Key",
    "Leaderboard",
    "MappingDraft",
    "Memo",
    "Model",
    "ModelCheck",
    "Monitor",
    "NewVersion",
    "NotFound",
    "OwnPrompt",
    "Price",
    "ProbeFindings",
    "PromptMessage",
    "PublicEntry",
    "PublicLeaderboard",
    "PublicSuite",
    "Recommendation",
    "Regrade",
    "Report",
    "Reported",
    "Review",
    "ReviewCase",
    "ReviewItem",
    "Rulebook",
    "RulebookCheck",
    "RulebookDetail",
    "ScoredFile",
    "Session",
    "SetUp",
    "Step",
    "StepResult",
    "Suite",
    "TaskInfo",
    "Tenant",
    "TenantUsage",
    "TextPart",
    "TooLarge",
    "TooMany",
    "Trail",
    "UnansweredCase",
    "Unauthorized",
    "Unavailable",
    "UpgradePreview",
    "Upgraded",
    "UploadedAnswers",
    "Webhook",
    "WebhookWithSecret",
]
