"""What FastAPI cannot work out for itself: the routes that bypass it, and the bodies that are read by hand."""

from typing import Any

from fastapi import FastAPI

from passonce.readers.reading import FORMATS
from passonce.state import Json

SUMMARY = "Learn from a stream in one pass, and get predictions that already reflect it."

PARAMETERS: dict[str, tuple[str, Json]] = {
    "model": ("The model's name, by default `default`.", {"type": "string", "default": "default"}),
    "format": ("The body's format; by default its Content-Type, or else JSON.", {"type": "string", "enum": FORMATS}),
    "label": ("The field or column of flat records that is `y`.", {"type": "string"}),
    "task": (
        "As in a spec. It is needed if the first label is a whole number other than -1, 0 or 1.",
        {"enum": ["classification", "regression", "multilabel", "choice"]},
    ),
    "on_error": ("Whether a bad row refuses the request, or is left out.", {"enum": ["fail", "skip"]}),
    "ignore": ("Columns to leave out, with commas between.", {"type": "string"}),
    "category": ("Columns that are categories, whatever they hold.", {"type": "string"}),
    "text": ("Columns that are text, whatever they hold.", {"type": "string"}),
    "weight": ("The column that holds each example's weight.", {"type": "string"}),
    "decimal": ("A table's decimal mark, where it is ambiguous.", {"enum": ["point", "comma"]}),
    "date_order": ("Whether a table's dates have the day or the month first.", {"enum": ["dmy", "mdy"]}),
    "delimiter": ("A table's delimiter: one character, `tab` or `space`.", {"type": "string"}),
    "explain": ("Also list the features that moved each prediction most.", {"type": "boolean"}),
    "quantiles": ("For a regression, the quantiles to give, such as `0.05,0.95`.", {"type": "string"}),
    "min_version": ("Wait up to five seconds until the model has learned this many examples.", {"type": "integer"}),
    "id": ("Remember the example under this id, for a label that comes later.", {"type": "string"}),
    "x": ("The example's `x`, as JSON.", {"type": "string", "examples": ['"win a free prize"']}),
}
READING = ("format", "label", "on_error", "ignore", "category", "text", "weight", "decimal", "date_order", "delimiter")
EXAMPLE: Json = {
    "type": "object",
    "properties": {
        "x": {"description": "Features by name, a text, or a list."},
        "y": {"description": "The label: a string, a number or a boolean; for `multilabel` or `crf`, a list."},
        "weight": {"type": "number", "minimum": 0, "default": 1},
        "id": {"type": "string", "description": "Joins a prediction to a label that comes later."},
    },
}
EXAMPLES = {"anyOf": [EXAMPLE, {"type": "array", "items": EXAMPLE}]}
PREDICTION = {"y": "spam", "proba": {"spam": 0.93, "ham": 0.07}, "version": 2}


def _json(schema: Json, **examples: Any) -> Json:
    return {"application/json": {"schema": schema, "examples": {k: {"value": v} for k, v in examples.items()}}}


def _reply(description: str, example: Json) -> Json:
    return {"description": description, "content": _json({"type": "object"}, example=example)}


def _query(*names: str) -> list[Json]:
    return [
        {"name": n, "in": "query", "required": n == "x", "description": PARAMETERS[n][0], "schema": PARAMETERS[n][1]}
        for n in names
    ]


ERRORS: dict[Any, Json] = {
    "4XX": _reply("Refused; nothing was changed.", {"detail": "a weight cannot be negative", "line": 3}),
    "5XX": _reply("It cannot be stored now; try again.", {"detail": "too much work is queued: try again shortly"}),
}
SPEC_BODY = {
    "requestBody": {
        "content": _json(
            {"type": "object"},
            default={},
            svm={"learner": "sgd", "loss": "hinge", "l2": 1e-4},
            challenger={"learner": "lasvm", "follows": "default"},
            clicks={"pending": {"seconds": 600, "default": False}},
        )
    }
}
PATCH_BODY = {
    "requestBody": {
        "content": _json({"type": "object"}, wait={"pending": {"seconds": 86400}}, ignore={"columns": {"id": "ignore"}})
    }
}
FILE_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}
FILE_OPTIONS = {"parameters": _query("task", *READING)}
LEARN = {
    "summary": "Learn examples",
    "description": "Learn all of the examples or none. After the reply they are on disk, and predictions reflect them.",
    "parameters": [
        *_query("model", "task", *READING),
        {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "A request with a key that was seen learns nothing, and gets the first reply.",
            "schema": {"type": "string"},
        },
    ],
    "requestBody": {
        "required": True,
        "content": _json(
            EXAMPLES,
            text=[{"x": "win a free prize", "y": "spam"}, {"x": "see you at lunch", "y": "ham"}],
            record={"x": {"age": 31, "town": "Lyon"}, "y": True, "weight": 2},
            late_label={"id": "r1", "y": True},
        )
        | {"text/csv": {"schema": {"type": "string"}, "example": "age,town,bought\n31,Lyon,yes\n"}},
    },
    "responses": {"200": _reply("Learned.", {"learned": 2, "version": 2})} | ERRORS,
}
PREDICT_ONE = {
    "summary": "Predict one example",
    "parameters": _query("x", "model", "id", "explain", "quantiles", "min_version"),
    "responses": {"200": _reply("`y` is null while nothing has been learned.", PREDICTION)} | ERRORS,
}
PREDICT = {
    "summary": "Predict examples",
    "description": "Predict a body like that of /learn, ignoring labels. An example with an `id` is remembered.",
    "parameters": _query("model", "explain", "quantiles", "min_version", *READING),
    "requestBody": {
        "required": True,
        "content": _json(EXAMPLES, text={"x": "a free prize"}, remembered={"id": "r1", "x": {"ad": "a7"}}),
    },
    "responses": {"200": _reply("For several examples, a list of these under `predictions`.", PREDICTION)} | ERRORS,
}
DECISION: Json = {
    "type": "object",
    "properties": {
        "x": {"description": "The context: features by name, a text, or a list."},
        "candidates": {"type": "array", "description": "Each is features by name, or a bare name."},
        "id": {"type": "string", "description": "Explore, and keep the choice until its reward comes to /learn."},
    },
    "required": ["candidates"],
}
CHOICE = {"choice": 1, "probability": 0.83, "ranking": [1, 0], "scores": [0.02, 0.11], "version": 900}
CHOOSE = {
    "summary": "Choose among candidates",
    "description": "Choose a candidate: the best one, or with an `id`, one that explores and waits for its reward.",
    "parameters": _query("model", "min_version", "format", "on_error", "ignore", "category", "text"),
    "requestBody": {
        "required": True,
        "content": _json(
            {"anyOf": [DECISION, {"type": "array", "items": DECISION}]},
            ads={"id": "r1", "x": {"user": "u7"}, "candidates": [{"item": "a"}, {"item": "b", "price": 3}]},
        ),
    },
    "responses": {"200": _reply("For several decisions, a list of these under `choices`.", CHOICE)} | ERRORS,
}


def complete(api: FastAPI) -> None:
    generated = api.openapi

    def schema() -> Json:
        whole, tag = generated(), {"tags": ["learning"]}
        busy = {"/learn": {"post": LEARN | tag}, "/predict": {"get": PREDICT_ONE | tag, "post": PREDICT | tag}}
        busy["/choose"] = {"post": CHOOSE | tag}
        components = whole.get("components", {}) | {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
        return whole | {"paths": busy | whole["paths"], "components": components, "security": [{}, {"token": []}]}

    api.openapi = schema  # type: ignore[method-assign]
