"""A sample SKILL.md, and strategies for awkward Markdown."""

from dataclasses import replace

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

FRONT = "---\nname: release-notes\ndescription: Write release notes.\n---\n"
SAMPLE = """\
---
name: Release Notes
license: MIT
# Reviewed each quarter
description: >
  Write release notes
  for a tagged version.
metadata:
  version: 1.10
  tags: [docs, release]
  created: 2024-05-01
allowed-tools: Read Grep
---

Read this first.

# Writing release notes

## Workflow

1. List the merged changes.
   - Skip reverts.
2. Run the checks.
3. Run the checks.

```bash
# since the last tag
git log v1..HEAD
```

---

## Reserved

## Weak examples (avoid)

- Fixed stuff.

| Bad | Why |
|---|---|
| Misc | Vague |

<details>
<summary>More</summary>
</details>

変更点を簡潔に書きます。

[guide]: https://example.org/guide "Guide"

## Appendix
"""

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)

_PREFIXES = [
    "",
    "",
    "",
    " ",
    "  ",
    "   ",
    "    ",
    "\t",
    "- ",
    "* ",
    "1. ",
    "10) ",
    "> ",
    ">",
    "-\t",
]
_BODIES = [
    *["", "", "text", "more words", "日本語", "-", "--", "---", "===", "***", "2.", "#", "# #"],
    *["# release-notes", "# Other", "## Steps", "## Notes", "## Avoid", "### Deep", "#### C#"],
    *["```", "```", "```sh", "````", "~~~", "a | b", "-|-", "| a |", "|---|", "[a]: /b"],
    *["<div>", "<!--", "-->", "<pre>", "<!-- b-0000000a -->", "text <!-- b-0000000b -->"],
]
_line = st.tuples(*[st.sampled_from(part) for part in (_PREFIXES, ["", "", *_PREFIXES], _BODIES)])
_plain_line = st.sampled_from([*_BODIES, "- text", "- more words", "- other"])
markdown = st.lists(_line.map("".join) | _plain_line, max_size=14).map("\n".join)


def without_ids(document):
    return replace(document, rules=tuple(replace(rule, id="") for rule in document.rules))
