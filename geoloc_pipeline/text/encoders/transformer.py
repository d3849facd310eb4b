"""Hugging Face models: sentence transformers and plain BERT as encoders, and the batching that any model shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geoloc_pipeline.errors import InputError
from geoloc_pipeline.progress import track
from geoloc_pipeline.sources.models import model_digests, model_folder, model_json
from geoloc_pipeline.text.encoders.store import digest

if TYPE_CHECKING:
    from torch import Tensor

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
CHARACTERS_PER_TOKEN = 16  # Generous: text beyond this would be cut after tokenising anyway.


@dataclass(frozen=True)
class TransformerEncoder:
    """The mean of a model's last layer over a text's tokens, or its first token where the model asks for that."""

    model: str = MINILM
    """A name on Hugging Face, or a folder: absolute, or starting with ./ or ~."""
    max_tokens: int = 256
    """Longer texts are cut."""

    def fingerprint(self) -> str:
        """Identifies the weights, the tokeniser and the length limit. It loads neither torch nor transformers."""
        return digest(*model_digests(model_folder(self.model)), str(self.max_tokens))

    def encode(self, texts: pl.Series) -> NDArray[np.float32]:
        """A row per text, in order."""
        from transformers import AutoModel

        pooling = model_json(model_folder(self.model), "1_Pooling/config.json") or {}

        def pool(output: Any, mask: "Tensor") -> "Tensor":
            states: Tensor = output.last_hidden_state.float()
            if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls":
                return states[:, 0]
            return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)

        return infer(self.model, AutoModel, [texts], self.max_tokens, pool)


def infer(
    model: str, head: Any, columns: list[pl.Series], max_tokens: int, read: Callable[[Any, "Tensor"], "Tensor"]
) -> NDArray[np.float32]:
    """Run a model over texts, or over pairs of texts, in batches of like length, so that little is spent on padding.

    head is a transformers Auto class; read takes a batch's output and attention mask, and gives a row per text.
    """
    import torch

    tokenizer, network = load_model(model, head)
    limit = min(max_tokens, tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", max_tokens))
    texts = [column.str.head(limit * CHARACTERS_PER_TOKEN).to_list() for column in columns]
    tokens = tokenizer(*texts, truncation=True, max_length=limit)
    batches = _batches(np.array([len(ids) for ids in tokens["input_ids"]]), BATCH_TOKENS[network.device.type])
    results = []
    with torch.inference_mode():
        for rows in track(batches, f"Batches through {model}"):
            padded = tokenizer.pad({name: [values[row] for row in rows] for name, values in tokens.items()})
            batch = {name: torch.from_numpy(np.array(values)).to(network.device) for name, values in padded.items()}
            results.append(read(network(**batch), batch["attention_mask"]).float().cpu().numpy())
    return np.concatenate(results)[np.argsort(np.concatenate(batches))]


def _batches(lengths: NDArray[np.int64], budget: int) -> list[NDArray[np.int64]]:
    """Row numbers, longest text first, cut so that no padded batch passes the budget of tokens."""
    order, batches = np.argsort(-lengths, kind="stable"), []
    while len(order):
        size = max(1, budget // max(1, lengths[order[0]]))
        batches.append(order[:size])
        order = order[size:]
    return batches


def load_model(model: str, head: Any) -> tuple[Any, Any]:
    """The tokeniser and the network, on CUDA where there is one, and in bfloat16 where the hardware computes in it."""
    import torch
    from transformers import AutoTokenizer
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    folder, cuda, cpu = model_folder(model), torch.cuda.is_available(), torch.cpu.get_capabilities()
    bf16 = torch.cuda.is_bf16_supported(False) if cuda else cpu.get("avx512_bf16") or cpu.get("amx_bf16")
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        network = head.from_pretrained(
            folder, dtype=torch.bfloat16 if bf16 else torch.float32, use_safetensors=True, trust_remote_code=False
        )
    except Exception as error:  # Each file format has its own errors, and they share no base.
        raise InputError(f"The model {model!r} cannot be loaded from {folder}: {error}") from error
    return tokenizer, network.to("cuda" if cuda else "cpu").eval()
