"""Each stage of the filter against its twin, and the changes of shape against the algebra that they claim."""

import copy
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from passonce.learners.auto.filter import kalman
from passonce.learners.auto.filter.lbfgs import Lbfgs
from passonce.learners.auto.filter.projection import Projection, strong_directions
from passonce.learners.auto.filter.runner import Fork, Shape
from passonce.learners.auto.filter.words import Words
from passonce.learners.auto.trackers import walks_for
from passonce.learners.base.member import Run
from passonce.learners.base.structured import filled
from passonce_kernels.arrays import Rows
from passonce_kernels.auto.filter import scaling
from passonce_kernels.auto.filter.block import block_variance
from passonce_kernels.auto.filter.design import (
    BELIEF,
    BIAS,
    BLOCK_ENTRY,
    DIRECTIONS,
    EXAMPLE,
    TAIL_ENTRY,
    UNKNOWN,
    Design,
)
from passonce_kernels.auto.filter.margins import margins_under
from passonce_kernels.auto.filter.race import STANDING, judge
from passonce_kernels.auto.labels import LABEL
from passonce_kernels.auto.trackers import TOGETHER, corrections, track
from passonce_kernels.compiler.jit import step
from tests.auto import twins

TASKS = pytest.mark.parametrize("classes", [0, 2, 4], ids=["regression", "binary", "multiclass"])
COUNT, POSITIONS, SLOTS = 320, 5, 12
NO_LABELS = np.zeros(0, LABEL)


@pytest.fixture
def unthinned(monkeypatch):
    monkeypatch.setattr(kalman, "THINNING", 1e300)


def labels_of(y):
    return filled(len(y), LABEL, t=np.arange(len(y)), y=y, weight=1.0, importance=1.0)


def stream(classes, seed=0):
    """A block that begins with the bias; sparse words, which leave the fixed slots alone; and labels."""
    random = np.random.default_rng(seed)
    block, words = random.normal(size=(COUNT, POSITIONS)), random.random((COUNT, SLOTS))
    words *= random.random(words.shape) < 0.3
    block[:, 0], words[:, : BIAS + 1], words[:, -1] = 1.0, 0.0, random.uniform(0.1, 1, COUNT)
    scores = np.hstack([block, words]) @ random.normal(size=(POSITIONS + SLOTS, classes or 1))
    scores += random.gumbel(size=scores.shape)
    return block, words, scores.argmax(axis=1) if classes else scores[:, 0] / 2


def design_of(block, tail, word=True):
    """`word` says which columns of the tail are words."""
    examples, words = np.zeros(len(block), EXAMPLE), tail * word
    others, rows = tail - words, [np.pad(row.nonzero()[0], (0, -np.count_nonzero(row) % 4)) for row in words]
    sizes = {"block": [*map(len, block)], "tail": np.count_nonzero(others, axis=1), "words": [*map(len, rows)]}
    for name, lengths in sizes.items():
        examples[f"{name}_stop"] = np.cumsum(lengths)
        examples[f"{name}_start"][1:] = examples[f"{name}_stop"][:-1]
    in_block = filled(block.size, BLOCK_ENTRY, position=np.tile(np.arange(block.shape[1]), len(block)), z=block.ravel())
    in_tail = filled(np.count_nonzero(others), TAIL_ENTRY, slot=others.nonzero()[1], z=others[others != 0])
    slots = np.concatenate(rows).astype(np.int32)
    z = words[np.repeat(np.arange(len(rows)), sizes["words"]), slots] * (slots != UNKNOWN)
    return Design(examples, in_block, in_tail, slots, z, np.zeros(z.size))


def dense(design, part, width):
    table = np.zeros((design.examples.size, width))
    places, z = {
        "block": (design.block["position"], design.block["z"]),
        "tail": (design.tail["slot"], design.tail["z"]),
        "words": (design.word_slots, design.word_z),
    }[part]
    for row, example in zip(table, design.examples):
        own = slice(example[f"{part}_start"], example[f"{part}_stop"])
        row[places[own]] = z[own]
    return table


def outputs_of(classes):
    return classes if classes > 2 else 1


def run(runner, design, y=(), outputs=1):
    margins, beliefs = np.zeros((design.examples.size, outputs)), np.zeros(design.examples.size, BELIEF)
    runner.run(design, labels_of(y), margins, beliefs, SLOTS, operator.call)
    return margins, beliefs


