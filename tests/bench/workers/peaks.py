"""What the workers of `spill` report about a provider."""

import gov


class Peaks:
    def __init__(self, provider: gov.Provider) -> None:
        self.provider = provider
        self.mapped = 0

    def __call__(self) -> dict[str, float]:
        """The peak bytes, and the number of pages that were mapped, since the last call."""
        self.provider.wait_idle()
        stats = self.provider.stats()
        self.provider.reset_peaks()
        before, self.mapped = self.mapped, stats.pages_created + stats.pages_moved
        return {
            "live": stats.peak_live_bytes,
            "held": stats.peak_committed_bytes,
            "spilled": stats.peak_spilled_bytes,
            "mapped": self.mapped - before,
        }
