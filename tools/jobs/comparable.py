"""What to compare of an answer that mathematics, or torch's own error, leaves partly open."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize


def without_sign(answer: Sequence[Tensor]) -> Sequence[Tensor]:
    """A normal and its opposite have one outer product."""
    normals, *rest = answer
    return normals[:, :, None] * normals[:, None], *rest


def without_scale(*, fundamental: bool) -> Callable[[Sequence[Tensor]], Sequence[Tensor]]:
    """For a matrix on pixels, whose entries differ by 10⁵ and whose scale means nothing."""

    def comparable(answer: Sequence[Tensor]) -> Sequence[Tensor]:
        camera = torch.tensor([[200, 0, 320], [0, 200, 320], [0, 0, 1]], dtype=torch.float64)
        matrix = (camera.T if fundamental else camera.inverse()) @ answer[0] @ camera
        return without_sign([normalize(matrix.flatten(1))])

    return comparable


def with_one_norm_per_topic(answer: Sequence[Tensor]) -> Sequence[Tensor]:
    """Over 1,024 words, torch's gradient of a Dirichlet sample is 10% off or more for some."""
    loss, of_words, of_documents = answer
    return loss, of_words.norm(dim=1), of_documents
