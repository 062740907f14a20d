"""Pydantic's findings, put into words that say what to write instead."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from qmlcli.support.errors import InputError, suggestion

KeyPath = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_NO_SPACE = "YAML needs a space after each colon, as in {kind: zz}."
# Other tools' words for our keys.
_USUAL_WORDS = {"target": "label", "y": "label", "sep": "delimiter", "feature_map": "encoding", "maxiter": "steps"}


class Mistake(NamedTuple):
    path: KeyPath
    message: str
    place: str = ""  # such as "iris.yaml:3"

    def __str__(self) -> str:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).lstrip(".")
        return ": ".join(filter(None, (self.place, key, self.message)))


class Mistakes(InputError):
    """All that is wrong with a spec, a line each."""

    def __init__(self, mistakes: list[Mistake]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


def validated(model: type[Model], document: Any, folder: Path = Path(), also_known: tuple[str, ...] = ()) -> Model:
    """`also_known` are top-level keys handled elsewhere, to be suggested for a misspelling."""
    try:
        return model.model_validate(document, context={"folder": folder})
    except ValidationError as error:
        mistakes = [_explained(model, found, also_known) for found in error.errors(include_url=False)]
    # A misspelt key that is required would otherwise be reported twice.
    meant = {(*each.path[:-1], match[1]) for each in mistakes if (match := re.search("mean '(.*)'", each.message))}
    raise Mistakes([each for each in mistakes if each.path not in meant])


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    elif get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from sections_in(argument)


def kinds_of(section: type[BaseModel]) -> tuple[str, ...]:
    return get_args(section.model_fields["kind"].annotation) if "kind" in section.model_fields else ()


def _follow(model: type[BaseModel], location: KeyPath) -> tuple[KeyPath, type[BaseModel]]:
    """The keys in a location, without the kinds that Pydantic adds, and the section that holds the last."""
    path: list[str | int] = []
    owner, candidates = model, [model]
    for part in location:
        if len(candidates) > 1 and (chosen := [each for each in candidates if part in kinds_of(each)]):
            candidates = chosen
        elif part != "[key]":
            path.append(part)
            if candidates and isinstance(part, str):
                owner = candidates[0]
                field = owner.model_fields.get(part)
                candidates = list(sections_in(field.annotation)) if field else []
    return tuple(path), owner


def _explained(model: type[BaseModel], error: ErrorDetails, also_known: tuple[str, ...]) -> Mistake:
    path, owner = _follow(model, error["loc"])
    given, context = error["input"], error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden" if ":" in str(path[-1]):
            message = _NO_SPACE
        case "union_tag_not_found" if isinstance(given, dict) and any(":" in str(key) for key in given):
            message = _NO_SPACE
        case "union_tag_invalid" if path == ("dataset",) and "." in context["tag"]:
            message = "for a file, write {path: FILE, label: COLUMN}."
        case "extra_forbidden":
            message = _unknown_key(str(path[-1]), owner, also_known if len(path) == 1 else ())
        case "missing" if isinstance(path[-1], str):
            message = f"missing. {owner.model_fields[path[-1]].description or ''}"
        case "union_tag_invalid":
            message = (
                f"unknown kind '{context['tag']}'. {suggestion(context['tag'], _quoted(context['expected_tags']))}"
            )
        case "union_tag_not_found":
            sections = sections_in(owner.model_fields[str(path[-1])].annotation)
            message = f"say which kind: {', '.join(kind for each in sections for kind in kinds_of(each))}."
        case "literal_error":
            message = f"'{given}' is not allowed. {suggestion(given, _quoted(context['expected']))}"
        case "value_error":
            message = str(context["error"])
        case "model_type" | "model_attributes_type" | "dict_type":
            message = f"expected keys with values, not {_shown(given)}"
        case "list_type" | "tuple_type":
            message = f"expected a list in square brackets, not {_shown(given)}"
        case _:
            message = re.sub("^Input should be ", "expected ", error["msg"]).split(", unable to")[0]
            message += f", not {_shown(given)}" if message.startswith("expected") else ""
    return Mistake(path, " ".join(message.split()))


def _unknown_key(key: str, owner: type[BaseModel], also_known: tuple[str, ...]) -> str:
    for name, field in owner.model_fields.items():
        if any(key in section.model_fields for section in sections_in(field.annotation)) and key != "kind":
            return f"unknown key here. It belongs under '{name}'."
    if key in _USUAL_WORDS and _USUAL_WORDS[key] in owner.model_fields:
        return f"unknown key. Did you mean '{_USUAL_WORDS[key]}'?"
    of_kind = f" for {kinds[0]}" if len(kinds := kinds_of(owner)) == 1 else ""
    return f"unknown key{of_kind}. {suggestion(key, [*owner.model_fields, *also_known])}"


def _quoted(text: str) -> list[str]:
    return re.findall("'([^']*)'", text)


def _shown(value: Any) -> str:
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= 40 else text[:37] + "..."
