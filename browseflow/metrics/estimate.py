"""A figure with its 95% interval, and the arithmetic that keeps comparisons paired."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

# An array that pydantic can write to JSON and read back, with null for NaN.
Floats = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.asarray(values, np.float64)),
    PlainSerializer(lambda array: array.tolist()),
]


@dataclass(frozen=True, eq=False)
class Estimate:
    """`value`, `low` and `high` are None where they are undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    # The figure on each resampling of the users. Resamplings are the same for the same users.
    replicates: Floats | None = field(default=None, repr=False)
    # For a W1 only: the distance from each replicate's CDF difference to the observed one.
    deviations: Floats | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, value: float, replicates: np.ndarray | None, deviations: np.ndarray | None = None
    ) -> "Estimate":
        value = float(value)
        if not math.isfinite(value):
            return cls()
        if replicates is None or not np.isfinite(replicates).any():
            return cls(value)
        if deviations is None:
            low, high = np.nanpercentile(replicates, [2.5, 97.5])
        else:
            # Resampling only adds to a distance, so percentiles would miss their own estimate.
            radius = np.percentile(deviations, 95)
            low, high = max(value - radius, 0), value + radius
        return cls(value, float(low), float(high), replicates, deviations)

    @classmethod
    def average(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        """The mean of several seeds' figures on the same records."""

        def mean(parts: list) -> np.ndarray | None:
            return None if any(part is None for part in parts) else np.mean(parts, axis=0)

        value = mean([estimate.value for estimate in estimates])
        return cls.of(
            math.nan if value is None else float(value),
            mean([estimate.replicates for estimate in estimates]),
            mean([estimate.deviations for estimate in estimates]),
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference of two figures on the same records."""
        if self.value is None or other.value is None:
            return Estimate()
        value = self.value - other.value
        if self.replicates is None or other.replicates is None:
            return Estimate(value)
        replicates = self.replicates - other.replicates
        if self.deviations is None:
            return Estimate.of(value, replicates)
        radius = float(np.percentile(np.abs(replicates - value), 95))
        return Estimate(value, value - radius, value + radius, replicates)

    @property
    def holds_zero(self) -> bool:
        """Whether zero cannot be ruled out, as is always so without an interval."""
        return self.low is None or self.high is None or self.low <= 0 <= self.high

    def to_json(self) -> dict[str, float | None]:
        return {"value": self.value, "low": self.low, "high": self.high}
