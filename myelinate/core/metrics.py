"""The product's own Prometheus metrics. No label holds a tenant's, agent's or user's name."""

from prometheus_client import Counter, Histogram

# Callers name their framework freely, so any other name is counted as `other`.
_FRAMEWORKS = frozenset(
    {"generic", "mcp", "otel", "anthropic", "openai", "pydantic-ai", "langgraph", "langchain"}
    | {"microsoft-agent-framework", "opentelemetry", ""}
)

recalls = Counter("myelinate_recalls", "Recalls answered")
recall_skills = Histogram("myelinate_recall_skills", "Skills a recall", buckets=(0, 1, 2, 3, 5, 8))
episodes = Counter("myelinate_episodes", "Runs recorded", ["outcome", "framework"])
changesets = Counter("myelinate_changesets", "Changesets reaching a status", ["source", "status"])
experiments = Counter("myelinate_experiments", "Canaries ended", ["verdict"])
evolutions = Counter("myelinate_evolutions", "Evolution runs", ["result"])
llm_calls = Counter("myelinate_llm_calls", "Model calls", ["purpose"])
llm_tokens = Counter("myelinate_llm_tokens", "Model tokens", ["purpose", "kind"])


def episode_count(outcome: str, framework: str) -> None:
    episodes.labels(outcome, (framework or "none") if framework in _FRAMEWORKS else "other").inc()
