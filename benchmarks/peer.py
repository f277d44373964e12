"""Time to OpenSplat's held-out PSNR on the CPU, on the same pixels, start-up included.

Each method trains ever longer whole runs, with default settings, until one scores as well as the peer.
Without --opensplat the peer's figures are recorded ones, which hold only for Mip-NeRF 360's bonsai at 399 pixels.

    python -m benchmarks.peer bonsai --opensplat ~/OpenSplat/build/opensplat
"""

import argparse
import tempfile
from pathlib import Path

from PIL import Image
from scipy.spatial.transform import Rotation

from benchmarks.processes import impasto, measure
from impasto import load_capture
from impasto.capture import Capture
from tests.capture.builders import make_binary

_RECORDED_PSNR, _RECORDED_SECONDS = 25.15, 796.0
# By default it almost stops updating half-way through, which costs it several dB.
_PEER_OPTIONS = "--cpu", "-n", 2000, "--densify-until", 1600, "--sh-degree-interval", 400
_STEPS = 200, 300, 400, 500, 700, 1000, 1400, 2000, 3000, 4500, 7000
_TEST_EVERY = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--opensplat", type=Path, metavar="BINARY")
    parser.add_argument("--downscale", type=float, default=2)
    parser.add_argument("--methods", nargs="+", default=["mcmc", "fourier"])
    arguments = parser.parse_args()
    protocol = "--downscale", arguments.downscale, "--test-every", _TEST_EVERY

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.opensplat:
            capture = load_capture(arguments.capture, downscale=arguments.downscale, test_every=_TEST_EVERY)
            _write_training_views(capture, folder / "views")
            seconds = measure(arguments.opensplat, folder / "views", *_PEER_OPTIONS, "-o", folder / "peer.ply").seconds
            psnr = impasto("eval", folder / "peer.ply", arguments.capture, *protocol)[0]["psnr"]
            print(f"OpenSplat, measured here: {psnr:.2f} dB in {seconds:.0f} s", flush=True)
        else:
            psnr, seconds = _RECORDED_PSNR, _RECORDED_SECONDS
            print(f"OpenSplat, recorded on another machine (2 Zen 3 cores): {psnr:.2f} dB in {seconds:.0f} s")

        for method in arguments.methods:
            training = "train", arguments.capture, "-o", folder / "run", "--overwrite", "--device", "cpu", *protocol
            impasto(*training, "--method", method, "--steps", 60)  # compiles the kernels
            for steps in _STEPS:
                _, took = impasto(*training, "--method", method, "--steps", steps)
                reached = impasto("eval", folder / "run", arguments.capture)[0]["psnr"]
                verdict = f": {seconds / took.seconds:.0f} times as fast" if reached >= psnr else ""
                print(f"{method}, {steps} steps: {reached:.2f} dB in {took.seconds:.1f} s{verdict}", flush=True)
                if verdict:
                    break


def _write_training_views(capture: Capture, folder: Path) -> None:
    """As a binary COLMAP model of undistorted, reduced and losslessly stored photos."""
    model, images = folder / "sparse" / "0", folder / "images"
    model.mkdir(parents=True)
    images.mkdir()
    lines = {"cameras": [], "images": [], "points3D": []}
    for index, view in enumerate(capture.train, start=1):
        camera, name = view.camera, f"{index:05}.png"
        Image.fromarray(view.rgb((0, 0, 0))).save(images / name)
        pose = *Rotation.from_matrix(camera.rotation).as_quat(scalar_first=True), *camera.cam_from_world[:3, 3]
        lens = camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy
        lines["cameras"].append((index, "PINHOLE", *lens))
        lines["images"] += [(index, *pose, index, name), ()]
    for index, (point, colour) in enumerate(zip(capture.points, capture.point_colours, strict=True), start=1):
        lines["points3D"].append((index, *point, *colour, 0))
    for name, rows in lines.items():
        (model / f"{name}.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    make_binary(model)


if __name__ == "__main__":
    main()
