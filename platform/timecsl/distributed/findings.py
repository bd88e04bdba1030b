"""What a check of a cluster file found."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # each would make `ray up` fail, leak or waste money
    notes: list[str] = field(default_factory=list)

    def require(self, holds: object, problem: str) -> bool:
        if not holds and problem not in self.problems:
            self.problems.append(problem)
        return bool(holds)
