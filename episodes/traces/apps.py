from django.apps import AppConfig


class TracesConfig(AppConfig):
    name = "episodes.traces"

    def ready(self) -> None:
        from accounts import holdings, jobs, schedule
        from episodes.traces import closing, holding

        holdings.holdings["traces"] = holding.HOLDING
        jobs.kinds[closing.JOB] = jobs.JobKind(closing.close_job)
        schedule.entries[closing.JOB] = schedule.Periodic(closing.EVERY, closing.closings_request)
