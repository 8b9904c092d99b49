"""What the fields that every agent sends mean, by schema, for the OpenAPI document."""

MEANINGS = {
    "Scope": {
        "agent_id": "Whose skills and memories these are.",
        "user_id": "The person it works for. A memory with none is served to all of its users.",
    },
    "RecallRequest": {
        "query": "The task, in the user's words.",
        "session_id": "The same for every turn of a conversation.",
        "max_skills": "How many to serve in full. The server's setting applies when absent.",
        "max_memories": "How many to serve. The server's setting applies when absent.",
        "max_chars": "The greatest size of `instructions`.",
        "as_of": "Serve the skill versions and memories of a past moment.",
        "include_profile": "Whether `instructions` has the user's profile card.",
    },
    "NewEpisode": {
        "idempotency_key": "A repeat, for the same agent, gets the first id and stores nothing.",
        "recall_id": "From the recall before this run. It credits the skills that were served.",
        "task": "What was asked. The first user message when absent.",
        "messages": "`{role, content}`, or in OpenAI's or Anthropic's shape.",
        "tool_calls": "Read from the messages when absent.",
        "verification": "The result of a test or check. It outranks feedback and `outcome`.",
        "error": "The error that ended the run.",
        "skills_loaded": "Names of skills that the agent read by itself.",
        "metadata": "Stored and exported, never interpreted.",
        "occurred_at": "When it ran, if it is recorded late.",
    },
    "Verification": {"details": "Its messages, word for word. Rules are learned from them."},
    "NewFeedback": {
        "score": "From 0 (bad) to 1 (good). A run's latest score is the one that counts.",
        "correction": "What should have been done instead.",
    },
}
