from datetime import timedelta

from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        from accounts import jobs, schedule
        from accounts.holdings import holdings
        from governance.canary import canaries_expire
        from governance.holdings import HOLDING
        from governance.lifecycle import lifecycles_advance
        from governance.webhooks import webhook_deliver

        holdings[self.label] = HOLDING
        jobs.kinds["webhook"] = jobs.JobKind(webhook_deliver)
        schedule.entries["lifecycle"] = schedule.Periodic(timedelta(hours=6), lifecycles_advance)
        schedule.entries["canary_expiry"] = schedule.Periodic(timedelta(minutes=1), canaries_expire)
