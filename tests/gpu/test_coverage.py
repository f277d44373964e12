"""No lane program escapes the reference. A new one fails here until a comparison that runs it is listed."""

import torch

from impasto.lanes import Program
from impasto.primitives import Gaussian
from impasto.textures import PerPrimitive
from impasto.training.densify.adaptive import Adaptive
from tests import test_photometric, test_table
from tests.gpu.catalogue import lane_programs
from tests.mesh import test_fusion_kernels, test_opacity_field
from tests.raster import test_contract
from tests.raster.agreement import assert_agrees
from tests.scenes import SmallNeural, random_scene
from tests.textures import test_sparsity
from tests.training import test_adam, test_filtering, test_geometry_losses, test_photos, test_update


def compare_with_references(device: torch.device) -> None:
    test_adam.test_steps_match_the_reference(False, device)
    test_filtering.test_a_filter_follows_the_finest_pixel_that_sees_its_splat(device)
    test_fusion_kernels.test_colours_match_the_reference(device)
    test_fusion_kernels.test_distances_match_the_reference(0.3, device)
    test_opacity_field.test_light_matches_the_reference(device)
    for painter in SmallNeural, PerPrimitive:
        test_sparsity.test_splats_in_view_are_pulled_towards_no_texture(painter, device)
    test_contract.test_all_outputs_together(Gaussian, device)
    assert_agrees(random_scene(Gaussian(), device).textured(PerPrimitive, planes=0, least_weight=1.0), ["rgb"])
    test_geometry_losses.test_gradients_reach_the_fields({"normal", "depth", "distortion"}, device)
    test_photometric.test_sizes_at_the_edges_of_strips_and_bands((1, 1), device)
    test_photos.test_a_reduced_photo_holds_the_means_of_whole_squares(2, 4, device)
    test_table.test_take_gathers_rows_and_gives_zeros_for_minus_one([-1, 5, -1], device)
    test_update.test_splats_in_view_take_a_step_of_adam_and_the_rest_are_untouched(
        Gaussian(), Adaptive(absolute_gradient=True), device
    )


def test_every_program_is_held_to_a_reference(target_name, device, monkeypatch):
    ran, call = set(), Program.__call__

    def watched(program, tasks, *arguments, **choices):
        if tasks:
            ran.add(program)
        call(program, tasks, *arguments, **choices)

    monkeypatch.setattr(Program, "__call__", watched)
    compare_with_references(device)
    programs = lane_programs(target_name)
    assert ran and ran <= set(programs.values()), "a program that is not at the top of a module was not found"
    assert [name for name, program in programs.items() if program not in ran] == []