def new_filter(classes=0, prior=0.5):
    return kalman.Kalman(prior, not classes, Shape(outputs_of(classes), POSITIONS, SLOTS), np.zeros(SLOTS))


@pytest.mark.parametrize(("classes", "shared"), [(0, False), (2, False), (4, False), (4, True)])
def test_the_filter_matches_its_twin(classes, shared, monkeypatch):
    if shared:
        monkeypatch.setattr(kalman, "OWN_COVARIANCES", 0)
    (block, words, y), outputs = stream(classes), outputs_of(classes)
    if not classes:
        y[[200, 250, 300]] = 14, -60, 1e9  # near the clip, past it, and wild
    is_word = np.arange(SLOTS) % 4 > 0
    design, centring, ours = design_of(block, words, is_word), Words(0, 0), new_filter(classes)
    centring.weigh(Run(None, NO_LABELS, design=design), SLOTS, True)
    margins, beliefs = run(ours, design, y, outputs)

    twin = twins.Filter(outputs, POSITIONS, SLOTS, 0.5, not classes, shared)
    expected = [twin.learn(block[t], words[t], is_word, y[t], t) for t in range(COUNT)]
    assert_allclose(margins, [m for m, _ in expected], atol=1e-9)
    assert_allclose(beliefs["variance"], [v for _, v in expected], atol=1e-9)
    assert_allclose(ours.posterior.covariances, twin.P[: 1 if shared else outputs], atol=1e-10)
    assert_allclose(ours.posterior.tail["variance"].T, twin.d, atol=1e-10)
    assert_allclose(
        ours.weights(SLOTS - 1 - np.arange(POSITIONS), twin.total)[:-POSITIONS], twin.tail.T[:-POSITIONS], atol=1e-9
    )
    assert_allclose(ours.noise, twin.noise)
    slots = np.arange(POSITIONS)
    assert_allclose(ours.copy(slots, centring.lexicon.words, SLOTS), ours.weights(slots, twin.total), atol=1e-6)


def ridge(block, y):
    covariance = np.linalg.inv(block.T @ block + np.diag([0.1] + [2.0] * (POSITIONS - 1)))
    return covariance @ block.T @ y, covariance


def test_one_unthinned_pass_is_ridge_regression(unthinned):
    (block, words, y), ours = stream(0), new_filter()
    run(ours, design_of(block, 0 * words), y)
    for found, expected in zip(ours.posterior, ridge(block, y)):
        assert_allclose(found[0], expected, atol=1e-12)


