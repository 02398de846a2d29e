import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fusion.processes import run_python
from texture.mosaics import clicks, mosaic
from threadpoolctl import threadpool_info

import topovote as tv
from topovote.metrics import weighted_dice
from topovote.texture import fuzzy_segment, segment

IMAGE, TRUTH = mosaic("halves", (96, 160))
MARKERS = clicks(TRUTH)
STEPS = np.clip(np.random.default_rng(0).normal(70 * TRUTH, 6), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", ["quad", "rings", "chequer"])
def test_automatic_seeds(name):
    image, truth = mosaic(name, (384, 384))
    labels = segment(image, n_classes=truth.max())
    assert np.array_equal(np.unique(labels), np.unique(truth))
    assert weighted_dice(labels, truth) > 0.96


@pytest.mark.parametrize("name", ["quad", "rings"])
@pytest.mark.parametrize("context", [None, 0])
def test_one_click_each(name, context):
    image, truth = mosaic(name, (384, 384))
    assert np.mean(segment(image, clicks(truth), context=context) == truth) > 0.96


def test_scribbles_keep_their_labels_and_dtype():
    markers = np.zeros(IMAGE.shape, np.int32)
    markers[10:80, 20], markers[40:50, 100:150] = 70000, 3
    labels = segment(IMAGE, markers)
    assert labels.dtype == np.int32
    assert np.array_equal(labels[markers > 0], markers[markers > 0])
    assert np.mean(labels == np.where(TRUTH == 1, 70000, 3)) > 0.97


def test_a_further_seed_claims_a_separate_piece():
    image, truth = mosaic("rings", (384, 384))
    image[truth == 1] = np.roll(image, (192, 192), (0, 1))[truth == 1]  # the corners' texture
    markers = clicks(truth)
    markers[markers == 1] = 0
    first = fuzzy_segment(image, markers)
    assert np.mean(first.labels[truth == 1] == 3) < 0.1
    first.markers[192, 192] = 3
    assert np.mean(segment(image, first.markers)[truth == 1] == 3) > 0.9


def test_found_seeds_give_the_segmentation_again():
    image, _ = mosaic("quad")
    found = fuzzy_segment(image, n_classes=5)
    assert found.windows == (15,) * 5
    assert np.all(found.strength[found.markers > 0] == 1)
    assert np.all(np.take_along_axis(found.memberships, found.labels[None] - 1, 0) > 0)
    assert np.mean(segment(image, found.markers) == found.labels) > 0.99


def test_a_small_object_is_not_lost_to_the_sketch():
    image, truth = mosaic("halves", (512, 512))
    image[100:125, 400:425] //= 8
    markers = clicks(truth)
    markers[105:120, 405:420] = 3
    small = segment(image, markers, model_size=15) == 3
    assert small[100:125, 400:425].mean() > 0.7
    assert small.sum() < 1200


def test_the_number_format_does_not_matter():
    expected = segment(IMAGE, n_classes=2)
    for image in (
        IMAGE * np.uint16(257),
        (IMAGE * np.uint16(16)).astype(">u2"),
        IMAGE.astype(np.int16) - 1000,
        IMAGE / np.float32(255),
        (IMAGE - 128.0) * 1e306,
        np.asfortranarray(IMAGE),
        np.dstack([IMAGE] * 3 + [np.full_like(IMAGE, 255)]),
    ):
        np.testing.assert_array_equal(segment(image, n_classes=2), expected)


def test_a_hot_pixel_does_not_flatten_the_image():
    image = IMAGE.astype(np.float32)
    image[5, 5] = 1e9
    assert weighted_dice(segment(image, n_classes=2), TRUTH) > 0.97


def test_colours_of_equal_brightness():
    grey = np.random.default_rng(0).integers(60, 190, TRUTH.shape)
    image = np.stack([grey + 10 * TRUTH, grey - 10 * TRUTH, grey]).astype(np.uint8)
    labels = segment(image, n_classes=2, channel_axis=0)
    assert weighted_dice(labels, TRUTH) > 0.98
    np.testing.assert_array_equal(segment(np.moveaxis(image, 0, -1), n_classes=2), labels)
    np.testing.assert_array_equal(segment(image / 255, n_classes=2, channel_axis=0), labels)


def test_forty_objects():
    truth = np.arange(1, 41).reshape(5, 8).repeat(64, 0).repeat(64, 1)
    image = np.random.default_rng(0).normal(6 * (truth * 7 % 41), 3)
    markers = np.zeros_like(truth)
    markers[32::64, 32::64] = truth[32::64, 32::64]
    assert np.mean(segment(image, markers) == truth) > 0.95
    assert weighted_dice(segment(image, n_classes=40), truth) > 0.9


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("affinity", ["skew", "gaussian", "adaptive_gaussian"])
@pytest.mark.parametrize("seeds", [{"markers": MARKERS}, {"n_classes": 2}], ids=["given", "auto"])
def test_every_method_finds_a_step(preset, affinity, seeds):
    assert weighted_dice(segment(STEPS, preset=preset, affinity=affinity, **seeds), TRUTH) > 0.9


@pytest.mark.parametrize("affinity", ["skew", "adaptive_gaussian"])
def test_scale_rules(affinity):
    image = np.full((80, 160), 200, np.uint8)
    image[:, 80:] = np.kron(np.indices((10, 10)).sum(axis=0) % 2, np.ones((8, 8))) * 100
    markers = np.zeros_like(image)
    markers[[20, 60], 30], markers[[20, 28], 100] = 1, 2

    def windows(rule):
        return fuzzy_segment(image, markers, preset="paper", affinity=affinity, window=rule).windows

    assert windows("consecutive") == (3, 3)
    assert windows("clicks")[0] == 3
    assert windows("clicks")[1] >= 9


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("affinity", ["skew", "adaptive_gaussian"])
def test_footprints(preset, affinity):
    def run(**options):
        return fuzzy_segment(STEPS, MARKERS, preset=preset, affinity=affinity, **options)

    disk = np.hypot(*np.indices((9, 9)) - 4) <= 4
    named = run(window=9, footprint="disk")
    for same in (run(footprint=disk), run(window=9, footprint=lambda side: disk)):
        np.testing.assert_array_equal(same.strength, named.strength)
        assert same.windows == (9, 9)
    assert not np.array_equal(run(window=9).strength, named.strength)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_results_repeat_on_any_thread_count_and_instruction_set(preset):
    image, _ = mosaic("quad", (150, 200))
    expected = fuzzy_segment(image, n_classes=5, preset=preset, rng=7, threads=1).memberships
    for threads, name in zip(itertools.count(2), tv.build_info()["instruction_sets"]):
        with tv.use_instruction_set(name):
            again = fuzzy_segment(image, n_classes=5, preset=preset, rng=7, threads=threads)
        np.testing.assert_array_equal(again.memberships, expected)


def test_concurrent_calls_agree_and_restore_blas():
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: segment(IMAGE, n_classes=2), range(6)))
    assert all(np.array_equal(labels, results[0]) for labels in results)
    assert threadpool_info() == before


