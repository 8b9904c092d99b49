"""Which rule of the current version each wanted rule is, and which of them moved."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from skills.document import Rule


def rules_matched(current: Sequence[Rule], wanted: Sequence[Rule]) -> list[int | None]:
    """For each wanted rule, its index in `current`: by id, else by exact text, repeats in order."""
    by_id = {rule.id: index for index, rule in enumerate(current)}
    matches = [by_id.pop(rule.id, None) for rule in wanted]
    # The same text can stand under "Do" and under "Don't", so its own section is tried first.
    for by_section in (True, False):
        taken = set(matches)
        free: dict[tuple[object, str], list[int]] = defaultdict(list)
        for index, rule in enumerate(current):
            if index not in taken:
                free[by_section and rule.section, rule.content].append(index)
        last = -1
        for position, rule in enumerate(wanted):
            match = matches[position]
            if match is None and (same := free.get((by_section and rule.section, rule.content))):
                match = matches[position] = same.pop(bisect_right(same, last) % len(same))
            if match is not None:
                last = match
    return matches


def is_edit(old: Rule, new: Rule) -> bool:
    """Whether the new text reads as an edit of the old, by shared three-letter runs."""
    first, second = ({r.content[i : i + 3] for i in range(len(r.content) - 2)} for r in (old, new))
    return len(first & second) >= max(1, 0.3 * len(first | second))


def longest_rising(numbers: Sequence[int]) -> set[int]:
    """A longest increasing subsequence of distinct numbers: the rules that need not move."""
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for number in numbers:
        length = bisect_left(ends, number)
        before[number] = ends[length - 1] if length else None
        ends[length : length + 1] = [number]
    kept = set()
    last = ends[-1] if ends else None
    while last is not None:
        kept.add(last)
        last = before[last]
    return kept
