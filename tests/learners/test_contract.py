"""What every registered learner promises. A new one runs this suite with its defaults; `VARIANTS` adds other specs."""

import functools
import json
from itertools import pairwise

import numpy as np
import pytest

from passonce import Model, packing, readers
from passonce.errors import BadInput, BadSnapshot
from passonce.learners import LEARNERS
from passonce.learners.base.supervised import Supervised
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION
from passonce.state import Stored
from tests.convnet.small import small_nets
from tests.learners import streams

COUNT = 1300  # past the end of a warm-up
IMAGES = 120  # likewise, for `small_nets`
REGRESSION = {"task": "regression"}
MANY_CLASSES = {"task": "classification"}  # which is given a stream of its own
VARIANTS = {
    "auto": {"regression": REGRESSION, "shared_slots": {"max_features": 20}, "many_classes": MANY_CLASSES},
    "2sgd": {hessian: {"hessian": hessian} for hessian in ("full", "diagonal", "lbfgs")},
    "sgd": {"regression": REGRESSION, "as_sent": {"loss": "hinge", "l2": 1e-3}, "shared_slots": {"max_features": 20}},
    "sag": {"regression": REGRESSION | {"window": 100}, "groups": {"penalty": "group", "window": 300}},
    "2gd": {"regression": {"loss": "huber", "window": 100}},
    "crf": {"hinge": {"loss": "hinge", "window": 100}, "shared_slots": {"max_features": 200}},
    "lasvm": {"budget": {"budget": 30}},
    "larank": {"budget": {"budget": 30}},
}
BOUNDS = {"max_features": 50, "window": 100, "budget": 30}  # the keys that limit a state, where a learner has them

SPECS = {name: {"learner": name} for name in LEARNERS} | {
    f"{name}-{variant}": {"learner": name, **keys} for name in VARIANTS for variant, keys in VARIANTS[name].items()
}
SPECS |= {"reader": {"learner": "reader", "pattern": "[01]+"}}
SPECS |= {"auto-multilabel": {"learner": "auto", "task": "multilabel"}}
SPECS |= {"linear-multilabel": {"learner": "linear", "task": "multilabel"}}  # on text


class Case:
    """A spec, and a stream that suits it."""

    def __init__(self, spec):
        self.spec, learner = spec, Model(spec).learner
        self.supervised = isinstance(learner, Supervised)
        self.count = IMAGES if learner.input == "images" else COUNT
        if learner.task == "multilabel":
            self.stream = functools.partial(streams.tagged, text=spec["learner"] == "linear")
        elif learner.input == "images":
            self.stream = streams.pictures if learner.supervised else streams.strings
        elif not self.supervised:
            self.stream = streams.sentences if learner.input == "tokens" else streams.signals
        elif spec == SPECS["auto-many_classes"]:
            self.stream = streams.products
        elif (learner.task or learner.tasks[0]) == "regression":
            self.stream = functools.partial(streams.records, classes=0)
        else:
            most = learner.estimator_type.most_classes(learner.spec) or 4
            self.stream = functools.partial(streams.records, classes=min(most, 4))
        self.examples, self.probes = self.stream(self.count), self.stream(60, seed=1)
        self.snapshot = learn(Model(spec), self.examples).to_bytes()

    def trained(self):
        return Model.from_bytes(self.snapshot)


@pytest.fixture(scope="module", params=SPECS)
def case(request):
    with small_nets():
        yield Case(SPECS[request.param])


def batch_of(model, examples, labelled=True):
    return readers.read("\n".join(map(json.dumps, examples)).encode(), model.reading(labelled=labelled)).batch


def learn(model, examples):
    model.learn_batch(batch_of(model, examples))
    return model


def predict(model, examples, explain=False):
    answers = model.learner.predict(batch_of(model, examples, labelled=False), explain)
    json.dumps(answers, allow_nan=False)
    return answers


