"""Vectors for texts and images from a pretrained model that the user has named."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from automl.arrays import Array
from automl.errors import InputError
from automl.features.keys import hash_texts, places_in
from automl.files import replacing
from automl.gpu import AUTO, CPU, CUDA, torch_has_cuda
from automl.packing import stored

_BATCH = 32
_MOST_TOKENS = 128
_IMAGE_SIDE = 224
_IMAGE_MEAN, _IMAGE_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class EmbeddingLimits:
    cache: Path | None = None
    """Vectors in this folder are reused, and new ones are added to it."""
    deadline: float = np.inf
    threads: int = 1
    device: str = AUTO


class OutOfTimeError(Exception):
    """Carries the seconds that the remaining vectors would take."""


@stored
class Embedder:
    column: str
    model: str
    images: bool

    def __call__(self, texts: list[str], limits: EmbeddingLimits) -> Array:
        """A vector for each text."""
        keys = hash_texts([self._identity(text) for text in texts])
        file = limits.cache and limits.cache / f"{hash_texts([self.model])[0]:016x}.npz"
        known, vectors = _read(file)
        missing = np.flatnonzero(places_in(known, keys) == len(known))
        # Texts of like length pad each other least.
        missing = missing[np.argsort([len(texts[place]) for place in missing], kind="stable")]
        made: list[Array] = []
        try:
            for start in range(0, len(missing), _BATCH):
                encode, began = self._encode, time.time()
                made.append(
                    encode([texts[place] for place in missing[start : start + _BATCH]], limits)
                )
                if time.time() > limits.deadline and start + _BATCH < len(missing):
                    raise OutOfTimeError((time.time() - began) * (len(missing) - start) / _BATCH)
        finally:
            if made:
                vectors = np.vstack([*([vectors] if len(known) else []), *made], dtype=np.float16)
                known, order = np.unique(
                    np.concatenate([known, keys[missing]])[: len(vectors)], return_index=True
                )
                vectors = vectors[order]
                _write(file, known, vectors)
        return np.asarray(vectors[places_in(known, keys)])

    def _identity(self, text: str) -> str:
        """An image that is replaced under the same name is another image."""
        if not (self.images and text and Path(text).is_file()):
            return text
        status = Path(text).stat()
        return f"{Path(text).resolve()} {status.st_size} {status.st_mtime_ns}"

    @cached_property
    def _encode(self) -> Callable[[list[str], EmbeddingLimits], Array]:
        if not all(map(find_spec, ("torch", "transformers", "PIL"))):
            raise InputError(
                "Embeddings need their extra: pip install '.[embeddings]' in the project."
            )
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # Weights only: neither the model's own code nor a pickle is ever run.
            network = transformers.AutoModel.from_pretrained(
                self.model, trust_remote_code=False, use_safetensors=True
            )
            tokenise = (
                None
                if self.images
                else transformers.AutoTokenizer.from_pretrained(self.model, trust_remote_code=False)
            )
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"Cannot load the model {self.model!r} ({cause}). Check [embeddings]."
            ) from error

        def encode(texts: list[str], limits: EmbeddingLimits) -> Array:
            torch.set_num_threads(limits.threads)
            network.to(CUDA if limits.device != CPU and torch_has_cuda() else CPU)
            with torch.inference_mode():
                if tokenise is None:
                    pixels = torch.from_numpy(np.array([_pixels(path) for path in texts]))
                    vectors = network(pixel_values=pixels.to(network.device)).pooler_output.flatten(
                        1
                    )
                else:
                    vectors = _mean_of_tokens(network, tokenise, texts)
                return np.asarray(torch.nn.functional.normalize(vectors).cpu().numpy())

        return encode


def _mean_of_tokens(network: Any, tokenise: Any, texts: list[str]) -> Any:
    tokens = tokenise(
        texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
    ).to(network.device)
    return (network(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)


def _pixels(path: str) -> Array:
    """As networks trained on ImageNet expect them. A gap is a plain grey image."""
    from PIL import Image, ImageOps

    if not path:
        return np.zeros((3, _IMAGE_SIDE, _IMAGE_SIDE), np.float32)
    try:
        with Image.open(path) as image:
            square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (_IMAGE_SIDE,) * 2)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"Cannot read the image {path!r}. Paths start at the working folder."
        ) from error
    return np.asarray(
        ((np.asarray(square) / 255 - _IMAGE_MEAN) / _IMAGE_SPREAD).transpose(2, 0, 1), np.float32
    )


def _read(file: Path | None) -> tuple[Array, Array]:
    if file is None or not file.exists():
        return np.empty(0, np.uint64), np.empty((0, 0), np.float16)
    with np.load(file) as saved:
        return saved["known"], saved["vectors"]


def _write(file: Path | None, known: Array, vectors: Array) -> None:
    if file is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as partial, partial.open("wb") as out:
            np.savez(out, known=known, vectors=vectors)
