from django.apps import AppConfig


class MemoriesConfig(AppConfig):
    name = "memories"

    def ready(self) -> None:
        from accounts import jobs
        from accounts.holdings import holdings
        from memories.holdings import HOLDING
        from memories.profiles import profile_job

        jobs.kinds["profile"] = jobs.JobKind(profile_job)
        holdings[self.label] = HOLDING
