"""Why a SKILL.md is refused."""


class BrokenSkillFile(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line = line


class IncompleteSkillFile(BrokenSkillFile):
    """The name or the description is missing or blank."""
