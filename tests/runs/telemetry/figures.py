"""Reading `/metrics` as Prometheus would."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_until


class Growth:
    """How much each figure has grown since this was made."""

    def __init__(self, server):
        self._server = server
        self._before = self._scrape()

    def _scrape(self):
        response = self._server.http.get("/metrics").raise_for_status()
        families = text_string_to_metric_families(response.text)
        return [sample for family in families for sample in family.samples]

    def of(self, name, **labels):
        def total(samples):
            named = [sample for sample in samples if sample.name == f"runwire_{name}"]
            return sum(s.value for s in named if labels.items() <= s.labels.items())

        return total(self._scrape()) - total(self._before)

    def reaches(self, amount, name, **labels):
        """Other processes report within a second."""
        wait_until(lambda: self.of(name, **labels) >= amount, f"{name} to grow by {amount}")
        assert self.of(name, **labels) == amount
