"""The papers' own recipes, as settings. Where Fourier Splatting gives no value, that of the work it builds on."""

from impasto.errors import ImpastoError

PUBLISHED_STEPS = 30_000

_ALL = {
    "plain_adam": True,
    "random_background": False,
    "first_reduction": 1,
    "sh_every": 1000 / PUBLISHED_STEPS,
    "start.budget_share": 1,
    "start.whole_object": False,
    "start.random_points": 100_000,
    "rates.means": 1.6e-4,
    "rates.means_decay": 0.01,
    "rates.final_share": 1,
    "rates.quats": 1e-3,
    "rates.opacity_logits": 0.05,
    "rates.sh_dc": 2.5e-3,
    "rates.sh_rest": 1.25e-4,
    "losses.ssim": 0.2,
    "losses.geometry_every": 1,
    "densifier.start": 500 / PUBLISHED_STEPS,
}
_ADAPTIVE = {
    "start.opacity": 0.1,
    "start.size": 1,
    "rates.log_scales": 5e-3,
    "densifier.stop": 0.5,
    "densifier.threshold": 2e-4,
    "densifier.absolute_gradient": False,
    "densifier.split_size": 0.01,
    "densifier.min_opacity": 0.005,
    "densifier.max_size": 0.1,
    "densifier.min_views": 0,
}
_RELOCATING = {
    "densifier.stop": 25_000 / PUBLISHED_STEPS,
    "densifier.angle_penalty": 0,
    "densifier.clone_shrink": 1,
    "densifier.error_power": 0,
}
_METHODS = {
    "3dgs": _ADAPTIVE,
    "2dgs": {
        **_ADAPTIVE,
        "primitive.dilation": 0,
        "primitive.low_pass": True,
        "densifier.min_opacity": 0.05,
        "losses.normal": 0.05,
        "losses.geometry_from": 7000 / PUBLISHED_STEPS,
    },
    "gof": {
        **_ADAPTIVE,
        "densifier.absolute_gradient": True,
        "densifier.min_opacity": 0.05,
        "densifier.clone_noise": 1,
        "densifier.min_weight": 0,
        "filter_variance": 0.2,
        "losses.normal": 0.05,
        "losses.distortion": 0.25,  # 100 on the paper's mapped depth, with the cameras 4 units from the subject
        "losses.geometry_from": 0.5,
    },
    "mcmc": {
        **_RELOCATING,
        "start.opacity": 0.5,
        "start.size": 0.1,
        "rates.log_scales": 5e-3,
        "densifier.growth": 0.05,
        "densifier.min_opacity": 0.005,
        "densifier.opacity_penalty": 0.01,
        "densifier.clone_noise": 0,
        "densifier.min_views": 0,
    },
    "fourier": {
        **_RELOCATING,
        "primitive.dilation": 0,
        "primitive.cartesian": False,
        "primitive.dome": False,
        "primitive.keep_area": False,
        "primitive.outside_feeds_radius": False,
        "unfreeze_at": 600 / PUBLISHED_STEPS,
        "margin": 0.5,
        "margin_every": 1,
        "level_every": 0,
        "losses.normal": 1e-4,
        "losses.geometry_from": 5000 / PUBLISHED_STEPS,
        "start.opacity": 0.28,
        "start.size": 0.73,  # which makes the radius twice the distance to the nearest points
        "rates.opacity_logits": 0.014,
        "rates.log_radii": 5e-3,
        "rates.log_aspects": 0,
        "rates.log_sigmas": 8e-4,
        "rates.amplitudes": 5e-3,
        "rates.phases": 1e-2,
        "densifier.start": 999 / PUBLISHED_STEPS,
        "densifier.growth": 0.3,
        "densifier.min_opacity": 0.014,
        "densifier.min_weight": 0.022,
        "densifier.min_views": 2,
        "densifier.opacity_penalty": 0.0055,
        "densifier.clone_noise": 0.3,
        "densifier.split_share": 0.5,
        "densifier.split_threshold": 4e-4,
        "densifier.rank_by_sum": False,
        "densifier.split_offset": 0.25,
        "densifier.split_squeeze": 1,
        "densifier.lobes": True,
        "densifier.lobe_pixels": 24,
    },
}
_LEAST_ROUNDS = 5  # between resets
_ADAPTIVE_PERIODS = {"densifier.every": 100, "densifier.reset_every": 3000}
_PERIODS = dict.fromkeys(["3dgs", "2dgs", "gof"], _ADAPTIVE_PERIODS)
_PERIODS |= {"mcmc": {"densifier.every": 100}, "fourier": {"densifier.every": 500}}


def published_settings(method: str, steps: int) -> dict[str, object]:
    """Periods in steps shrink with the run, as the rest of the schedule does."""
    if method not in _METHODS:
        raise ImpastoError(f"{method} is in no paper. Leave out --paper, or choose one of: {', '.join(_METHODS)}.")
    periods = {key: max(round(period * steps / PUBLISHED_STEPS), 1) for key, period in _PERIODS[method].items()}
    if "densifier.reset_every" in periods:
        # Opacities need their published time to recover before the next pruning, however short the run.
        every = periods["densifier.every"] = _ADAPTIVE_PERIODS["densifier.every"]
        periods["densifier.reset_every"] = every * max(round(periods["densifier.reset_every"] / every), _LEAST_ROUNDS)
    return {**_ALL, **_METHODS[method], **periods}
