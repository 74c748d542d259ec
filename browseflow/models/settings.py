"""The settings of a model's network and of its training."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(32, ge=32, multiple_of=32)
    layers: int = Field(1, ge=1)  # of a Transformer over the feed
    dropout: float = Field(0.0, ge=0, lt=1)
    doubt: float = Field(5.0, gt=0)  # expected clicks at which an id is trusted half the time
    learning_rate: float = Field(1e-2, gt=0)
    weight_decay: float = Field(0.1, ge=0)