@pytest.mark.skipif(sys.platform == "win32", reason="sending SIGINT ends the process there")
def test_ctrl_c_stops_a_long_call():
    seconds = run_python("""
        import os, signal, threading, time
        import numpy as np
        from topovote.texture import fuzzy_connectedness

        signal.signal(signal.SIGINT, signal.default_int_handler)
        affinity = np.random.default_rng(0).random((1, 3000, 3000))
        markers = np.zeros((3000, 3000), np.uint8)
        markers[::50, ::50] = 1
        affinity[0, ::50] = affinity[0, :, ::50] = 1
        sent = []

        def interrupt():
            while time.process_time() < start + 0.2:
                time.sleep(0.01)
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        start = time.process_time()
        threading.Thread(target=interrupt).start()
        try:
            fuzzy_connectedness(affinity, markers)
        except KeyboardInterrupt:
            print(time.process_time() - sent[0])
    """)
    assert float(seconds) < 0.3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("shape", [(2, 2), (2, 300), (5, 3), (9, 9), (33, 17)])
def test_tiny_and_flat_images_give_all_labels_or_say_why_not(preset, shape):
    markers = np.zeros(shape, np.uint8)
    markers[0, :2] = 1, 2
    chequer = np.indices(shape).sum(axis=0) % 2 == 0
    for image in (np.random.default_rng(0).random(shape), markers, chequer):
        assert set(segment(image, markers, preset=preset).ravel()) == {1, 2}
        for count in (1, 2, 4):
            try:
                found = set(segment(image, n_classes=count, preset=preset).ravel())
            except ValueError as error:
                found = str(error)
            assert found == set(range(1, count + 1)) or (count > 1 and "n_classes" in found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_classes": None}, "give markers, or n_classes"),
        ({"markers": MARKERS * 0}, "no seeds"),
        ({"markers": MARKERS.T}, "image's shape"),
        ({"markers": MARKERS, "n_classes": 3}, "hold 2 labels"),
        ({"n_classes": 0}, "from 1 to 255"),
        ({"n_classes": 2.5}, "from 1 to 255"),
        ({"n_classes": 20, "patch_size": 40}, "8 patches"),
        ({"image": np.where(MARKERS, np.nan, IMAGE)}, "NaN"),
        ({"image": np.ma.array(IMAGE, mask=MARKERS)}, "masked"),
        ({"image": IMAGE * 0}, "constant"),
        ({"image": IMAGE * 1j}, "real numbers"),
        ({"image": IMAGE[:0]}, "2 x 2"),
        ({"image": np.ones((8, 8, 8, 8))}, "must be 2D or 3D"),
        ({"n_classes": "many"}, "or 'auto'"),
        ({"n_classes": "auto", "preset": "paper"}, "only to the default preset"),
        ({"mask": MARKERS * 0}, "mask is empty"),
        ({"mask": MARKERS.T}, "image's shape"),
        ({"mask": TRUTH == 1, "markers": MARKERS}, "label 2 lie outside the mask"),
        ({"spacing": (1, 1, 1)}, "spacing must be one number or 2"),
        ({"spacing": (1, 0)}, "spacing must be positive"),
        ({"preset": "best"}, "preset must be"),
        ({"window": 4}, "odd"),
        ({"window": "auto"}, "window must be one of"),
        ({"footprint": np.zeros((3, 3))}, "empty"),
        ({"footprint": np.ones((64, 3))}, "at most 63"),
        ({"footprint": np.ones((3, 3)), "window": 3}, "fixes the window"),
        ({"context": float("nan")}, "context must be"),
        ({"repair": False}, "repair applies only"),
        ({"affinity": "gaussian", "window": 5}, "window applies only"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        segment(**{"image": IMAGE, "n_classes": 2} | options)
