"""Made-up streams of JSON examples, one for each sort of learner. All are easy to learn and awkward to hold."""

import numpy as np


def records(count, seed=0, classes=4):
    """Numbers at odd scales, categories and text. Fields go missing, and some appear late or stop.

    With no `classes` the label is a quantity. Class 2 first comes during a warm-up, and class 3 after it.
    """
    random, examples = np.random.default_rng(seed), []
    for n in range(count):
        label = int(random.integers(min(classes or 2, 2 + (n >= 40) + (n >= 1100))))
        a, b, c = random.normal(size=3).tolist()
        x = {
            "size": 5000 + 300 * (a + 3 * (label % 2)),
            "ratio": 1e-3 * (b + 3 * (label // 2)),
            "town": f"t{label if random.random() < 0.7 else random.integers(30)}",
            "note": " ".join(f"w{word}" for word in (label, *random.zipf(1.5, 2) % 150)),
            "early" if n < 700 else "late": c,
            "zero": 0,
        }
        x = {} if n % 97 == 50 else {name: value for name, value in x.items() if random.random() < 0.95}
        y = f"class {label}" if classes else 100.5 + 20 * label + a
        examples.append({"x": x, "y": y} | ({"weight": 2.5} if n % 7 == 3 else {}))
    return examples


def products(count, seed=0):
    """Records in 70 classes, which a word of the note gives away."""
    random, examples = np.random.default_rng(seed), records(count, seed)
    for example in examples:
        label = int(random.integers(70))
        example["y"] = f"class {label}"
        if "note" in example["x"]:
            example["x"]["note"] += f" own{label}"
    return examples


def tagged(count, seed=0, text=False):
    """Records, or only their notes, with none, one or two labels. One first comes in a warm-up, and one after it."""
    sets = {"class 0": [], "class 1": ["odd"], "class 2": ["high"], "class 3": ["odd", "high", 3]}
    examples = [example | {"y": sets[example["y"]]} for example in records(count, seed)]
    return [e | {"x": {"note": e["x"].get("note", "")}} for e in examples] if text else examples


def sentences(count, seed=0):
    """Words whose first letter gives their tag. One tag first comes during a warm-up, and one after it."""
    random, examples = np.random.default_rng(seed), []
    for n in range(count):
        tags = random.integers(2 + (n >= 40) + (n >= 1100), size=random.integers(1, 5))
        words = [f"{'abcd'[tag]}{random.zipf(1.5) % 40}" for tag in tags]
        examples.append({"x": words, "y": ["ABCD"[tag] for tag in tags]} | ({"weight": 2.5} if n % 7 == 3 else {}))
    return examples


def signals(count, seed=0):
    """Twelve numbers, made of two of six fixed shapes. Some have a gap, and some are flat."""
    shapes, random, examples = np.random.default_rng(99).normal(size=(6, 12)), np.random.default_rng(seed), []
    for n in range(count):
        x = (random.normal(size=2) @ shapes[random.integers(6, size=2)] * (n % 97 != 50)).tolist()
        if n % 11 == 5:
            x[n % 12] = None
        examples.append({"x": x} | ({"weight": 2.5} if n % 7 == 3 else {}))
    return examples


def pictures(count, seed=0):
    """Bars at four angles, in two sizes, and some in colour. Two classes first come late."""
    random, examples = np.random.default_rng(seed), []
    for n in range(count):
        label, side = int(random.integers(2 + (n >= 40) + (n >= 70))), 5 + n % 2
        rows, columns = np.indices((side, side))
        bar = [rows == 2, columns == 2, rows == columns, rows + columns == side - 1][label]
        x = 200 * bar + random.integers(50, size=bar.shape)
        x = np.stack([x, x // 2, x], axis=2) if n % 11 == 5 else x
        examples.append({"x": x.tolist(), "y": f"class {label}"} | ({"weight": 2.5} if n % 7 == 3 else {}))
    return examples


def written(text):
    """In noughts and ones, light on dark."""
    glyphs = {"0": np.pad(np.zeros((3, 1)), 1, constant_values=1), "1": np.tile([0, 1, 0], (5, 1))}
    return np.uint8(255 * np.hstack([np.pad(glyphs[character], ((0, 0), (0, 1))) for character in text]))


def strings(count, seed=0):
    """Images of one or two digits."""
    random, examples = np.random.default_rng(seed), []
    for n in range(count):
        text = str(random.choice(["0", "1", "10"]))
        x = np.pad(written(text), 1 + n % 2)
        examples.append({"x": x.tolist(), "y": text} | ({"weight": 2.5} if n % 7 == 3 else {}))
    return examples
