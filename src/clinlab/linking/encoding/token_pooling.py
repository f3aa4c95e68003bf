"""Pooling a transformer's token states into one vector for each string."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from clinlab.core.errors import ClinlabError
from clinlab.linking.encoding.sentence_modules import DenseModule, PoolingMode, SentenceModules

_WEIGHTS, _PICKLED_WEIGHTS = "model.safetensors", "pytorch_model.bin"


class DenseLayer(nn.Module):
    """A dense layer after the pooling. Its weights have the names that sentence-transformers gives them."""

    def __init__(self, module: DenseModule, folder: Path) -> None:
        super().__init__()
        self.path, self.use_residual = module.path, module.use_residual
        sizes = module.in_features, module.out_features
        self.linear, self.activation = nn.Linear(*sizes, module.bias), getattr(nn, module.activation)()
        self.residual = nn.Linear(*sizes, bias=False) if module.use_residual and len(set(sizes)) > 1 else nn.Identity()
        safe, pickled = folder / self.path / _WEIGHTS, folder / self.path / _PICKLED_WEIGHTS
        try:
            self.load_state_dict(load_file(safe) if safe.exists() else torch.load(pickled, "cpu", weights_only=True))
        except Exception as error:  # safetensors and torch share no base class for a bad file.
            raise ClinlabError(
                f"The weights of the dense layer in {folder / self.path} are missing, damaged or not plain tensors. "
                "Copy the whole model folder again."
            ) from error

    def forward(self, vectors: Tensor) -> Tensor:
        output: Tensor = self.activation(self.linear(vectors))
        return output + self.residual(vectors) if self.use_residual else output


class Normalisation(nn.Module):
    """Scales vectors to unit length, between two dense layers."""

    def forward(self, vectors: Tensor) -> Tensor:
        return normalize(vectors)


class TokenPooling(nn.Module):
    """Pools each sequence's states, applies the model's dense layers, and gives unit vectors in fp32."""

    def __init__(self, modules: SentenceModules, folder: Path, width: int, prompt_tokens: int) -> None:
        super().__init__()
        self.modes, self.skipped = modules.pooling, 0 if modules.include_prompt else prompt_tokens
        self.layers = nn.Sequential(
            *(DenseLayer(each, folder) if isinstance(each, DenseModule) else Normalisation() for each in modules.layers)
        )
        dense = [each for each in modules.layers if isinstance(each, DenseModule)]
        self.width = dense[-1].out_features if dense else width * len(self.modes)

    def forward(self, states: Tensor, lengths: list[int]) -> Tensor:
        """`states` is (tokens, width), with sequences of these lengths end to end."""
        device = states.device
        # Apple's GPUs have no segment_reduce.
        states = states.to("cpu" if device.type == "mps" else device, torch.float32)
        sizes = torch.tensor(lengths, device=states.device)
        if self.skipped:
            states, sizes = states[_positions(sizes) >= self.skipped], sizes - self.skipped
        with torch.autocast(device.type, enabled=False):
            pooled = torch.cat([self._pool(mode, states, sizes) for mode in self.modes], dim=1)
            return normalize(self.layers(pooled.to(device)))

    def save(self, folder: Path) -> None:
        for layer in self.layers:
            if isinstance(layer, DenseLayer):
                save_file(layer.state_dict(), folder / layer.path / _WEIGHTS)

    def _pool(self, mode: PoolingMode, states: Tensor, sizes: Tensor) -> Tensor:
        def reduced(values: Tensor, how: str) -> Tensor:
            return torch.segment_reduce(values, how, lengths=sizes, unsafe=True)

        match mode:
            case "cls":
                return states[sizes.cumsum(0) - sizes]
            case "lasttoken":
                return states[sizes.cumsum(0) - 1]
            case "mean" | "max":
                return reduced(states, mode)
            case "mean_sqrt_len_tokens":
                return reduced(states, "sum") / sizes.sqrt()[:, None]
            case "weightedmean":
                weights = (_positions(sizes) + self.skipped + 1.0)[:, None]
                return reduced(states * weights, "sum") / reduced(weights, "sum")


def _positions(sizes: Tensor) -> Tensor:
    """Each token's position in its own sequence."""
    starts = (sizes.cumsum(0) - sizes).repeat_interleave(sizes)
    return torch.arange(len(starts), device=sizes.device) - starts
