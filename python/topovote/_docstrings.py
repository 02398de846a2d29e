"""The text that the docstrings of public functions share, written once.

In a docstring, a line ``$parameters`` becomes the entries of all the function's parameters, and any
other line ``$name`` becomes that passage.
"""

import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# The first line of each is its type.
VOTE_PARAMETERS = {
    "masks": """array_like or sequence of array_like
        The members: an array ``(n, *shape)``, or n arrays of one shape, 2D or 3D. They are binary
        masks, label maps or probabilities, and are neither copied nor changed. Arrays of PyTorch,
        CuPy or JAX give a result of their own type, on their device.""",
    "radius": """int or sequence of int, optional
        By default the members are scored over the whole image. With a radius, or one per axis, they
        are scored in the box round each pixel. 0 along an axis votes slice by slice.""",
    "threshold": """float, optional
        The members that score at least ``n / threshold`` vote, and where none does, all vote. It
        is at least 1, and 2 by default.""",
    "n_select": """int, optional
        In place of `threshold`, so many of the best members vote.""",
    "power": """float, default 2
        Each member's weight is its score to this power.""",
    "distance": """{"jaccard", "dice", "accuracy", "euclidean", "hausdorff"} or callable
        How two members are compared; by default by the Jaccard index. "hausdorff" and a function
        of two members serve only whole-image votes that take the best members.""",
    "ramp": """(float, float) or None, default (0.2, 0.8)
        Probabilities are scored as ``clip((p - low) / (high - low), 0, 1)``, or with None as they
        are. The result is always made from the original values.""",
    "hard": """bool, default False
        Whether probabilities are thresholded before they are scored.""",
    "regions": """array_like or "objects", optional
        In place of `radius`, one vote is held for each value of this label image, or with
        "objects" for each connected component of the members' union.""",
    "spacing": """float or sequence of float, optional
        The size of a pixel along each axis, for the Hausdorff distance.""",
    "tolerance": """float, default 1e-7
        The estimate stops when no rate changes by more than this.""",
    "max_iterations": """int, optional
        The most rounds of the estimate. By default it is 1000, or as few as 10 where very many
        distinct vote patterns make each round slow.""",
    "alpha": """float, default 1
        A member is dropped if it scores more than so many standard deviations below the mean.""",
    "reconsider": """int, default 3
        For this many rounds, a member that was dropped can return.""",
    "images": """array_like or sequence of array_like
        One grey image for each member, in the masks' shape. Each may have its own dtype and
        intensity scale. NaN counts as the image's mean.""",
    "target": """array_like
        The image to segment, to which the members and their images are registered.""",
    "patch_radius": """int or sequence of int, default 2
        The radius of the patches that are compared, or one per axis, from 0 to 20.""",
    "search_radius": """int or sequence of int, default 3
        How far a member's patch may move to match the target's, or one per axis, from 0 to 20.""",
    "measure": """{"entropy", "mutual_information", "variance"}, default "entropy"
        How the spread of the votes is measured.""",
    "labels": """sequence of int, optional
        The labels to map; by default 0 and all that the members hold, in rising order.""",
    "output": """{"mask", "probability"}, default "mask"
        Whether to return the fused mask, or the probability behind it.""",
    "out": """ndarray or tensor, optional
        An array of the result's shape and dtype, which is filled and returned.""",
    "kind": """{"binary", "labels", "probabilities", "multilabel", "instances"}, optional
        What the values mean. By default bool is binary, integers are labels, and floats from 0 to
        1 are probabilities. 8- and 16-bit probabilities need it, and so do values that could mean
        several things. Only the consensus vote takes instance masks. "multilabel" holds one vote
        for each channel along `class_axis`, as nested regions need.""",
    "class_axis": """int, optional
        For one probability per class, the axis of one member that runs over the classes. Class 0
        is the background. Integers are one-hot. A single channel is read as if the axis were not
        there.""",
    "logits": """bool, default False
        Whether the members are logits, to be read through a softmax along `class_axis`, or through
        a sigmoid if there is no such axis, one channel, or ``kind="multilabel"``.""",
    "batch_axis": """int, optional
        The axis of one member that runs over a batch. Each item is voted on alone, and the results
        are stacked, or listed if they are records. Without it, three axes are a volume.""",
    "keepdims": """bool, default False
        Whether an image keeps `class_axis`, with length 1.""",
    "weights": """array_like, optional
        A prior weight for each member. Weight 0 removes a member.""",
    "cutoff": """float, default 0.5
        For binary masks and probabilities, a value of at least this is foreground.""",
    "abstain": """number, optional
        A value, such as 255 or NaN, at which a member has no say. It has none under the mask of a
        masked array either. Where no member has one, the result is the background.""",
    "ties": """{"object", "background"} or int, default "object"
        What a pixel gets at which the vote is even: the foreground or the higher label, the
        background, or this label, for which the mask's dtype is widened if need be.""",
    "threads": """int, optional
        The most threads to use; by default, as many as the process may. The result does not
        depend on it.""",
}

