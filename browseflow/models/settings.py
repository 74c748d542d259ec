"""The settings of a model's network and of its training."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(default=32, ge=32, multiple_of=32)
    layers: int = Field(default=1, ge=1)  # of a Transformer over the feed
    dropout: float = Field(default=0.1, ge=0, lt=1)
    doubt: float = Field(default=20.0, gt=0)  # expected clicks at which an id is half trusted
    learning_rate: float = Field(default=0.007, gt=0)
    weight_decay: float = Field(default=0.4, ge=0)
