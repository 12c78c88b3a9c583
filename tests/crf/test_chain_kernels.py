"""The compiled chain against sums over all its paths."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from passonce_kernels.crf import adagrad, larank
from passonce_kernels.crf.chain import Chain, Sentences, log_loss, tag
from passonce_kernels.crf.lattice import best_path, marginals

SHAPES = [(1, 1), (1, 4), (5, 1), (2, 2), (4, 3), (3, 9)]  # tokens and tags
TAGS, COLUMNS = 3, 6


def lattice(length, tags, scale=2.0):
    random = np.random.default_rng([length, tags])
    return random.normal(0, scale, (length, tags)), random.normal(0, min(scale, 20), (tags, tags))


def all_paths(scores, transitions):
    """Every path, and its score."""
    paths = np.array(list(product(range(scores.shape[1]), repeat=len(scores))))
    totals = scores[np.arange(len(scores)), paths].sum(axis=1) + transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, totals


def expected_counts(scores, transitions):
    paths, totals = all_paths(scores, transitions)
    nodes, pairs = np.zeros_like(scores), np.zeros_like(transitions)
    for path, chance in zip(paths, np.exp(totals - logsumexp(totals))):
        nodes[np.arange(len(path)), path] += chance
        np.add.at(pairs, (path[:-1], path[1:]), chance)
    return logsumexp(totals), nodes, pairs


@pytest.mark.parametrize("scale", [2.0, 1000.0])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_partition_function_and_marginals_are_those_of_all_paths(shape, scale):
    for found, wanted in zip(marginals(*lattice(*shape, scale)), expected_counts(*lattice(*shape, scale))):
        np.testing.assert_allclose(found, wanted, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_viterbi_finds_the_best_of_all_paths(shape):
    paths, totals = all_paths(*lattice(*shape))
    best_path(*lattice(*shape), found := np.zeros(shape[0], np.int32))
    assert found.tolist() == paths[totals.argmax()].tolist()


def test_a_long_chain_with_huge_scores_neither_overflows_nor_underflows():
    scores, transitions = lattice(10_000, 5, 1e6)
    log_z, nodes, pairs = marginals(scores, 1e6 * transitions)
    assert np.isfinite(log_z)
    np.testing.assert_allclose(nodes.sum(axis=1), 1)
    assert pairs.sum() == pytest.approx(9999)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_gradient_is_that_of_finite_differences(shape):
    arrays, tags = lattice(*shape), np.random.default_rng(0).integers(shape[1], size=shape[0], dtype=np.int32)
    for array, gradient in zip(arrays, log_loss(*arrays, tags)[1:]):
        for at in np.ndindex(array.shape):
            losses, value = [], array[at]
            for change in (1e-5, -1e-5):
                array[at] = value + change
                losses.append(log_loss(*arrays, tags)[0])
            array[at] = value
            assert gradient[at] == pytest.approx((losses[0] - losses[1]) / 2e-5, abs=1e-8)


def corpus(count, longest):
    """Two features a token, which may be absent or the same."""
    random = np.random.default_rng(3)
    indptr = np.append(0, random.integers(1, longest + 1, count).cumsum())
    columns = random.integers(COLUMNS, size=(indptr[-1], 2), dtype=np.int32)
    tags = np.where(random.random(indptr[-1]) < 0.7, columns[:, 0] % TAGS, 0).astype(np.int32)
    return Sentences(indptr, columns, tags, random.uniform(0.5, 2, count))


def empty_chain(planes, linked=True):
    features, transitions = np.zeros((COLUMNS, planes, 8), np.float32), np.zeros((8, planes, 8), np.float32)
    return Chain(features, transitions, np.zeros((2, 2)), TAGS, linked, 1.0)


@pytest.mark.parametrize("linked", [True, False])
def test_adagrad_follows_its_equation(linked):
    sentences, chain = corpus(40, 4), empty_chain(2, linked)
    losses, guesses = adagrad.learn(chain, sentences, 0.3, True)

    w, squares = np.zeros((COLUMNS + TAGS, TAGS)), np.zeros((COLUMNS + TAGS, TAGS))  # the transitions come last
    for n, (start, stop) in enumerate(pairwise(sentences.indptr)):
        columns, tags = sentences.columns[start:stop], sentences.tags[start:stop]
        scores, transitions = w[columns].sum(axis=1), w[COLUMNS:].copy()
        paths, totals = all_paths(scores, transitions)
        log_z, nodes, pairs = expected_counts(scores, transitions)
        assert losses[n] == pytest.approx(log_z - totals[(paths == tags).all(axis=1)][0], abs=1e-4)
        assert totals[(paths == guesses[start:stop]).all(axis=1)][0] == pytest.approx(totals.max(), abs=1e-4)
        np.add.at(pairs, (tags[:-1], tags[1:]), -1)
        steps = [(row, slope) for rows, slope in zip(columns, nodes - np.eye(TAGS)[tags]) for row in rows if row]
        for row, slope in steps + list(enumerate(pairs, COLUMNS)) * linked:
            if np.abs(slope).max() >= 1e-3:
                squares[row] += (sentences.weights[n] * slope) ** 2
                w[row] -= 0.3 * sentences.weights[n] * slope / np.sqrt(0.01 + squares[row])
    np.testing.assert_allclose(np.vstack([chain.features[:, 0], chain.transitions[:TAGS, 0]])[:, :TAGS], w, atol=1e-4)


def test_an_unfitted_confidence_is_the_marginal_of_the_tag_given():
    sentences, chain = corpus(20, 4), empty_chain(2)
    adagrad.learn(chain, sentences, 0.3, False)
    path, confidence, rivals = tag(chain, sentences.indptr, sentences.columns)
    for start, stop in pairwise(sentences.indptr):
        scores = chain.features[sentences.columns[start:stop], 0, :TAGS].sum(axis=1, dtype=float)
        nodes = expected_counts(scores, chain.transitions[:TAGS, 0, :TAGS].astype(float))[1]
        chosen = np.arange(stop - start), path[start:stop]
        np.testing.assert_allclose(confidence[start:stop], nodes[chosen], atol=1e-6)
        nodes[chosen] = -1
        assert rivals[start:stop].tolist() == nodes.argmax(axis=1).tolist()


def phi(columns, path):
    counts = Counter((row, tag) for rows, tag in zip(columns, path) for row in rows if row)
    counts.update((COLUMNS + before, tag) for before, tag in pairwise(path))
    return np.array([counts[at] for at in np.ndindex(COLUMNS + TAGS, TAGS)], float)


def test_larank_reaches_the_optimum_of_the_structured_svm():
    sentences, chain, count = corpus(6, 3), empty_chain(1), 6
    masses = np.outer(0.5 * sentences.weights, np.arange(larank.PATHS) == 0)
    dual = larank.PathMasses(sentences, sentences.tags[:, None].repeat(larank.PATHS, axis=1).astype(np.uint8), masses)
    larank.learn(chain, dual, np.zeros(count, np.int32), 0, 0)
    for turn in range(6000):
        larank.improve(chain, dual, turn % count, True)
    w = np.vstack([chain.features[:, 0], chain.transitions[:TAGS, 0]])[:, :TAGS].ravel()

    # The primal, with a constraint for every path: w·(φ(tags) − φ(path)) + slack ≥ the path's wrong tags.
    rows, wrong, from_masses = [], [], 0
    for n, (start, stop) in enumerate(pairwise(sentences.indptr)):
        columns, tags = sentences.columns[start:stop], sentences.tags[start:stop]
        for path in product(range(TAGS), repeat=stop - start):
            rows.append([*(phi(columns, tags) - phi(columns, path)), *np.eye(count)[n]])
            wrong.append(np.sum(tags != path))
        for mass, path in zip(masses[n], dual.paths[start:stop].T):
            from_masses += mass * (phi(columns, tags) - phi(columns, path))
    rows, costs = np.array(rows), 0.5 * sentences.weights
    optimum = minimize(
        lambda z: z[:-count] @ z[:-count] / 2 + costs @ z[-count:],
        np.zeros(w.size + count),
        jac=lambda z: np.append(z[:-count], costs),
        constraints={"type": "ineq", "fun": lambda z: rows @ z - wrong, "jac": lambda z: rows},
        method="SLSQP",
        tol=1e-10,
    )
    np.testing.assert_allclose(masses.sum(axis=1), costs)
    np.testing.assert_allclose(w, from_masses, atol=1e-4)
    np.testing.assert_allclose(w, optimum.x[:-count], atol=0.01)
