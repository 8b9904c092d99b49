"""The learning loop, played by a scripted agent over the HTTP API."""

from myelinate.demo.run import DemoResult, demo_run

__all__ = ["DemoResult", "demo_run"]
