"""What each route answers. This feeds the OpenAPI document, and only tests check it."""

from myelinate.access.replies import administration, changesets, insights, memories, runs, skills

GROUPS = {
    "Runs": runs.REPLIES,
    "Skills": skills.REPLIES,
    "Changesets": changesets.REPLIES,
    "Memories": memories.REPLIES,
    "Agents": insights.REPLIES,
    "Administration": administration.REPLIES,
}

REPLIES = {route: reply for group in GROUPS.values() for route, reply in group.items()}
