"""The roles that a model plays. Each has a fixed system prompt and a schema for its answer."""
