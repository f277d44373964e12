"""`impasto render`."""

import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from impasto.capture import View
from impasto.cli.loading import model_and_capture
from impasto.cli.messages import Outcome
from impasto.cli.pictures import write_png
from impasto.errors import ImpastoError
from impasto.evaluation import views_of
from impasto.files import replacing
from impasto.metrics import to_bytes
from impasto.parallel import map_ahead
from impasto.rendering import render
from impasto.training.run import check_outside


def _nearness(depth: Tensor) -> Tensor:
    """Inverse depth, mid-grey at the view's median and black where nothing was drawn."""
    drawn = depth > 0
    return torch.where(drawn, 0.5 * depth[drawn].median() / depth, 0.0)


_AS_PICTURE: dict[str, Callable[[Tensor], Tensor]] = {
    "rgb": lambda rgb: rgb,
    "alpha": lambda alpha: alpha,
    "normal": lambda normal: 0.5 + 0.5 * torch.nn.functional.normalize(normal, dim=2),
    "depth": _nearness,
    "median_depth": _nearness,
}


def run(arguments: Namespace) -> Outcome:
    for unknown in set(arguments.outputs) - _AS_PICTURE.keys():
        raise ImpastoError(f"--outputs has '{unknown}', but takes only {','.join(_AS_PICTURE)}.")
    model, capture = model_and_capture(arguments)
    check_outside(capture, arguments.output)
    views, seconds = views_of(capture, arguments.split), []

    def draw(view: View) -> dict[str, Tensor]:
        rendering = render(model, view.camera, outputs=arguments.outputs, frequencies=arguments.frequencies)
        return {output: image.cpu() for output, image in rendering.outputs.items()}

    def frames() -> Iterator[tuple[str, dict[str, Tensor]]]:
        for view, stem in zip(views, distinct_stems(views), strict=True):
            started = time.perf_counter()
            images = draw(view)
            seconds.append(time.perf_counter() - started)
            yield stem, images

    draw(views[0])  # loads the kernels, which is no part of the frame rate
    files = [path for paths in map_ahead(lambda frame: _write(arguments.output, *frame), frames()) for path in paths]
    fps = len(views) / sum(seconds)
    return Outcome(
        f"Wrote {len(views):,} frames to {arguments.output}, drawn at {fps:.1f} a second",
        {"frames": len(views), "fps": fps, "files": list(map(str, files))},
    )


def distinct_stems(views: Sequence[View]) -> list[str]:
    """Each photo's stem. Where that would clash, its folders come first, and then if need be a number follows."""
    uses = Counter(view.photo.path.stem.casefold() for view in views)  # some file systems ignore case
    stems, taken = [], {stem for stem in uses if uses[stem] == 1}
    for view in views:
        stem = view.photo.path.stem
        if uses[stem.casefold()] > 1:
            folders = [part for part in PurePosixPath(view.name).parent.parts if part.strip("./")]
            whole = "_".join([*folders, stem])
            candidates = (whole if number == 1 else f"{whole}_{number}" for number in count(1))
            stem = next(candidate for candidate in candidates if candidate.casefold() not in taken)
            taken.add(stem.casefold())
        stems.append(stem)
    return stems


def _write(folder: Path, stem: str, images: dict[str, Tensor]) -> list[Path]:
    """Colour goes in the folder itself, and each other output in a folder of its name."""
    paths = []
    for output, image in images.items():
        paths.append(path := (folder if output == "rgb" else folder / output) / f"{stem}.png")
        write_png(Image.fromarray(to_bytes(_AS_PICTURE[output](image)).numpy()), path)
        if _AS_PICTURE[output] is _nearness:  # 8 bits are only good for looking at
            with replacing(path.with_suffix(".npy")) as temporary, temporary.open("wb") as file:
                np.save(file, image.numpy())
    return paths
