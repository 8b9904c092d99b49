from datetime import timedelta

from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        from accounts import jobs, schedule
        from governance.canary import canaries_expire
        from governance.webhooks import webhook_deliver

        jobs.kinds["webhook"] = jobs.JobKind(webhook_deliver)
        schedule.entries["canary_expiry"] = schedule.Periodic(timedelta(minutes=1), canaries_expire)