def pieces(examples, seed):
    """Single examples at first and around the end of a warm-up, and runs of any length elsewhere."""
    cuts = np.random.default_rng(seed).integers(len(examples), size=8).tolist()
    cuts = {0, 1, 2, 3, 40, 41, 1000, 1023, 1024, 1025, 1100, 1101, *cuts, len(examples)}
    return [examples[start:stop] for start, stop in pairwise(sorted(cuts)) if start < len(examples)]


def leaves(state, path=()):
    for name, value in state.items():
        yield from leaves(value, (*path, name)) if isinstance(value, dict) else [((*path, name), value)]


def bits(state):
    def of(value):
        is_array = isinstance(value, np.ndarray)
        return (value.shape, value.tobytes()) if is_array else json.dumps(value, default=np.generic.item)

    return {"/".join(path): of(value) for path, value in leaves(state)}


def differences(one, other):
    """The parts of two states that are not the same bits."""
    ours, theirs = bits(one.state()), bits(other.state())
    return sorted(path for path in ours | theirs if ours.get(path) != theirs.get(path))


def test_it_predicts_nothing_before_it_learns(case):
    model = Model.from_bytes(Model(case.spec).to_bytes())
    assert [answer["y"] for answer in predict(model, case.probes[:3])] == [None] * 3
    json.dumps([model.describe(), model.weights()], allow_nan=False)
    assert differences(model, Model(case.spec)) == []


def test_it_predicts_from_the_first_example(case):
    model = learn(Model(case.spec), case.examples[:1])
    assert all(answer["y"] is not None for answer in predict(model, case.probes))
    json.dumps([model.describe(), model.weights()], allow_nan=False)


def test_it_accepts_its_own_sample(case):
    model = Model(case.spec)
    assert learn(model, model.learner.sample()).version == len(model.learner.sample()) > 0


def test_it_learns(case):
    model = case.trained()
    examples = case.stream(case.count, seed=1)[-200:]
    guesses, truths = [answer["y"] for answer in predict(model, examples)], [e.get("y", e["x"]) for e in examples]
    if model.task == "regression" or "y" not in examples[0]:
        guesses, truths = np.array(guesses), np.array(truths, float)
        assert np.nanmean((guesses - truths) ** 2) < 0.5 * np.nanvar(truths)
    elif model.task == "multilabel":
        assert np.mean([set(guess) == set(truth) for guess, truth in zip(guesses, truths)]) > 0.65
    elif "l2" not in case.spec:  # which turns scaling off, and this stream needs it
        assert np.mean([guess == truth for guess, truth in zip(guesses, truths)]) > 0.65


def test_cuts_change_no_bit(case):
    model = Model(case.spec)
    for piece in pieces(case.examples, seed=0):
        learn(model, piece)
    assert differences(model, case.trained()) == []
    assert model.to_bytes() == case.snapshot


def test_saving_and_restoring_change_no_bit(case):
    model = Model(case.spec)
    for piece in pieces(case.examples, seed=1):
        before, model = model, Model.from_bytes(learn(model, piece).to_bytes())
    assert differences(model, case.trained()) == []
    assert predict(model, case.probes) == predict(before, case.probes)
    assert (model.describe(), model.weights()) == (before.describe(), before.weights())


def test_reading_changes_no_bit(case):
    model = Model(case.spec)
    for piece in pieces(case.examples, seed=2):
        model.check(batch_of(model, case.examples[-5:]))
        learn(model, piece)
        predict(model, case.examples[-5:], explain=True), model.describe(), model.weights(), model.to_bytes()
        model.learner.scorer().add(batch_of(model, case.probes[:5]))
    assert differences(model, case.trained()) == []


def test_a_prediction_ignores_the_rows_beside_it(case):
    model = case.trained()
    assert predict(model, case.probes) == [predict(model, [probe])[0] for probe in case.probes]


def test_weight_zero_changes_nothing(case):
    model, idle = Model(case.spec), [example | {"weight": 0} for example in case.stream(case.count, seed=2)]
    learn(model, idle[-3:])
    learn(model, [example for pair in zip(reversed(idle), case.examples) for example in pair])
    assert differences(model, case.trained()) == []


