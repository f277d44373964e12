from dataclasses import replace

import numpy as np
import pytest
import torch

from impasto import ImpastoError, load_model, render
from impasto.primitives import FourierSurfel, Gaussian, RayGaussian
from tests.formats.models import FRAME, description, model_and_camera


def standard_order(rest):
    first, last = "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2", "opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"
    return [*first.split(), *(f"f_rest_{k}" for k in range(rest)), *last.split()]


def exported(model, folder):
    """The columns of its PLY in file order, read without the library."""
    model.save(folder / "ours.ply")
    header, body = (folder / "ours.ply").read_bytes().split(b"end_header\n", 1)
    lines = header.decode("ascii").splitlines()
    assert lines[:2] == ["ply", "format binary_little_endian 1.0"]
    assert f"element vertex {len(model)}" in lines
    names = [line.removeprefix("property float ") for line in lines if line.startswith("property")]
    return dict(zip(names, np.frombuffer(body, "<f4").reshape(len(model), len(names)).T, strict=True))


def write_foreign(path, columns, form="binary_little_endian", kind="float", comment="another tool", newline="\n"):
    rows = np.stack(list(columns.values()), axis=1)
    header = ["ply", f"format {form} 1.0", f"comment {comment}", f"element vertex {len(rows)}"]
    header += [*(f"property {kind} {name}" for name in columns), "end_header", ""]
    if form == "ascii":
        body = "".join(" ".join(map(str, row)) + newline for row in rows).encode()
    else:
        body = rows.astype((">" if "big" in form else "<") + kind[0]).tobytes()
    path.write_bytes(newline.join(header).encode() + body)
    return path


def assert_same_picture(model, other, camera):
    picture = render(model, camera).rgb
    assert picture.std() > 0.1
    assert (render(other, camera, background=model.background).rgb - picture).abs().mean() < 1e-4


def test_the_file_is_standard_and_in_the_captures_frame(tmp_path):
    model, _ = model_and_camera(Gaussian(), sh_degree=3)
    columns, own = exported(model, tmp_path), {name: field.numpy() for name, field in model.splats.fields().items()}
    assert list(columns) == standard_order(45)
    expected = [
        FRAME.origin + FRAME.scale * own["means"],
        np.zeros((len(model), 3)),
        own["sh_dc"],
        own["sh_rest"].reshape(-1, 15, 3).transpose(0, 2, 1).reshape(-1, 45),  # all of red first
        own["opacity_logits"],
        own["log_scales"] + np.log(FRAME.scale),
        own["quats"],
    ]
    np.testing.assert_allclose(np.stack(list(columns.values()), axis=1), np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize(("count", "sh_degree"), [(0, 1), (1, 0), (45, 2), (45, 3)])
def test_round_trip(count, sh_degree, tmp_path):
    model, _ = model_and_camera(Gaussian(antialias=True), count=count, sh_degree=sh_degree)
    model.save(tmp_path / "a.ply")
    loaded = load_model(tmp_path / "a.ply")
    assert description(loaded) == description(model)
    torch.testing.assert_close(loaded.splats.fields(), model.splats.fields())


@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {"form": "binary_big_endian"},
        {"kind": "double"},
        {"form": "ascii"},
        {"form": "ascii", "newline": "\r\n"},
        {"comment": 'impasto {"mangled'},
        {"comment": "written by an element of a property tool"},
    ],
    ids=str,
)
def test_the_picture_survives_another_tool(dialect, tmp_path):
    model, camera = model_and_camera(Gaussian(antialias=False))
    columns = exported(model, tmp_path)
    assert_same_picture(model, load_model(tmp_path / "ours.ply"), camera)
    shuffled = {name: columns[name] for name in sorted(columns) if name[0] != "n"} | {"extra": columns["x"]}
    assert_same_picture(model, load_model(write_foreign(tmp_path / "theirs.ply", shuffled, **dialect)), camera)


def test_a_filter_is_baked_into_the_standard_columns(tmp_path):
    model, camera = model_and_camera(RayGaussian(), sizes=(0.7, 2.0))
    model = model.with_fields(log_filters=model.splats["log_scales"].mean(dim=1, keepdim=True))
    columns = exported(model, tmp_path)
    assert list(columns) == standard_order(9)
    assert_same_picture(model, load_model(tmp_path / "ours.ply"), camera)

    # Other tools draw the same ellipsoids by an affine projection.
    theirs = replace(load_model(write_foreign(tmp_path / "theirs.ply", columns)), primitive=Gaussian(dilation=0.0))
    assert (render(theirs, camera, background=model.background).rgb - render(model, camera).rgb).abs().mean() < 2e-3


def test_another_tools_antialiasing_is_followed(tmp_path):
    columns = dict.fromkeys(standard_order(0), np.ones(2))
    assert load_model(write_foreign(tmp_path / "a.ply", columns, comment="SplatRenderMode: mip")).primitive.antialias


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["x", "y", "z"], "point cloud"),
        ([name for name in standard_order(0) if name != "scale_2"], "2DGS"),
        (standard_order(72), "72 f_rest"),
        (["packed_position", "packed_rotation"], "compressed"),
    ],
)
def test_other_contents_are_refused_with_the_reason(names, message, tmp_path):
    with pytest.raises(ImpastoError, match=rf"a\.ply.*{message}"):
        load_model(write_foreign(tmp_path / "a.ply", dict.fromkeys(names, np.ones(2))))


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
@pytest.mark.parametrize("kept", [0, 2, 70, -10, -68])
def test_a_file_that_was_cut_short_is_refused(form, kept, tmp_path):
    path = write_foreign(tmp_path / "a.ply", dict.fromkeys(standard_order(0), np.ones(3)), form)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ImpastoError, match=r"a\.ply is damaged"):
        load_model(path)


def test_a_fourier_model_is_not_passed_off_as_gaussians(tmp_path):
    with pytest.raises(ImpastoError, match="only Gaussians"):
        model_and_camera(FourierSurfel())[0].save(tmp_path / "a.ply")
    assert not list(tmp_path.iterdir())
