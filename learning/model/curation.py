"""A model's word on rules that look alike."""

from collections.abc import Sequence
from typing import NamedTuple

from accounts.usage import model_ask
from governance.ops_authored import MAX_BULLET_CHARS
from learning.contract import Refused
from learning.model.evidence import refused_shown, shortened
from myelinate.core.llm_answers import DATA_ONLY, Shape, as_prompt
from skills.document import Rule

SYSTEM = f"""\
You tidy the rules of an AI agent's skill. Each numbered pair has two rules that share words. \
{DATA_ONLY}

Merge a pair only if both rules ask for the same thing in the same situation. Rules that differ in \
a value, a condition or a direction stay apart: leave those out of your answer. For a merge, leave \
`text` empty if the `first` rule already says it all; otherwise write one rule that loses nothing \
of either and adds nothing. Reviewers turned down the changes under `refused`: heed their reasons, \
and propose none of them again.
"""


class Pair(NamedTuple):
    kept: Rule
    merged: Rule


class Merge(Shape):
    pair: int
    text: str = ""


class Merges(Shape):
    merges: list[Merge]


def merges_chosen(
    pairs: Sequence[Pair], refused: Sequence[Refused], *, agent_id: str
) -> dict[Pair, str]:
    """The pairs to merge, each with the kept rule's new text, or "" to leave it as it is."""
    shown = [
        {
            "pair": number,
            "first": shortened(pair.kept.content, MAX_BULLET_CHARS),
            "second": pair.merged.content,
        }
        for number, pair in enumerate(pairs, 1)
    ]
    answer = model_ask(
        purpose="curate",
        agent_id=agent_id,
        system=SYSTEM,
        prompt=as_prompt(refused=refused_shown(refused), pairs=shown),
        schema=Merges,
    )
    return {
        pairs[merge.pair - 1]: merge.text.strip()
        for merge in answer.merges
        if 0 < merge.pair <= len(pairs) and len(merge.text) <= MAX_BULLET_CHARS
    }
