import itertools

import numpy as np
import pytest
from texture.mosaics import clicks, mosaic, texture, volume

from topovote.metrics import weighted_dice
from topovote.texture import fuzzy_segment, segment

VOLUME, TRUTH = volume((48, 48, 48))
SMALL, SMALL_TRUTH = volume((12, 24, 32), [(0, 0, 0), (1.5, 1.5, 1.5)])


def test_textures_that_differ_only_along_z():
    assert weighted_dice(segment(VOLUME, n_classes=2), TRUTH) > 0.96
    assert weighted_dice(segment(VOLUME[20], n_classes=2), TRUTH[20]) < 0.9


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_every_axis_is_measured(order):
    image, truth = VOLUME.transpose(order), TRUTH.transpose(order)
    assert np.mean(segment(image, clicks(truth)) == truth) > 0.96


def test_spacing_keeps_windows_within_thick_slices():
    rng = np.random.default_rng(0)
    truth = np.array([1, 1, 1, 2, 2, 2] * 2)[:, None, None] * np.ones((64, 64), int)
    image = np.choose(truth - 1, [texture(truth.shape, (0, b, b), rng) for b in (0.8, 1.4)])
    markers = np.zeros_like(truth)
    markers[:, 32, 32] = truth[:, 32, 32]
    thick = fuzzy_segment(image, markers, spacing=(6, 0.7, 0.7))
    assert np.mean(thick.labels == truth) > 0.99
    assert np.mean(segment(image, markers) == truth) < 0.95
    np.testing.assert_array_equal(segment(image, markers, spacing=(60, 7, 7)), thick.labels)


def test_a_short_last_axis_is_channels_and_a_single_slice_is_an_image():
    assert segment(VOLUME[..., :4], n_classes=2).shape == (48, 48)
    assert segment(VOLUME[..., :4, None], n_classes=2).shape == (48, 48, 4)
    assert segment(np.stack([SMALL, SMALL[::-1]], -1), n_classes=2).shape == SMALL.shape
    image, truth = mosaic("halves", (96, 160))
    assert weighted_dice(segment(image[None], n_classes=2)[0], truth) > 0.97


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("affinity", ["skew", "gaussian", "adaptive_gaussian"])
def test_every_method_finds_a_step_in_a_masked_volume(preset, affinity):
    image = np.random.default_rng(0).normal(70 * SMALL_TRUTH, 6)
    mask = np.ones(image.shape, bool)
    mask[:, -6:, :6] = False
    for seeds in ({"markers": clicks(SMALL_TRUTH)}, {"n_classes": 2}):
        labels = segment(image, mask=mask, preset=preset, affinity=affinity, **seeds)
        assert weighted_dice(labels[mask], SMALL_TRUTH[mask]) > 0.9
        assert not labels[~mask].any()


def _ball(shape):
    offsets = np.indices(shape).T / np.subtract(shape, 1) - 0.5
    return np.linalg.norm(offsets, axis=-1).T < 0.45


@pytest.mark.parametrize("case", [mosaic("halves"), (VOLUME, TRUTH)], ids=["2D", "3D"])
def test_what_lies_outside_the_mask_changes_nothing(case):
    image, truth = case
    mask = _ball(image.shape)
    result = fuzzy_segment(image, n_classes="auto", mask=mask)
    assert result.label_values.tolist() == [1, 2]
    assert weighted_dice(result.labels[mask], truth[mask]) > 0.95
    for values in (result.labels, result.strength, result.owners.any(axis=0)):
        np.testing.assert_array_equal(values > 0, mask)
    assert not result.markers[~mask].any()
    for other in (np.where(mask, image, np.nan), np.ma.array(image * mask, mask=~mask)):
        np.testing.assert_array_equal(segment(other, n_classes="auto", mask=mask), result.labels)


def test_a_piece_of_the_mask_without_marks_is_labelled_by_its_texture():
    image, truth = mosaic("halves")
    mask, markers = np.ones(image.shape, np.uint8), np.zeros(image.shape, np.uint8)
    mask[120:140] = 0
    markers[60, 40], markers[60, 200], markers[130, 200] = 1, 2, 1  # the last is passed over
    result = fuzzy_segment(image, markers, mask=mask)
    assert np.mean(result.labels[140:] == truth[140:]) > 0.97
    assert not result.strength[120:].any()


def test_any_number_of_threads_gives_the_same_volume():
    mask = _ball(VOLUME.shape)
    for seeds in ({"n_classes": "auto"}, {"markers": clicks(TRUTH * mask) * mask}):
        runs = [segment(VOLUME, mask=mask, threads=count, **seeds) for count in (1, 3, 16)]
        assert all(itertools.starmap(np.array_equal, itertools.pairwise(runs)))
