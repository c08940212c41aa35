"""Compress Q-tables and controllers into a few rules that people can read, verify and run."""

lazy from importlib.metadata import version

lazy from rulepress import estimators, pro5, soar  # noqa: F401
lazy from rulepress._utils.exceptions import CheckError, InputError, RulepressWarning
lazy from rulepress.api.apply import explain, export
lazy from rulepress.api.diff import diff
lazy from rulepress.api.distill import distill
lazy from rulepress.api.evaluate import evaluate
lazy from rulepress.api.extract import extract
lazy from rulepress.api.inspect import TableSummary, inspect
lazy from rulepress.api.learn import learn
lazy from rulepress.api.predict import predict
lazy from rulepress.api.prove import prove
lazy from rulepress.api.read import read
lazy from rulepress.api.report import report
lazy from rulepress.api.results import ExtractionResult
lazy from rulepress.api.rewrite import rewrite
lazy from rulepress.api.verify import verify
lazy from rulepress.data.table import Table
lazy from rulepress.distillation.results import CurvePoint, DistillationResult
lazy from rulepress.distillation.return_search.extraction import ReturnComparison
lazy from rulepress.evaluation.proof_results import (
    DifferenceRegion,
    DiffResult,
    ProofResult,
    TraceStep,
)
lazy from rulepress.evaluation.results import (
    Counterexample,
    Redundancy,
    RedundantCondition,
    VerificationResult,
)
lazy from rulepress.evaluation.returns import Evaluation
lazy from rulepress.rules.generalization import Generalization
lazy from rulepress.rules.loader import load
lazy from rulepress.rules.ruleset import RuleSet
lazy from rulepress.store.store import KnowledgeEntry, RuleSetEntry, Store

__all__ = [
    "CheckError",
    "Counterexample",
    "CurvePoint",
    "DiffResult",
    "DifferenceRegion",
    "DistillationResult",
    "Evaluation",
    "ExtractionResult",
    "Generalization",
    "InputError",
    "KnowledgeEntry",
    "ProofResult",
    "Redundancy",
    "RedundantCondition",
    "ReturnComparison",
    "RuleSet",
    "RuleSetEntry",
    "RulepressWarning",
    "Store",
    "Table",
    "TableSummary",
    "TraceStep",
    "VerificationResult",
    "diff",
    "distill",
    "evaluate",
    "explain",
    "export",
    "extract",
    "inspect",
    "learn",
    "load",
    "predict",
    "prove",
    "read",
    "report",
    "rewrite",
    "verify",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return version("rulepress")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