def test_a_refused_batch_leaves_no_trace(case):
    model = case.trained()
    with pytest.raises(BadInput) as refusal:
        learn(model, [*case.probes[:9], {"x": ["no label, and no signal"]}])
    assert refusal.value.line == 10
    assert differences(model, case.trained()) == []


def test_inputs_are_left_intact_and_are_not_kept(case):
    model = Model(case.spec)
    for piece in (case.examples[: case.count // 3], case.examples[case.count // 3 :]):
        batch = batch_of(model, piece)
        before = bits(batch.state())
        model.learn_batch(batch)
        model.learner.predict(batch)
        assert bits(batch.state()) == before
        for _, value in leaves(batch.state()):
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value.fill(1)
    assert differences(model, case.trained()) == []


def test_features_and_classes_come_and_go(case):
    if not case.supervised:
        pytest.skip("its input has one shape")
    model, strangers = case.trained(), [{"x": {}}, {"x": {"new": 3.5, "town": "nowhere", "note": "never seen"}}]
    for answer in predict(model, strangers + case.examples[:5]):
        if by_class := answer.get("proba", answer.get("scores")):
            assert set(by_class) == {example["y"] for example in case.examples}
            assert by_class[answer["y"]] == max(by_class.values())
        assert sum(answer.get("proba", {"": 1}).values()) == pytest.approx(1)
    assert learn(model, [stranger | {"y": case.examples[0]["y"]} for stranger in strangers]).version == case.count + 2


@pytest.mark.parametrize("start", [0, 5, 1200])
def test_extreme_numbers_leave_it_sound(case, start):
    def scaled(x, size):
        if isinstance(x, dict):
            return {name: scaled(value, size) for name, value in x.items()}
        return [scaled(item, size) for item in x] if isinstance(x, list) else size if isinstance(x, float) else x

    sizes = (1.7e308, -1.7e308, 5e-324, 1e150)
    wild = [{key: scaled(e[key], size) for key in e if key != "weight"} for e, size in zip(case.probes, sizes)]
    wild += [example | {"weight": abs(size)} for example, size in zip([*wild[:2], *case.probes], sizes)]
    model = Model(case.spec)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        learn(model, case.examples[:start] + wild + case.examples[start : start + 60])
        json.dumps([model.describe(), model.weights()], allow_nan=False)
        assert predict(Model.from_bytes(model.to_bytes()), wild + case.probes) == predict(model, wild + case.probes)


def test_a_later_pass_counts_no_example_again(case):
    model = case.trained()
    if model.learner.revisits:
        model.learner.revisit()
    else:
        model.relearn(batch_of(model, case.examples[-300:]))
    assert (model.version, model.metrics) == (case.count, case.trained().metrics)
    assert predict(Model.from_bytes(model.to_bytes()), case.probes) == predict(model, case.probes)


def test_a_reset_starts_the_metrics_afresh_and_changes_no_answer(case):
    model, twin = case.trained(), case.trained()
    model.reset_metrics()
    model = Model.from_bytes(model.to_bytes())
    assert model.metrics == {} and predict(model, case.probes) == predict(twin, case.probes)
    assert learn(model, case.probes).metrics["examples"] == len(case.probes)
    assert case.count < model.curve()["examples"][0] < model.curve()["examples"][-1] == model.version


def test_state_is_bounded(case, monkeypatch):
    for name, most in {"window.ROWS": 500, "forest.TREES": 100}.items():
        monkeypatch.setattr(f"passonce.learners.trees.{name}", most)
    known = Model(case.spec).spec.__struct_fields__
    model, sizes = Model(case.spec | {key: most for key, most in BOUNDS.items() if key in known}), []
    if model.task == "multilabel":
        learn(model, case.examples)  # since the last label's own model starts late
    for turn in range(4):
        examples = case.examples
        if case.supervised or model.task == "multilabel":
            examples = [e | {"x": e["x"] | {"id": f"{turn}-{n}"}} for n, e in enumerate(examples)]
        elif model.learner.input == "tokens":
            examples = [e | {"x": [f"{word}-{turn}-{n // 4}" for word in e["x"]]} for n, e in enumerate(examples)]
        sizes.append(len(learn(model, examples).to_bytes()))
    assert sizes[-1] <= 1.1 * max(sizes[:2])


def damaged(value):
    """Wrong versions of one part of a state, and whether each must be refused."""
    if isinstance(value, np.ndarray):
        yield value.astype(np.float16 if value.dtype.kind == "f" else np.complex64), True
        yield value[None], True
        if value.size:
            yield from ((wrong, False) for wrong in (value[:-1], np.concatenate([value, value]), np.zeros_like(value)))
            limits = (np.nan, -1e300) if value.dtype == np.float64 else (-1, 2**31 - 1)
            for number in limits if value.dtype.kind != "b" else ():
                wrong = value.copy()
                wrong.flat[value.size // 2] = np.array(number).astype(value.dtype)
                yield wrong, False
    elif value is not None:
        yield from ((wrong, False) for wrong in ((-1, 0, 2**40) if isinstance(value, int | float) else ([], "")))
    yield None, False


def replaced(state, path, value):
    return state | {path[0]: replaced(state[path[0]], path[1:], value) if path[1:] else value}


def is_its_own(case, count, path):
    """Whether this case is the one to damage this part. Code that several share is tried once."""
    if case.spec.get("task") == "multilabel":
        return case.spec["learner"] == "linear" and path[0] != "vocabulary"
    if case.spec["learner"] == "reader":  # whose recogniser is stored as the convnet's net is
        return count == case.count and not {"recognizer", "tally", "ranking"} & set(path)
    if path[0] == "intervals":
        return case.spec == SPECS["auto-regression"]
    if not case.supervised or path[0] != "estimator":
        return not case.supervised or case.spec == {"learner": "sgd"}
    if case.spec["learner"] not in ("auto", "linear", "2sgd"):
        return True
    if any(name.isdigit() and name != "0" for name in path):  # a second runner, forest or epoch
        return False
    if count < case.count:
        return case.spec == SPECS["auto"] and path[1] in ("warm_up", "sorted")
    own = {"auto": path, "auto-regression": {"base_rate", "blend", "numbers"}, "2sgd-lbfgs": {"runners"}}
    own |= {"auto-many_classes": {"pairs"}}
    return any(case.spec == SPECS[name] and set(parts) & set(path) for name, parts in own.items())


@pytest.mark.parametrize("count", [45, None])
@np.errstate(all="ignore")
def test_a_damaged_state_is_refused_or_is_harmless(case, count):
    """A file can be wrong under a right checksum. With NUMBA_BOUNDSCHECK=1, any index that gets through raises."""
    count = count or case.count
    snapshot = case.snapshot if count == case.count else learn(Model(case.spec), case.examples[:count]).to_bytes()
    state = packing.unpack(snapshot, SNAPSHOT, SNAPSHOT_VERSION)[0].state
    batch, refused = batch_of(case.trained(), case.examples[count - 20 : count]), 0
    if not (parts := [(path, value) for path, value in leaves(state["learner"]) if is_its_own(case, count, path)]):
        pytest.skip("another case has all its parts")
    for path, value in parts:
        for wrong, must_be_refused in damaged(value):
            try:
                model = Model.restored(Stored(replaced(state, ("learner", *path), wrong)))
            except BadSnapshot:
                refused += 1
                continue
            try:
                assert not must_be_refused
                model.learner.predict(batch)
                if not model.check(batch):
                    model.learn_batch(batch)
                model.weights(), model.to_bytes()
            except Exception as error:
                error.add_note(f"with {'/'.join(path)} = {wrong!r}")
                raise
    assert refused
