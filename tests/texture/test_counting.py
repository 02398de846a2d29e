import numpy as np
import pytest
from skimage import data
from texture.mosaics import BLURS, mosaic, texture, volume

from topovote.metrics import weighted_dice
from topovote.texture import segment


@pytest.mark.parametrize("name", ["halves", "quad", "rings", "chequer"])
def test_the_count_is_found(name):
    image, truth = mosaic(name, (384, 384))
    labels = segment(image, n_classes="auto")
    assert np.array_equal(np.unique(labels), np.unique(truth))
    assert weighted_dice(labels, truth) > 0.96


@pytest.mark.parametrize("shape", [(9, 9), (64, 64), (300, 200), (40, 40, 40)])
def test_one_texture_gives_one_class(shape):
    for blur in (0, 2):
        image = texture(shape, blur, np.random.default_rng(0))
        assert np.all(segment(image, n_classes="auto") == 1)


def test_two_photographs_that_are_much_alike():
    image = np.hstack([data.grass()[:, :256], data.gravel()[:, 256:]])
    assert [segment(image, n_classes="auto", rng=seed).max() for seed in range(3)] == [2, 2, 2]


def test_uneven_light_is_no_second_texture():
    image = texture((384, 384), BLURS[3], np.random.default_rng(0)) + np.linspace(0, 60, 384)
    assert np.all(segment(image, n_classes="auto") == 1)


def test_patches_that_are_all_alike():
    assert np.all(segment(np.indices((64, 64))[0] % 2, n_classes="auto", patch_size=32) == 1)


def test_three_textures_in_a_volume():
    image, truth = volume((48, 48, 72), [(0, 1, 1), (2.5, 1, 1), (0, 0, 0)])
    labels = segment(image, n_classes="auto")
    assert labels.max() == 3
    assert weighted_dice(labels, truth) > 0.95


def test_more_classes_than_the_first_try_has():
    truth = np.arange(24).reshape(4, 6).repeat(128, 0).repeat(128, 1)
    image = np.random.default_rng(0).normal(10 * (truth * 7 % 24), 2 + truth % 4)
    assert segment(image, n_classes="auto").max() == 24
