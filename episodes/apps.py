from django.apps import AppConfig


class EpisodesConfig(AppConfig):
    name = "episodes"

    def ready(self) -> None:
        from accounts.holdings import holdings
        from episodes.holdings import HOLDING
        from episodes.selectors import run_summaries
        from governance.runs import runs_provide

        runs_provide(run_summaries)
        holdings[self.label] = HOLDING
