"""Every command's options."""

import re
from argparse import Action, ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any, NoReturn

from impasto.errors import ImpastoError

_CAPTURE = "a folder of photos with a COLMAP model or a transforms.json"
_MODEL = "a run folder, a .safetensors model file, an .imp stream or a standard .ply"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ImpastoError(f"{message}.\nSee `{self.prog} --help`.")


class _ShowVersion(Action):
    def __call__(self, parser: ArgumentParser, *arguments: Any, **named: Any) -> None:
        from importlib.metadata import version  # slow to import

        print("impasto", version("impasto"))
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="impasto", description="Radiance fields from photos. To see it work, run `impasto demo`.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for add_options, name, summary in (
        (_demo, "demo", "generate a small scene, train on it, and write a picture"),
        (_inspect, "inspect", "report what a capture holds and what looks wrong with it"),
        (_train, "train", "train a model on a capture"),
        (_eval, "eval", "score a model on held-out photos"),
        (_render, "render", "draw a model from a capture's cameras"),
        (_mesh, "mesh", "extract a coloured triangle mesh from a model"),
        (_pack, "pack", "write a small stream, of which any prefix is a model"),
        (_export, "export", "write a model for other viewers"),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
        add_options(command)
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=_path, default="impasto-demo", metavar="RUN", help="(%(default)s)")
    _training(parser)
    _hardware(parser)


def _inspect(parser: ArgumentParser) -> None:
    parser.add_argument("capture", type=_path, metavar="CAPTURE", help=_CAPTURE)
    _loading(parser, size="1", split="a few")


def _train(parser: ArgumentParser) -> None:
    parser.add_argument("capture", type=_path, nargs="?", metavar="CAPTURE", help=_CAPTURE)
    parser.add_argument("-o", "--output", type=_path, required=True, metavar="RUN", help="the folder for this run")
    _training(parser)
    parser.add_argument(
        "--from",
        dest="origin",
        type=_path,
        metavar="RUN",
        help="start from what another run or a model file has learnt, with its method, capture and texture",
    )
    parser.add_argument("--resume", action="store_true", help="carry on with RUN; no other option need be repeated")
    _loading(parser, size="to fit 1024 pixels on the CPU, 2048 on a GPU", split="a few")
    _background(parser, "black, or white behind transparent photos")
    _hardware(parser)


