from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts.holdings import holdings
        from accounts.privacy import HOLDING

        holdings[self.label] = HOLDING
