from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts.holdings import holdings
        from accounts.jobs import JobKind, kinds
        from accounts.privacy import HOLDING
        from accounts.remnants import checkpoint_job

        kinds["checkpoint"] = JobKind(checkpoint_job)
        holdings[self.label] = HOLDING
