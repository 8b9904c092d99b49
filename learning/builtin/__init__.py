"""The provider that learns with no model, from verifier messages and corrections that recur."""

from learning.builtin.lessons import reflect

__all__ = ["reflect"]
