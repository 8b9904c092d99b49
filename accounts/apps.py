from datetime import timedelta

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts import schedule
        from accounts.embedding import embed_job, embedder_wake
        from accounts.holdings import holdings
        from accounts.jobs import JobKind, kinds
        from accounts.privacy import HOLDING
        from accounts.remnants import checkpoint_job
        from accounts.vectors import tables
        from myelinate.core.config import config

        kinds["checkpoint"] = JobKind(checkpoint_job)
        kinds.update(dict.fromkeys(tables(), JobKind(embed_job)))
        if config().has_embedder:
            # For what a process with other settings wrote, as in a rolling upgrade.
            schedule.entries["embeddings"] = schedule.Periodic(timedelta(hours=1), embedder_wake)
        holdings[self.label] = HOLDING
