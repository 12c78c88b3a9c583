"""Each stage of `auto` against its twin, and the changes of shape against the algebra that they claim."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from passonce.data.warmup import Examples
from passonce.learners.auto import filter as filters
from passonce.learners.auto.encoder import Encoder
from passonce.learners.auto.lbfgs import Lbfgs
from passonce.learners.auto.method import Method
from passonce.learners.auto.projection import Projection, strong_directions
from passonce.learners.auto.records import filled
from passonce.learners.auto.runner import Fork, Shape
from passonce.learners.auto.trackers import Trackers
from passonce.learners.auto.words import Words
from passonce_kernels.arrays import KINDS, NUMBER, Rows
from passonce_kernels.auto.design import BELIEF, BIAS, DIRECTIONS, EXAMPLE, SEATED, SLOTTED, UNKNOWN, Design
from passonce_kernels.auto.race import RUNNER, STANDING, judge
from tests.auto import twins

TASKS = pytest.mark.parametrize("classes", [0, 2, 4], ids=["regression", "binary", "multiclass"])
COUNT, SEATS, SLOTS = 320, 5, 12
EXACT = Method(thinning=1e300)


def stream(classes, seed=0):
    """A block that begins with the bias; sparse words, which leave the fixed slots alone; and labels."""
    random = np.random.default_rng(seed)
    block, words = random.normal(size=(COUNT, SEATS)), random.random((COUNT, SLOTS))
    words *= random.random(words.shape) < 0.3
    block[:, 0], words[:, : BIAS + 1], words[:, -1] = 1.0, 0.0, random.uniform(0.1, 1, COUNT)
    scores = np.hstack([block, words]) @ random.normal(size=(SEATS + SLOTS, classes or 1))
    scores += random.gumbel(size=scores.shape)
    return block, words, scores.argmax(axis=1) if classes else scores[:, 0] / 2


def design_of(block, tail, y, word=True):
    """`word` says which columns of the tail are words."""
    examples, words = filled(len(block), EXAMPLE, y=y, weight=1.0), tail * word
    others, rows = tail - words, [np.pad(row.nonzero()[0], (0, -np.count_nonzero(row) % 4)) for row in words]
    sizes = {"block": [*map(len, block)], "tail": np.count_nonzero(others, axis=1), "words": [*map(len, rows)]}
    for name, lengths in sizes.items():
        examples[f"{name}_stop"] = np.cumsum(lengths)
        examples[f"{name}_start"][1:] = examples[f"{name}_stop"][:-1]
    seated = filled(block.size, SEATED, seat=np.tile(np.arange(block.shape[1]), len(block)), z=block.ravel())
    slotted = filled(np.count_nonzero(others), SLOTTED, slot=others.nonzero()[1], z=others[others != 0])
    slots = np.concatenate(rows).astype(np.int32)
    z = words[np.repeat(np.arange(len(rows)), sizes["words"]), slots] * (slots != UNKNOWN)
    return Design(examples, seated, slotted, slots, z, np.zeros(z.size))


def dense(design, part, width):
    table = np.zeros((design.examples.size, width))
    places, z = {
        "block": (design.block["seat"], design.block["z"]),
        "tail": (design.tail["slot"], design.tail["z"]),
        "words": (design.word_slots, design.word_z),
    }[part]
    for row, example in zip(table, design.examples):
        own = slice(example[f"{part}_start"], example[f"{part}_stop"])
        row[places[own]] = z[own]
    return table


def outputs_of(classes):
    return classes if classes > 2 else 1


def run(runner, design, outputs=1, learning=True):
    margins, beliefs = np.zeros((design.examples.size, outputs)), np.zeros(design.examples.size, BELIEF)
    runner.run(design, margins, beliefs, SLOTS, 0, learning)
    return margins, beliefs


def new_filter(method=EXACT, classes=0):
    return filters.Filter(method, 0.5, not classes, Shape(outputs_of(classes), SEATS, SLOTS), np.zeros(SLOTS))


@pytest.mark.parametrize(("classes", "shared"), [(0, False), (2, False), (4, False), (4, True)])
def test_the_filter_matches_its_twin(classes, shared, monkeypatch):
    if shared:
        monkeypatch.setattr(filters, "OWN_COVARIANCES", 0)
    (block, words, y), outputs = stream(classes), outputs_of(classes)
    if not classes:
        y[[200, 250, 300]] = 14, -60, 1e9  # near the clip, past it, and wild
    is_word = np.arange(SLOTS) % 4 > 0
    design, centring, ours = design_of(block, words, y, is_word), Words(0, 0, True), new_filter(Method(), classes)
    centring.weigh(design, SLOTS, True)
    margins, beliefs = run(ours, design, outputs)

    twin = twins.Filter(outputs, SEATS, SLOTS, 0.5, not classes, shared)
    expected = [twin.learn(block[t], words[t], is_word, y[t], t) for t in range(COUNT)]
    assert_allclose(margins, [m for m, _ in expected], atol=1e-9)
    assert_allclose(beliefs["variance"], [v for _, v in expected], atol=1e-9)
    assert_allclose(ours.posterior.covariances, twin.P[: 1 if shared else outputs], atol=1e-10)
    assert_allclose(ours.posterior.tail["variance"].T, twin.d, atol=1e-10)
    assert_allclose(ours.weights(SLOTS - 1 - np.arange(SEATS), twin.total)[:-SEATS], twin.tail.T[:-SEATS], atol=1e-9)
    assert_allclose(ours.noise, twin.noise)


def ridge(block, y):
    covariance = np.linalg.inv(block.T @ block + np.diag([0.1] + [2.0] * (SEATS - 1)))
    return covariance @ block.T @ y, covariance


def test_one_unthinned_pass_is_ridge_regression():
    (block, words, y), ours = stream(0), new_filter()
    run(ours, design_of(block, 0 * words, y))
    for found, expected in zip(ours.posterior, ridge(block, y)):
        assert_allclose(found[0], expected, atol=1e-12)


def test_merged_forks_are_one_stream():
    (block, words, y), seed = stream(0), new_filter()
    first, *shards = (design_of(block[rows], 0 * words[rows], y[rows]) for rows in np.split(np.arange(COUNT), 4))
    run(seed, first)
    forks = [Fork(copy.deepcopy(seed), np.arange(SLOTS), np.zeros(1, int), COUNT // 4) for _ in shards]
    for fork, shard in zip(forks, shards):
        run(fork.runner, shard)
    seed.merge(forks, np.zeros(SLOTS))
    for found, expected in zip(seed.posterior, ridge(block, y)):
        assert_allclose(found[0], expected, atol=1e-10)


def test_a_second_pass_with_the_prior_repeated_ends_where_the_first_did():
    (block, words, y), ours = stream(0), new_filter()
    run(ours, design_of(block, 0 * words, y))
    ours.repeat_prior(np.zeros(SLOTS))
    run(ours, design_of(block, 0 * words, y))
    assert_allclose(ours.posterior.means[0, 1:], ridge(block, y)[0][1:], atol=2e-5)


def test_a_seat_and_a_wider_scale_change_no_prediction():
    (block, tail, y), ours = stream(2), new_filter(classes=2)
    run(ours, design_of(block, tail, y, word=False))
    before = run(ours, design_of(block, tail, y, word=False), learning=False)
    ours.seat(np.array([4]))
    block, tail[:, 4] = np.column_stack([block, tail[:, 4]]), 0.0
    block[:, 2] /= ours.rescale(0, 2, 3.0)
    tail[:, 7] /= ours.rescale(7, -1, 5.0)
    after = run(ours, design_of(block, tail, y, word=False), learning=False)
    assert_allclose(after[0], before[0], atol=1e-12)
    assert_allclose(after[1]["variance"], before[1]["variance"])


def test_a_third_class_keeps_the_odds_of_the_first_two_and_what_was_muted():
    (block, words, y), ours, centring = stream(2), new_filter(classes=2), Words(0, 0, True)
    ours.mute(np.array([3]))
    learned, probes = design_of(block, words, y), design_of(block, words, y)
    centring.weigh(learned, SLOTS, True)
    centring.weigh(probes, SLOTS, False)
    run(ours, learned)
    before = run(ours, probes, learning=False)[0]
    ours.add_output(centring.totals(SLOTS))
    after = run(ours, probes, 3, learning=False)[0]
    assert_allclose(after[:, 1] - after[:, 0], before[:, 0], atol=1e-12)
    assert ours.posterior.tail[3].tolist() == [(0, 0)] * 3


@pytest.mark.parametrize("classes", [2, 4])
def test_naive_bayes_scaling_matches_its_twin(classes):
    (block, words, y), scores = stream(classes), outputs_of(classes)
    design = design_of(block, words, y)
    Words(classes, scores, True).weigh(design, SLOTS, True)
    scaled, evidence = zip(*twins.weighed_words(words, y, classes))
    assert_allclose(dense(design, "words", SLOTS), scaled, atol=1e-12)
    assert_allclose(dense(design, "block", SEATS)[:, 1 : 1 + scores], evidence, atol=1e-12)


def test_a_row_that_comes_again_does_not_see_its_own_label():
    lexicon = Words(2, 1, True)
    for again in (False, True, True):
        design = design_of(np.ones((SLOTS - 2, 2)), np.eye(SLOTS)[2:], np.arange(SLOTS - 2) % 2)
        lexicon.weigh(design, SLOTS, True, again)
        assert not dense(design, "block", 2)[:, 1].any()
    assert lexicon.lexicon.masses.tolist() == [SLOTS / 2 - 1] * 2


@pytest.mark.parametrize("classes", [2, 4])
def test_the_race_matches_its_twin(classes):
    (block, words, y), outputs, handicaps = stream(classes), outputs_of(classes), np.array([0.0, 0.0, 0.25])
    design, shape = design_of(block, words, y, word=False), Shape(outputs, SEATS, SLOTS)
    runs = [run(filters.Filter(EXACT, prior, False, shape, np.zeros(0)), design, outputs) for prior in (0.01, 0.3, 9.0)]
    margins, beliefs = map(np.array, zip(*runs))
    leaders, temperatures, scores = twins.race(margins, beliefs["variance"], y, handicaps)
    served, runners = margins[leaders, np.arange(COUNT)], filled(3, RUNNER, handicap=handicaps, temperature=1.0)

    standing, labels = filled(1, STANDING, usual_weight=1.0), np.zeros(classes, np.int64)
    judge(standing, runners, labels, design.examples, margins, beliefs, np.zeros(outputs), 2.0, False)
    assert len(set(leaders)) > 1 and temperatures.max() > 1.05
    assert_allclose(margins[0], served)
    assert_allclose(beliefs[0]["temperature"], temperatures[np.arange(COUNT), leaders])
    assert_allclose(runners["score"], scores)
    assert labels.tolist() == np.bincount(y).tolist()


def test_a_regression_races_on_its_gaussian_log_loss():
    (block, words, y), shape = stream(0), Shape(1, SEATS, SLOTS)
    design = design_of(block, words, y, word=False)
    runs = [run(filters.Filter(EXACT, prior, True, shape, np.zeros(0)), design) for prior in (0.01, 1.0)]
    margins, beliefs = map(np.array, zip(*runs))
    spreads = beliefs["noise"] * (1 + beliefs["variance"])
    losses = (np.minimum((y - margins[..., 0]) ** 2 / spreads, 100) + np.log(spreads / spreads.min(axis=0))) / 2

    standing, runners = filled(1, STANDING, usual_weight=1.0), filled(2, RUNNER)
    judge(standing, runners, np.zeros(2, np.int64), design.examples, margins, beliefs, np.zeros(1), 2.0, True)
    assert_allclose(runners["score"], losses @ np.arange(1, COUNT + 1) / COUNT)


@TASKS
def test_a_tracker_matches_its_twin_and_serves_once_it_is_clearly_better(classes):
    (block, words, y), outputs = stream(classes), outputs_of(classes)
    margins, beliefs = np.zeros((COUNT, outputs)), filled(COUNT, BELIEF, variance=0.1, noise=1, temperature=1, stake=1)
    beliefs["loss"] = np.log(classes) if classes else y * y
    expected = np.array(list(twins.tracked(block, margins, beliefs["variance"], y, (0.02, 0.01), not classes)))
    trackers = Trackers(Method(drifts=((0.02, 0.01),)), not classes, Shape(outputs, SEATS, SLOTS))
    trackers.correct(design_of(block, words, y), margins, beliefs, 0, True)
    served = margins.any(axis=1)
    assert not served[:5].any() and served[-100:].all()
    assert_allclose(margins[served], expected[served], atol=1e-10)


@TASKS
def test_lbfgs_matches_the_bfgs_formula(classes):
    (block, x, y), outputs = stream(classes), outputs_of(classes)
    ours = Lbfgs(Method(pairs=3), 0.5, not classes, Shape(outputs, 1, SLOTS), np.zeros(0))
    run(ours, design_of(block[:, :1], x, y, word=np.arange(SLOTS) % 2), outputs)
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
    design = Projection(basis).apply(design_of(np.ones((200, 1)), tail, 0, word=False))
    tail[:, first:-1] -= z @ basis.T @ basis
    assert_allclose(dense(design, "block", 1 + rank)[:, 1:], z @ basis.T, atol=1e-9)
    assert_allclose(dense(design, "tail", tail.shape[1]), tail, atol=1e-9)


def one_number(values, column=KINDS):
    kinds = np.array([*range(KINDS)] + [NUMBER] * (column + 1 - KINDS), np.uint8)
    return Rows(np.arange(values.size + 1), np.full(values.size, column, np.int32), values, kinds)


def test_scaling_matches_its_twin():
    values, encoder = 7 + np.random.default_rng(0).lognormal(0, 2, 600), Encoder(Method())
    values[300] = 1e30
    encoder.fit(Examples(one_number(values[:101]), np.zeros(101), np.ones(101)), regression=True)
    encoder.seat()
    number, centre = encoder.layout.numbers[1], np.median(values[:101])
    sizes = np.sort(abs(values[:101] - centre))[1:]
    scale = sizes[49]
    for _ in range(2):
        scale = np.sqrt(np.mean(np.minimum(sizes, 8 * scale) ** 2))

    design, _ = encoder.encode(one_number(values), True)
    z, excess = np.transpose(list(twins.scaled(values, centre, scale, 100)))
    assert np.count_nonzero(excess) > 3
    tail, wild = dense(design, "tail", encoder.slots), values == 1e30
    assert_allclose(dense(design, "block", 2)[:, 1], z * ~wild, atol=1e-12)
    assert_allclose(tail[:, number["excess"] + 1], z * wild, atol=1e-12)
    assert_allclose(tail[:, number["excess"]], excess, atol=1e-9)


def test_a_late_number_settles_as_its_twin_does():
    values, encoder = np.append([4.0] * 6, np.random.default_rng(0).normal(50, 9, 40)), Encoder(Method())
    encoder.seat()
    encoder.encode(one_number(values), True)
    assert encoder.layout.numbers[["centre", "scale"]][1].tolist() == pytest.approx(twins.settled(values))
