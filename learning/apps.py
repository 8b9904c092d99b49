from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "learning"

    def ready(self) -> None:
        from accounts import jobs
        from learning.reflect import reflect_failed, reflect_job

        jobs.kinds["reflect"] = jobs.JobKind(reflect_job, on_failed=reflect_failed)
