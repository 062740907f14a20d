"""The spec reference, docs/spec.md, written from the models that validate specs."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from qmlcli.spec.experiment import SpecFile

Schema = dict[str, Any]

_INTRODUCTION = """\
# Spec reference

<!-- Written by `qml schema --md > docs/spec.md`. Edit the models in qmlcli/spec/ instead. -->

- A bare word stands for a section's kind: `encoding: zz` is `encoding: {kind: zz}`.
- An unknown or repeated key is an error. `no` and `on` are words, `1e-3` is a number, and so are `pi` and `-pi/2`.
- Paths are relative to the spec. `qml run --set model.C=10` changes a key from the command line.
- A value that you give is the value that runs. A run's `spec.yaml` shows every default.
- `qml schema` prints these keys as a JSON Schema, for an editor's completion and checks.
"""
# Each section, and the definition and the key under which its forms are found.
_SECTIONS = {
    **{key: ("SpecFile", key) for key in ("dataset", "preprocess", "evaluation", "encoding", "model")},
    "model.kernel": ("KernelPca", "kernel"),
    "model.align": ("KernelPca", "align"),
    **{f"model.{key}": ("Vqc", key) for key in ("ansatz", "readout", "optimizer")},
    "backend": ("SpecFile", "backend"),
    "backend.noise": ("SimulatorSpec", "noise"),
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"string": "text", "boolean": "`true`, `false`", "integer": "integer", "number": "number", "object": "mapping"}


def reference() -> str:
    schema = SpecFile.model_json_schema()
    definitions = schema["$defs"] | {"SpecFile": schema}
    parts = [_INTRODUCTION, "## Top level\n", _keys([schema])]
    for title, (owner, key) in _SECTIONS.items():
        forms = [definitions[name] for name in _references(definitions[owner]["properties"][key])]
        parts.append(f"## {title}\n")
        if _kinds(forms[0]):
            parts.append(_table(["Kind", ""], [[", ".join(_kinds(form)), form["description"]] for form in forms]))
        else:
            parts += [f"{' Or: '.join(form['description'] for form in forms)}\n"]
        parts.append(_keys(forms))
    return "\n".join(parts)


def _alternatives(schema: Schema) -> Iterator[Schema]:
    if members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from _alternatives(member)
    elif schema.get("type") != "null":
        yield schema


def _references(schema: Schema) -> list[str]:
    return [each["$ref"].rpartition("/")[2] for each in _alternatives(schema) if "$ref" in each]


def _kinds(form: Schema) -> list[str]:
    kind = form["properties"].get("kind", {})
    return [_code(word) for word in kind.get("enum", [kind["const"]] if "const" in kind else [])]


def _keys(forms: list[Schema]) -> str:
    """A key that several kinds share stands once."""
    users: dict[tuple[str, ...], list[Schema]] = defaultdict(list)
    for form in forms:
        for name, key in form["properties"].items():
            is_required = name in form.get("required", ())
            default = (
                "required" if is_required else "" if key.get("default") in (None, [], {}) else _code(key["default"])
            )
            if name != "kind":
                users[_code(name), _values(name, key), default, key["description"]].append(form)
    names = [*dict.fromkeys(name for name, *_ in users)]
    header, rows = ["Key", "Values", "Default", "Meaning"], sorted(users, key=lambda row: names.index(row[0]))
    if not _kinds(forms[0]):
        return _table(header, [list(row) for row in rows])

    def kinds(row: tuple[str, ...]) -> str:
        return (
            "all" if len(users[row]) == len(forms) else ", ".join(word for form in users[row] for word in _kinds(form))
        )

    return _table(["Key", "Kinds", *header[1:]], [[row[0], kinds(row), *row[1:]] for row in rows])


def _values(name: str, key: Schema) -> str:
    anchor = next((title.replace(".", "") for title in _SECTIONS if title.rpartition(".")[2] == name), None)
    words = (f"[section](#{anchor})" if "$ref" in each else _value(each) for each in _alternatives(key))
    return ", ".join(dict.fromkeys(words))


def _value(schema: Schema) -> str:
    if "enum" in schema or "const" in schema:
        return ", ".join(map(_code, schema.get("enum") or [schema["const"]]))
    if schema["type"] == "array":
        if "prefixItems" in schema:
            return "pair"
        inner = " or ".join(map(_value, _alternatives(schema["items"])))
        return f"list of {inner}" if len(inner) < 40 else "list"
    bounds = " and ".join(f"{sign} {schema[name]:,.10g}" for name, sign in _BOUNDS.items() if name in schema)
    return "path" if schema.get("format") == "path" else f"{_TYPES[schema['type']]} {bounds}".strip()


def _code(value: Any) -> str:
    return f"`{json.dumps(value, ensure_ascii=False).replace(chr(34), '')}`"


def _table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        escaped = (" ".join(cell.split()).replace("|", r"\|").replace("<O>", "⟨O⟩") for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))
