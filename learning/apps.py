from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "learning"

    def ready(self) -> None:
        from accounts.jobs import JobKind, kinds
        from accounts.schedule import Periodic, entries
        from learning.curate import CURATE_EVERY, curate_job, curations_schedule
        from learning.evolve import evolve_job
        from learning.reflect import reflect_failed, reflect_job
        from learning.remember import remember_job

        kinds["reflect"] = JobKind(reflect_job, on_failed=reflect_failed, group="learning")
        kinds["remember"] = JobKind(remember_job, group="learning")
        kinds["curate"] = JobKind(curate_job, group="learning")
        kinds["evolve"] = JobKind(evolve_job, group="learning")
        entries["curate"] = Periodic(CURATE_EVERY, curations_schedule)