def test_merged_forks_are_one_stream(unthinned):
    (block, words, y), seed = stream(0), new_filter()
    first, *shards = ((design_of(block[rows], 0 * words[rows]), y[rows]) for rows in np.split(np.arange(COUNT), 4))
    run(seed, *first)
    forks = [Fork(copy.deepcopy(seed), np.arange(SLOTS), np.zeros(1, int), COUNT // 4) for _ in shards]
    for fork, shard in zip(forks, shards):
        run(fork.runner, *shard)
    seed.merge(forks, np.zeros(SLOTS))
    for found, expected in zip(seed.posterior, ridge(block, y)):
        assert_allclose(found[0], expected, atol=1e-10)


def test_a_second_pass_with_the_prior_repeated_ends_where_the_first_did(unthinned):
    (block, words, y), ours = stream(0), new_filter()
    run(ours, design_of(block, 0 * words), y)
    ours.repeat_prior(np.zeros(SLOTS))
    run(ours, design_of(block, 0 * words), y)
    assert_allclose(ours.posterior.means[0, 1:], ridge(block, y)[0][1:], atol=2e-5)


def test_a_place_in_the_block_and_a_wider_scale_change_no_prediction():
    (block, tail, y), ours = stream(2), new_filter(classes=2)
    run(ours, design_of(block, tail, word=False), y)
    before = run(ours, design_of(block, tail, word=False))
    ours.promote(np.array([4]))
    block, tail[:, 4] = np.column_stack([block, tail[:, 4]]), 0.0
    block[:, 2] /= ours.rescale(0, 2, 3.0)
    tail[:, 7] /= ours.rescale(7, -1, 5.0)
    after = run(ours, design_of(block, tail, word=False))
    assert_allclose(after[0], before[0], atol=1e-12)
    assert_allclose(after[1]["variance"], before[1]["variance"])


def test_a_third_class_keeps_the_odds_of_the_first_two_and_what_was_muted():
    (block, words, y), ours, centring = stream(2), new_filter(classes=2), Words(0, 0)
    ours.mute(np.array([3]))
    learned, probes = design_of(block, words), design_of(block, words)
    centring.weigh(Run(None, NO_LABELS, design=learned), SLOTS, True)
    centring.weigh(Run(None, NO_LABELS, design=probes), SLOTS, False)
    run(ours, learned, y)
    before = run(ours, probes)[0]
    ours.add_output(centring.totals(SLOTS))
    after = run(ours, probes, outputs=3)[0]
    assert_allclose(after[:, 1] - after[:, 0], before[:, 0], atol=1e-12)
    assert ours.posterior.tail[3].tolist() == [(0, 0)] * 3


@pytest.mark.parametrize("classes", [2, 4])
def test_naive_bayes_scaling_matches_its_twin(classes):
    (block, words, y), scores = stream(classes), outputs_of(classes)
    design = design_of(block, words)
    Words(classes, scores).weigh(Run(None, labels_of(y), design=design), SLOTS, True)
    scaled, evidence = zip(*twins.weighed_words(words, y, classes))
    assert_allclose(dense(design, "words", SLOTS), scaled, atol=1e-12)
    assert_allclose(dense(design, "block", POSITIONS)[:, 1 : 1 + scores], evidence, atol=1e-12)


def test_a_row_that_comes_again_does_not_see_its_own_label():
    lexicon = Words(2, 1)
    for again in (False, True, True):
        design = design_of(np.ones((SLOTS - 2, 2)), np.eye(SLOTS)[2:])
        lexicon.weigh(Run(None, labels_of(np.arange(SLOTS - 2) % 2), design=design), SLOTS, True, again)
        assert not dense(design, "block", 2)[:, 1].any()
    assert lexicon.lexicon.masses.tolist() == [SLOTS / 2 - 1] * 2


def raced(classes, priors):
    block, words, y = stream(classes)
    runs = [
        run(new_filter(classes, prior), design_of(block, words, word=False), y, outputs_of(classes)) for prior in priors
    ]
    margins, beliefs = map(np.array, zip(*runs))
    served, scores, counts = margins.copy(), np.zeros(len(priors)), np.zeros(max(classes, 2), np.int64)
    standing, q = filled(1, STANDING, incumbent=1.0), np.zeros(outputs_of(classes))
    judge(standing, scores, counts, labels_of(y), served, beliefs.copy(), q, not classes)
    return margins, beliefs, y, served[0], scores


@pytest.mark.parametrize("classes", [2, 4])
def test_the_race_matches_its_twin(classes):
    margins, beliefs, y, served, scores = raced(classes, (0.01, 0.3, 9.0))
    leaders, expected = twins.race(margins, beliefs["variance"], y)
    assert len(set(leaders)) > 1
    assert_allclose(served, margins[leaders, np.arange(COUNT)])
    assert_allclose(scores, expected)


def test_a_regression_races_on_its_gaussian_log_loss():
    margins, beliefs, y, _, scores = raced(0, (0.01, 1.0))
    spreads = beliefs["noise"] * (1 + beliefs["variance"])
    squares = np.minimum((y - margins[..., 0]) ** 2 / spreads, twins.OUTLIER**2)
    assert_allclose(scores, (squares + np.log(spreads / spreads.min(axis=0))) / 2 @ np.arange(1, COUNT + 1) / COUNT)


@TASKS
def test_a_tracker_matches_its_twin(classes):
    (block, words, y), outputs = stream(classes), outputs_of(classes)
    design, margins = design_of(block, words), np.random.default_rng(1).normal(size=(COUNT, outputs))
    beliefs, walks = filled(COUNT, BELIEF, variance=0.1), walks_for([(0.5, 0.5), (0.02, 0.01)], outputs)
    expected = np.array(list(twins.tracked(block, margins, beliefs["variance"], y, (0.02, 0.01), not classes)))
    expected -= margins * (twins.moderation(0.1, outputs) if classes else 1)

    offsets, (found, last) = np.zeros((outputs, POSITIONS, 2, TOGETHER)), np.zeros((2, 2, COUNT, outputs))
    track(walks, offsets, design, labels_of(y), margins, beliefs[:-1], not classes, found)
    corrections(walks, offsets, design, margins, beliefs, not classes, last)
    assert_allclose(np.vstack([found[1, :-1], last[1, -1]]), expected, atol=1e-10)


def test_margins_under_older_weights_leave_out_the_newer_slots():
    (block, tail, _), known = stream(2), SLOTS - 2
    weights, found = np.random.default_rng(1).normal(size=(known, 3)).astype(np.float32), np.zeros((COUNT, 3))
    margins_under(weights, np.arange(1, 1 + POSITIONS), design_of(block, tail, np.arange(SLOTS) % 2), found)
    expected = block @ weights[1 : 1 + POSITIONS] + tail[:, :known] @ weights + weights[UNKNOWN]
    assert_allclose(found, expected, atol=1e-9)


@TASKS
def test_lbfgs_matches_the_bfgs_formula(classes):
    (block, x, y), outputs = stream(classes), outputs_of(classes)
    ours = Lbfgs(0.5, not classes, Shape(outputs, 1, SLOTS), 3)
    run(ours, design_of(block[:, :1], x, word=np.arange(SLOTS) % 2), y, outputs)
    x[:, BIAS] = 1.0
    expected = twins.lbfgs(x, y, outputs, 0.5, 3, not classes)
    assert_allclose(ours.weights(np.array([BIAS]), np.zeros(SLOTS)), expected, atol=1e-9)


def test_the_projection_finds_the_strong_directions_and_splits_a_row_by_them():
    random, rank, width = np.random.default_rng(0), 3, 20
    z = random.normal(size=(200, width)) + 30 * random.normal(size=(200, rank)) @ random.normal(size=(rank, width))
    basis, top = strong_directions(z, rank), np.linalg.svd(z)[2][:rank]
    assert_allclose(basis.T @ basis, top.T @ top, atol=1e-9)

    first = DIRECTIONS + rank
    tail = np.column_stack([np.zeros((200, first)), z, np.arange(200)])
    design = Projection(basis).apply(design_of(np.ones((200, 1)), tail, word=False))
    tail[:, first:-1] -= z @ basis.T @ basis
    assert_allclose(dense(design, "block", 1 + rank)[:, 1:], z @ basis.T, atol=1e-9)
    assert_allclose(dense(design, "tail", tail.shape[1]), tail, atol=1e-9)


@step
def standardise_and_follow(numbers, samples, x):
    z = scaling.standardise(numbers[0], x)
    scaling.follow(numbers[0], samples, x, z)
    return z


def followed(number, values):
    samples = np.zeros((2, scaling.SAMPLES))
    return (standardise_and_follow(number.base, samples, x) for x in values)


def test_scaling_matches_its_twin():
    values = 7 + np.random.default_rng(0).lognormal(0, 2, 600)
    values[300] = 1e30
    (number,) = filled(1, scaling.NUMBER, centre=8.0, scale=3.0, spread=1.0, values=scaling.SAMPLES, deviations=100)
    z, excess = np.transpose(list(twins.scaled(values, 8.0, 3.0, 100)))
    assert np.count_nonzero(excess) > 3
    assert_allclose(list(followed(number, values)), z, atol=1e-12)


def test_watching_copies_some_columns_of_some_rows():
    x = sparse.random(100, 30, 0.5, "csr", random_state=0)
    columns, table = np.array([3, 4, 17, 22]), np.zeros((10, 4))
    scaling.watch(Rows(x.indptr.astype(int), x.indices, x.data, np.zeros(30, np.uint8)), 5, 12, columns, table, 2)
    assert np.array_equal(table[2:], x.toarray()[5::12, columns])


def test_a_late_number_settles_as_its_twin_does():
    values = np.append([4.0] * 6, np.random.default_rng(0).normal(50, 9, 40))
    (number,) = filled(1, scaling.NUMBER, spread=1.0)
    list(followed(number, values))
    assert (number["centre"], number["scale"]) == pytest.approx(twins.settled(values))


@pytest.mark.parametrize("size", [1, 15, 16, 17, 50])
def test_the_blocks_product_matches_numpy_at_any_size(size):
    random = np.random.default_rng(size)
    root, z = random.normal(size=(size, size)), random.normal(size=size) * (random.random(size) < 0.5)
    z[0], covariance, u = 1.0, root @ root.T, np.empty(size)
    entries = filled(np.count_nonzero(z), BLOCK_ENTRY, position=np.flatnonzero(z), z=z[z != 0])
    assert_allclose(block_variance(covariance, entries, u), z @ covariance @ z)
    assert_allclose(u, covariance @ z)