def _eval(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL", help=_MODEL)
    parser.add_argument("capture", type=_path, metavar="CAPTURE", help=_CAPTURE)
    _drawing(parser)
    for flag, form, text in (
        ("--lpips", "standard", "add LPIPS on VGG-16; needs the lpips extra"),
        ("--lpips-3dgs", "3dgs", "the same, with inputs in [0, 1] as in the 3DGS paper"),
    ):
        parser.add_argument(flag, dest="lpips", action="store_const", const=form, help=text)


def _render(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL", help=_MODEL)
    parser.add_argument("--cameras", dest="capture", type=_path, required=True, metavar="CAPTURE", help=_CAPTURE)
    parser.add_argument("-o", "--output", type=_path, required=True, metavar="DIR", help="the folder for the images")
    parser.add_argument(
        "--outputs",
        type=lambda names: names.split(","),
        default="rgb",
        metavar="LIST",
        help="any of rgb,depth,median_depth,normal,alpha (%(default)s)",
    )
    _drawing(parser)


def _mesh(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL", help=_MODEL)
    parser.add_argument("-o", "--output", type=_path, required=True, metavar="FILE", help="a .ply, .glb or .obj")
    parser.add_argument(
        "--cameras",
        dest="capture",
        type=_path,
        metavar="CAPTURE",
        help="the capture whose training views and object masks to use (the model's own cameras)",
    )
    parser.add_argument(
        "--method",
        choices=["fusion", "tetrahedra"],
        help="fuse rendered depth, or mesh the opacity field of 3D Gaussians (tetrahedra for gof, otherwise fusion)",
    )
    fusion, tetrahedra = (parser.add_argument_group(f"with --method {name}") for name in ("fusion", "tetrahedra"))
    fusion.add_argument(
        "--space",
        choices=["auto", "bounded", "contracted"],
        help="voxels of one size, or larger ones far from the subject (auto)",
    )
    for flag, number, metavar, text in (
        ("--radius", float, "LENGTH", "where a bounded mesh ends, or contracted voxels start to grow (from the depth)"),
        ("--voxel-size", float, "LENGTH", "in the capture's units (a pixel at the subject, if --max-voxels allows)"),
        ("--max-voxels", int, "N", "bounds the memory and the size of the mesh (50000000)"),
        ("--truncation", float, "VOXELS", "more copes with noisy depth, and less keeps thin parts thin (10)"),
    ):
        fusion.add_argument(flag, type=number, metavar=metavar, help=text)
    tetrahedra.add_argument(
        "--max-points", type=int, metavar="N", help="bounds the time and the memory; a splat gives 9 (1000000)"
    )
    for flag, kind, metavar, text in (
        ("--max-depth", float, "LENGTH", "a view ignores what is deeper (no limit)"),
        ("--min-faces", int, "N", "drop loose pieces with fewer faces (500)"),
        ("--against", _path, "REFERENCE", "score the mesh against a mesh, a point cloud or DTU's ground truth"),
        ("--threshold", float, "LENGTH", "the distance within which a point counts for the F-score"),
    ):
        parser.add_argument(flag, type=kind, metavar=metavar, help=text)
    _loading(parser, size="as in training", split="as in training")
    _background(parser, "as in training")
    _hardware(parser)


def _pack(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL", help=_MODEL)
    parser.add_argument("-o", "--output", type=_path, required=True, metavar="FILE", help="an .imp")
    parser.add_argument(
        "--max-bytes", type=_bytes, metavar="N", help="the best stream of at most this size, as 500k or 2M"
    )
    parser.add_argument("--ladder", action="store_true", help="list the end of each chunk, and the PSNR there")
    parser.add_argument(
        "--cameras",
        dest="capture",
        type=_path,
        metavar="CAPTURE",
        help="the capture whose views it should serve best, and whose held-out photos score --ladder (as in training)",
    )
    _loading(parser, size="as in training", split="as in training")
    _background(parser, "as in training")
    _hardware(parser)


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL", help=_MODEL)
    parser.add_argument(
        "-o", "--output", type=_path, required=True, metavar="FILE", help="a .ply, .safetensors or .imp"
    )


def _training(parser: ArgumentParser) -> None:
    parser.add_argument("--texture", metavar="NAME", help="none, neural or per-primitive (none)")
    parser.add_argument("--method", metavar="NAME", help="fourier, mcmc, 3dgs, 2dgs, 2dgs-mcmc or gof (fourier)")
    parser.add_argument("--paper", action="store_true", help="the published recipe, without our improvements")
    parser.add_argument("--steps", type=int, metavar="N", help="the length of the run (to suit the device)")
    parser.add_argument("--budget", type=int, metavar="N", help="the most splats to use (to suit the device)")
    parser.add_argument("--seed", type=int, metavar="N", help="(0)")
    parser.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any setting of the method; a run's run.json lists them all",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the run in RUN")


def _drawing(parser: ArgumentParser) -> None:
    parser.add_argument("--split", choices=["test", "train", "all"], default="test", help="which views (%(default)s)")
    parser.add_argument(
        "--frequencies",
        type=_frequencies,
        metavar="K",
        help="a Fourier model's level of detail: 1 to 6, or auto for size on screen (6)",
    )
    _loading(parser, size="as in training", split="as in training")
    _background(parser, "as in training")
    _hardware(parser)


def _loading(parser: ArgumentParser, size: str, split: str) -> None:
    parser.add_argument("--downscale", type=float, metavar="F", help=f"divide the sides of the photos by F ({size})")
    parser.add_argument(
        "--test-every",
        type=int,
        metavar="N",
        help=f"hold out views 0, N, 2N... in name order, or none if 0; a capture's own split wins ({split})",
    )
    parser.add_argument("--images", metavar="FOLDER", help="another folder of the capture's photos, such as images_2")


def _background(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--background", type=_colour, metavar="COLOUR", help=f"a name, #rrggbb or R,G,B ({default})")


def _hardware(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="cpu or cuda (a GPU if there is one)")
    parser.add_argument("--threads", type=_threads, metavar="N", help="(one for each core)")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _threads(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1024):
        raise ArgumentTypeError(f"'{text}' is not a whole number from 1 to 1024")
    return int(text)


def _frequencies(text: str) -> int | str:
    if not (text == "auto" or text.isdecimal()):
        raise ArgumentTypeError(f"'{text}' is not a whole number, or auto")
    return text if text == "auto" else int(text)


def _bytes(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)b?", text.lower())):
        raise ArgumentTypeError(f"'{text}' is not a size such as 750000, 750k or 0.75M")
    return round(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]])


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"'{text}' is not of the form KEY=VALUE")
    return key, value


def _colour(text: str) -> tuple[float, ...]:
    from PIL.ImageColor import getrgb  # slow to import

    try:
        colour = tuple(map(float, text.split(","))) if "," in text else tuple(part / 255 for part in getrgb(text))
    except ValueError:
        colour = ()
    if len(colour) != 3 or not all(0 <= part <= 1 for part in colour):
        raise ArgumentTypeError(f"'{text}' is not a colour's name, #rrggbb, or R,G,B from 0 to 1")
    return colour
