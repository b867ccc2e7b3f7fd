"""The models that score a trace against a profile."""

from cellprint.models.base import Model
from cellprint.models.sequence import Sequence
from cellprint.models.smoothed import Smoothed

MODELS: dict[str, Model] = {model.name: model for model in (Smoothed(), Sequence())}
