"""What came of an export."""

from dataclasses import dataclass, field

_MAX_PROBLEMS = 5


@dataclass
class Report:
    episode_ids: list[str] = field(default_factory=list)
    rejected: int = 0
    forbidden: int = 0
    """Of the rejected spans, those for an agent that the credential may not act for."""
    problems: list[str] = field(default_factory=list)

    def note(self, problem: str, *, rejected: int = 0) -> None:
        self.rejected += rejected
        if len(self.problems) < _MAX_PROBLEMS and problem not in self.problems:
            self.problems.append(problem)

    def add(self, other: "Report") -> None:
        self.episode_ids += other.episode_ids
        self.rejected += other.rejected
        self.forbidden += other.forbidden
        for problem in other.problems:
            self.note(problem)

    @property
    def message(self) -> str:
        return "; ".join(self.problems)
