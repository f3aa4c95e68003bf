"""How an encoder turns token states into one vector, as its sentence-transformers files describe it.

Only the modules named here are known. Nothing that a folder names is ever imported.
"""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, PositiveInt, ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, write_json

PoolingMode = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
Activation = Literal["Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid"]

_MODULES, _PROMPTS, _TRANSFORMER = "modules.json", "config_sentence_transformers.json", "sentence_bert_config.json"
_PACKAGE = "sentence_transformers."
_POOLING_FLAGS = dict(
    zip(
        ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"),
        get_args(PoolingMode),
        strict=True,
    )
)
"""How the library named the modes before its sixth version, in the order in which their vectors are joined."""


class DenseModule(BaseModel, frozen=True):
    """The description of a dense layer that is applied after the pooling."""

    path: str
    in_features: PositiveInt
    out_features: PositiveInt
    bias: bool = True
    activation: Activation
    use_residual: bool = False
    module_input_name: Literal["sentence_embedding"] = "sentence_embedding"


class SentenceModules(BaseModel, frozen=True):
    """The description of everything that an encoder does around its transformer."""

    transformer: str = ""
    """The subfolder that holds the transformer."""
    max_tokens: PositiveInt | None = None
    lowercase: bool = False
    prompt: str = ""
    """What is put before every string."""
    include_prompt: bool = True
    """Whether the prompt's tokens are pooled too."""
    pooling: tuple[PoolingMode, ...] = ("mean",)
    layers: tuple[DenseModule | Literal["Normalize"], ...] = ()


def read_modules(folder: Path, pooling: str, prompt: str | None) -> SentenceModules:
    """The modules for `encoder.pooling` and `encoder.prompt`. A pooling other than auto reads the bare transformer."""
    if pooling == "auto" and (folder / _MODULES).is_file():
        try:
            return _described_in(folder, prompt)
        except (ValidationError, LookupError, TypeError, ValueError, FileNotFoundError) as error:
            problem = error.errors()[0]["input"] if isinstance(error, ValidationError) else error
            raise ClinlabError(
                f"The sentence-transformers files in {folder} cannot be followed ({problem}). clinlab knows a "
                "Transformer, then Pooling, then Dense and Normalize modules, and runs no code from a folder. "
                "To use the transformer alone, set encoder.pooling=mean or encoder.pooling=first."
            ) from None
    first = _is_sapbert(folder) if pooling == "auto" else pooling == "first"
    return SentenceModules(pooling=("cls" if first else "mean",), prompt=prompt or "")


def write_modules(modules: SentenceModules, width: int, prompt_name: str, folder: Path) -> None:
    """Describe the modules of a transformer that is saved in `folder` itself. It writes no weights."""
    listed = [("", "Transformer"), ("1_Pooling", "Pooling")]
    flags = {f"pooling_mode_{flag}": mode in modules.pooling for flag, mode in _POOLING_FLAGS.items()}
    ordered = {"pooling_mode": modules.pooling} if len(modules.pooling) > 1 else flags
    pooling = {"word_embedding_dimension": width, **ordered, "include_prompt": modules.include_prompt}
    write_json(folder / "1_Pooling" / "config.json", pooling)
    for layer in modules.layers:
        if isinstance(layer, DenseModule):
            shape = layer.model_dump(include={"in_features", "out_features", "bias", "use_residual"})
            activation = {"activation_function": f"torch.nn.{layer.activation}"}
            write_json(folder / layer.path / "config.json", shape | activation)
        listed.append((layer.path, "Dense") if isinstance(layer, DenseModule) else (f"{len(listed)}_{layer}", layer))
    entries = [
        {"idx": number, "name": str(number), "path": path, "type": f"{_PACKAGE}models.{kind}"}
        for number, (path, kind) in enumerate(listed)
    ]
    write_json(folder / _MODULES, entries)
    write_json(folder / _TRANSFORMER, {"max_seq_length": modules.max_tokens, "do_lower_case": modules.lowercase})
    write_json(folder / _PROMPTS, {"prompts": {prompt_name: modules.prompt}, "default_prompt_name": prompt_name})


def _described_in(folder: Path, prompt: str | None) -> SentenceModules:
    listed = [(_checked_path(entry["path"]), _kind(entry["type"])) for entry in read_json(folder / _MODULES)]
    (transformer, first), (pooling_path, second), *rest = listed
    if (first, second) != ("Transformer", "Pooling"):
        raise ValueError(f"it begins with {first} and {second}")
    layers = [_dense(folder, path) if kind == "Dense" else kind for path, kind in rest]
    # Every vector is normalised at the end anyway, so final Normalize modules are dropped.
    while layers[-1:] == ["Normalize"]:
        layers.pop()

    pooling, prompts = read_json(folder / pooling_path / "config.json"), _read_json_if_present(folder / _PROMPTS)
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(f"pooling_mode_{flag}")]
    modes = pooling.get("pooling_mode") or flagged or "mean"
    named, default = prompts.get("prompts") or {}, prompts.get("default_prompt_name")
    transformer_config = _read_json_if_present(folder / transformer / _TRANSFORMER)
    tokenizer_limit = _read_json_if_present(folder / transformer / "tokenizer_config.json").get("model_max_length")
    return SentenceModules.model_validate(
        {
            "transformer": transformer,
            "max_tokens": transformer_config.get("max_seq_length")
            or (tokenizer_limit and int(min(tokenizer_limit, 2**20))),
            "lowercase": transformer_config.get("do_lower_case", False),
            "prompt": (named[default] if default else "") if prompt is None else named.get(prompt, prompt),
            "include_prompt": pooling.get("include_prompt", True),
            "pooling": [modes] if isinstance(modes, str) else modes,
            "layers": layers,
        }
    )


def _dense(folder: Path, path: str) -> DenseModule:
    config = read_json(folder / path / "config.json")
    activation = config.get("activation_function", "torch.nn.Tanh")
    name = activation.rpartition(".")[2] if activation.startswith("torch.nn.") else activation
    return DenseModule.model_validate(config | {"path": path, "activation": name})


def _kind(class_path: str) -> str:
    kind = class_path.rpartition(".")[2]
    if not class_path.startswith(_PACKAGE) or kind not in ("Transformer", "Pooling", "Dense", "Normalize"):
        raise ValueError(f"it has the module {class_path}")
    return kind


def _checked_path(path: str) -> str:
    if Path(path).is_absolute() or ".." in Path(path).parts:
        raise ValueError(f"the module at {path} lies outside the folder")
    return path


def _read_json_if_present(file: Path) -> dict[str, Any]:
    return read_json(file) if file.is_file() else {}


def _is_sapbert(folder: Path) -> bool:
    """SapBERT was trained on its first token. None of its files says so, so it is recognised by its name."""
    name = (folder.parents[1] if folder.parent.name == "snapshots" else folder).name.lower()
    return "sapbert" in name and "mean" not in name
