"""How a training run ends: a score, and a picture of photos beside their renders."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from PIL import Image, ImageDraw

from impasto.capture import Capture, View
from impasto.cli.messages import Outcome
from impasto.cli.pictures import write_png
from impasto.evaluation import renders_and_photos
from impasto.metrics import psnr, ssim
from impasto.model import Model
from impasto.workspace import Workspace

_MOST_SCORED = 8  # all that are held out by default; a benchmark's whole split is a job for `eval`
_MOST_SHOWN = 3
_LONGEST_SIDE_SHOWN = 800


def score_and_picture(model: Model, capture: Capture, path: Path) -> Outcome:
    views = _spread(capture.test, _MOST_SCORED) or _spread(capture.train, _MOST_SHOWN)
    shown, workspace = _spread(views, _MOST_SHOWN), Workspace(model.device)
    scores, rows = [], []
    for view, (image, photo) in zip(views, renders_and_photos(model, views), strict=True):
        scores.append((psnr(image, photo), ssim(image, photo, workspace)))
        if view in shown:
            kind = "held-out" if capture.test else "training"
            panels = {f"{kind} photo": photo, f"render, {scores[-1][0]:.1f} dB": image}
            rows.append([_panel(Image.fromarray(pixels.cpu().numpy()), label) for label, pixels in panels.items()])
    write_png(_grid(rows), path)

    if capture.test:
        mean_psnr, mean_ssim = map(fmean, zip(*scores, strict=True))
        text = f"{mean_psnr:.2f} dB PSNR, {mean_ssim:.4f} SSIM on {len(views)} held-out views"
        if len(views) < len(capture.test):
            text += f"; `impasto eval` scores all {len(capture.test)}"
        score = Outcome(text, {"psnr": mean_psnr, "ssim": mean_ssim, "views": len(views)})
    else:
        score = Outcome("none, as no view was held out", {"psnr": None, "ssim": None, "views": 0})
    return Outcome(f"Score     {score.text}\nPicture   {path}", {**score.facts, "picture": str(path)})


def _spread(views: Sequence[View], most: int) -> list[View]:
    count = min(len(views), most)
    return [views[index * len(views) // count] for index in range(count)]


def _panel(image: Image.Image, label: str) -> Image.Image:
    panel = image.reduce(-(-max(image.size) // _LONGEST_SIDE_SHOWN))
    ImageDraw.Draw(panel).text((4, 2), label, fill="white", stroke_width=1, stroke_fill="black")
    return panel


def _grid(rows: list[list[Image.Image]]) -> Image.Image:
    width, height = (max(row[0].size[axis] for row in rows) for axis in range(2))
    grid = Image.new("RGB", (width * len(rows[0]), height * len(rows)))
    for y, row in enumerate(rows):
        for x, panel in enumerate(row):
            grid.paste(panel, (x * width, y * height))
    return grid
