"""Loading tokenizers and models from a folder. No code is run from the folder, and none is fetched."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerFast

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json
from clinlab.modeling.hardware import avoid_cudnn_attention

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
# On a GPU, transformers would download kernels from the hub and run them. Only this variable stops that for
# quantised models.
os.environ["USE_HUB_KERNELS"] = "NO"

_SMALLEST_VOCABULARY = 16
_WRAPPER_PREFIX = r"^(?:(?:module|_orig_mod)\.)+"
"""What DataParallel and torch.compile put before the name of each weight."""
_SAVED_CONSTANT = re.compile(r"(?:position_ids|token_type_ids|inv_freq|masked_bias|attn\.bias)$")
"""Constants that older releases of transformers saved with the weights."""


def load_config(folder: Path, **changes: Any) -> Any:
    """The model's config, with `changes` applied."""
    with _explaining_failures(folder):
        given = read_json(folder / "config.json")
        # Checkpoints that are older than the key model_type, such as BlueBERT, are all BERT.
        kind = AutoConfig if "model_type" in given else transformers.BertConfig
        # A config may name a repository on the hub as its attention, which transformers would fetch and run.
        config = kind.from_pretrained(folder, trust_remote_code=False, attn_implementation=None, **changes)
    positions = given.get("position_embedding_type") or "absolute"
    if config.model_type in ("bert", "roberta", "xlm-roberta") and positions != "absolute":
        raise ClinlabError(
            f"The model in {folder} calls itself {config.model_type}, but has {positions} "
            "positions, which need code of its own. clinlab runs none, so choose another model."
        )
    return config


def load_tokenizer(folder: Path) -> PreTrainedTokenizerFast:
    """A tokenizer for which a literal "[SEP]" in a note is ordinary text."""
    config = load_config(folder)
    with _explaining_failures(folder):
        tokenizer: PreTrainedTokenizerFast = AutoTokenizer.from_pretrained(
            folder, config=config, trust_remote_code=False, split_special_tokens=True
        )
    words = len(tokenizer) - len(tokenizer.added_tokens_decoder)
    if words < _SMALLEST_VOCABULARY:
        raise ClinlabError(
            f"{folder} has no vocabulary, so every word would be unknown. "
            "Copy the model's tokenizer.json, vocab.txt or SentencePiece model into it."
        )
    # Added tokens are not counted, since some published models have unused ones that lack an embedding.
    if words > getattr(config, "vocab_size", words):
        raise ClinlabError(
            f"The tokenizer in {folder} has {len(tokenizer):,} tokens, but the model has {config.vocab_size:,} "
            "embeddings. Copy the model's own tokenizer into the folder."
        )
    return tokenizer


def load_model(
    folder: Path, auto_class: Any = transformers.AutoModel, *, dtype: torch.dtype = torch.float32
) -> PreTrainedModel:
    """The model in eval mode, with every weight from the folder."""
    model, untrained = load_backbone(folder, auto_class, dtype=dtype)
    if untrained:
        raise ClinlabError(
            f"The model in {folder} lacks its head ({min(untrained)}), so its output would be random. "
            "Restore the folder from a copy, or give a model that was trained for this task."
        )
    return model


def load_backbone(
    folder: Path, auto_class: Any, *, dtype: torch.dtype = torch.float32, **config_changes: Any
) -> tuple[PreTrainedModel, set[str]]:
    """A model whose head may be new, and the names of the weights in that head that the folder did not have."""
    avoid_cudnn_attention()
    config = load_config(folder, **config_changes)
    with _explaining_failures(folder):
        model, report = auto_class.from_pretrained(
            folder,
            config=config,
            dtype=dtype,
            trust_remote_code=False,
            weights_only=True,
            use_kernels=False,
            local_files_only=True,
            key_mapping={_WRAPPER_PREFIX: ""},
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    untrained = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    lacking = {name for name in untrained if _in_body(model, name)}
    unused = {name for name in report["unexpected_keys"] if _in_body(model, name) and not _SAVED_CONSTANT.search(name)}
    if lacking or unused:
        found = f"{len(lacking)} are missing or of another size" if lacking else f"{len(unused)} have no place in it"
        raise ClinlabError(
            f"The weights in {folder} do not fit the {config.model_type} that its config.json describes: {found}, "
            f"such as {min(lacking or unused)}. Save the model with save_pretrained, or choose another if it needs "
            "code of its own."
        )
    for weight in model.parameters():
        # Checkpoints converted from TensorFlow hold transposed views, which fused AdamW updates in the wrong order.
        weight.data = weight.data.contiguous()
    return model, {name for name in untrained if "pooler." not in name}


def save_model(model: PreTrainedModel, folder: Path) -> None:
    """Write the config and the weights, under the names that they have in memory."""
    # By default transformers reverses the renaming that it did on loading, and would use _WRAPPER_PREFIX as a name.
    model.save_pretrained(folder, save_original_format=False)


def _in_body(model: PreTrainedModel, name: str) -> bool:
    """Whether a weight belongs to the layers under the head. The pooler is never used, and is often left out."""
    layers = {layer for layer, _ in model.base_model.named_children()} - {"pooler"}
    return name.removeprefix(f"{model.base_model_prefix}.").partition(".")[0] in layers


@contextmanager
def _explaining_failures(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers, tokenizers and safetensors share no base class for bad files.
        cause = str(error).strip().partition("\n")[0]
        if "weights_only" in cause or "trust_remote_code" in str(error):
            raise ClinlabError(
                f"The model in {folder} needs code to be run as it loads, and clinlab runs none. "
                "Give a model that transformers knows, with its weights as plain tensors."
            ) from error
        raise ClinlabError(
            f"The model in {folder} cannot be loaded: {cause} "
            "The folder needs config.json, the weights and the tokenizer's files, as save_pretrained writes them."
        ) from error
