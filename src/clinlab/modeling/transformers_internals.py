"""All that clinlab needs from transformers beyond its documented API.

Written for transformers 5. tests/modeling/test_internals.py fails if a release changes what is relied on here.
"""

from typing import Any

from transformers import PreTrainedModel


def attention_name(model: PreTrainedModel) -> str | None:
    """The name of the attention function that a model uses.

    transformers has a public method to set it, but none to read it. Setting it for every batch would be slow, since
    that visits each layer of the model.
    """
    name: str | None = model.config._attn_implementation
    return name


def no_attention_masks(model: PreTrainedModel) -> dict[str, Any]:
    """Arguments for a model's `forward` that stop it from building attention masks.

    A model with several types of layer, such as ModernBERT, builds a mask over all pairs of tokens unless it is given
    a dict with a mask for each type. Other models build none when they are given none.
    """
    layer_types = getattr(model.config, "layer_types", None)
    return {"attention_mask": dict.fromkeys(layer_types)} if layer_types else {}
