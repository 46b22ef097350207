"""Tuning with few trials: the CHOA-EVOL samplers, shared studies, and the `tune` commands."""

from typing import TYPE_CHECKING

from skytrail.errors import needs_extra

__all__ = ["ChoaEvolSampler"]

if TYPE_CHECKING:
    from skytrail_export.tuning.sampler import ChoaEvolSampler
else:
    # Imported on first use, so that the command line starts at once.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with needs_extra("export"):
            from skytrail_export.tuning.sampler import ChoaEvolSampler
        return ChoaEvolSampler