PASSAGES = {
    "fused": """ndarray or tensor
        The mask has the image's shape. It is bool for bool masks and probabilities, and else holds
        the members' labels. The probability is that of the foreground, of the winning label, or of
        each class, as float32, or as float64 from float64 probabilities.""",
    "score": """float or dict
        The mean over the labels, or with `per_label` a dict from each label to its score.""",
    "lazy": "If a member is a Dask or zarr array, the result is a lazy Dask array.",
    "refusal": """InputError
        If a member or an option cannot be used, or if the values could mean several things.""",
    "scores": """Member k scores ``sum_i J(mask_i, mask_k)``, from 1 to n, where J is the Jaccard
        index and empty against empty is 1.""",
    "paper": """N. T. T. Nguyen and P. B. Le, "Topological Voting Method for Image Segmentation",
        Journal of Imaging 8(2), 16, 2022. https://doi.org/10.3390/jimaging8020016""",
    "staple_paper": """S. K. Warfield, K. H. Zou and W. M. Wells, "Simultaneous truth and
        performance level estimation (STAPLE): an algorithm for the validation of image
        segmentation", IEEE Transactions on Medical Imaging 23(7), 903-921, 2004.
        https://doi.org/10.1109/TMI.2004.828354""",
    "simple_paper": """T. R. Langerak et al., "Label fusion in atlas-based segmentation using a
        selective and iterative method for performance level estimation (SIMPLE)", IEEE
        Transactions on Medical Imaging 29(12), 2000-2008, 2010.
        https://doi.org/10.1109/TMI.2010.2057442""",
    "mofs_paper": """B. M. Carvalho, G. T. Herman and T. Y. Kong, "Simultaneous fuzzy segmentation
        of multiple objects", Discrete Applied Mathematics 151, 55-77, 2005.""",
    "texture_paper": """J. F. S. Neto et al., "Texture Fuzzy Segmentation using Skew Divergence
        Adaptive Affinity Functions", 2017. https://arxiv.org/abs/1710.02754""",
    "atlases": """>>> import numpy as np
        >>> import topovote as tv
        >>> x = np.arange(10)[None]
        >>> masks = np.array([x >= 5, x >= 6, x >= 3], int)  # each misses the edge, which is at 4
        >>> images, target = 20 + 100 * masks, 0.5 * (x >= 4)""",
    "example": """>>> import numpy as np
        >>> import topovote as tv
        >>> masks = np.array([[[1, 1, 0, 0]], [[1, 1, 1, 0]], [[0, 1, 1, 0]], [[0, 0, 0, 1]]])""",
}
_WITH_A_HEADING = ("fused", "score", "refusal")
_PLACEHOLDER = re.compile(r"^( *)\$(\w+)$", re.MULTILINE)


def _entry(text: str, has_heading: bool) -> str:
    first, *rest = (line.strip() for line in text.split("\n"))
    return "\n".join([first, *(f"    {line}" if has_heading else line for line in rest)])


def documented_with(parameters: Mapping[str, str]) -> Callable[[Function], Function]:
    """A decorator that fills in a docstring, with the text of each parameter from `parameters`."""

    def fill(function: Function) -> Function:
        code = getattr(function, "__wrapped__", function).__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

        def passage(match: re.Match[str]) -> str:
            if match[2] == "parameters":
                listed = (f"{n} : {_entry(parameters[n], True)}" for n in names if n != "self")
                return textwrap.indent("\n".join(listed), match[1])
            return textwrap.indent(
                _entry(PASSAGES[match[2]], match[2] in _WITH_A_HEADING), match[1]
            )

        # Python drops docstrings under -OO.
        function.__doc__ = function.__doc__ and _PLACEHOLDER.sub(passage, function.__doc__)
        return function

    return fill


documented = documented_with(VOTE_PARAMETERS)
