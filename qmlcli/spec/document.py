"""Reading YAML into plain data that remembers its lines."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import yaml

from qmlcli.spec import limits
from qmlcli.spec.grids import changed, key_path
from qmlcli.spec.mistakes import KeyPath, Mistake, Mistakes
from qmlcli.support.errors import InputError

_TAG = "tag:yaml.org,2002:"
# YAML 1.2's plain scalars. Under PyYAML's 1.1, 1e-3 would be a string and `no` false.
_SCALARS = {
    "null": ("~|null|Null|NULL|", lambda text: None),
    "bool": ("true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": ("[-+]?(0|[1-9][0-9]{0,30})", int),
    "float": (r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)", float),
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        None: [(_TAG + name, re.compile(f"(?:{pattern})$")) for name, (pattern, _) in _SCALARS.items()]
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > limits.SPEC_DEPTH:
            raise _refusal(f"values nest deeper than the limit of {limits.SPEC_DEPTH}", self.peek_event())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Dumper(yaml.SafeDumper):
    """Quotes every string that either version of YAML would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(_TAG + "float", re.compile(f"(?:{_SCALARS['float'][0]})$"), list("+-.0123456789"))
_Dumper.add_representer(list, lambda dumper, items: dumper.represent_sequence(_TAG + "seq", items, flow_style=True))


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _refusal(problem: str, at: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)


class _Reader:
    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.repeated: list[tuple[KeyPath, int, int]] = []
        self._n_values = 0

    def value(self, node: yaml.Node, path: KeyPath) -> Any:
        self._n_values += 1
        if self._n_values > limits.SPEC_VALUES or len(path) > limits.SPEC_DEPTH:
            raise _refusal(f"aliases expand past the limit of {limits.SPEC_VALUES:,} values", node)
        self.lines.setdefault(path, node.start_mark.line + 1)
        tag = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.MappingNode) and tag == "map":
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode) and tag == "seq":
            return [self.value(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode) and tag == "str":
            return node.value
        if isinstance(node, yaml.ScalarNode) and tag in _SCALARS and re.fullmatch(_SCALARS[tag][0], node.value):
            return _SCALARS[tag][1](node.value)
        raise _refusal(f"a spec holds plain values only, so remove the tag {tag}", node)

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise _refusal("a key must be a word", key_node)
            key, line = key_node.value, key_node.start_mark.line + 1
            if key == "<<" and isinstance(value_node, yaml.MappingNode):
                inherited |= self.value(value_node, (*path, key))
            elif key in own:
                self.repeated.append(((*path, key), line, self.lines[(*path, key)]))
            else:
                self.lines[(*path, key)] = line
                own[key] = self.value(value_node, (*path, key))
        return inherited | own


@dataclass(frozen=True)
class Document:
    """A spec as it was written, before anything is checked."""

    data: dict[str, Any]
    folder: Path = Path()
    places: Mapping[KeyPath, str] = field(default_factory=dict)
    mistakes: tuple[Mistake, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                content = file.read(limits.SPEC_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read the spec {path}: {error.strerror}. `qml init` writes a new one.") from None
        if len(content) > limits.SPEC_BYTES:
            raise InputError(f"{path} is larger than the limit of {limits.SPEC_BYTES:,} bytes. Is it a spec?")
        data, reader = _parsed(content, str(path))
        if not isinstance(data, dict):
            raise InputError(f"{path} should hold keys with values, such as `dataset: iris`. See `qml init`.")
        places = {key: f"{path}:{line}" for key, line in reader.lines.items()}
        repeated = (
            Mistake(key, f"already given on line {first}. Keep one of the two.", f"{path}:{line}")
            for key, line, first in reader.repeated
        )
        return cls({"name": path.stem} | data, path.parent, places, tuple(repeated))

    def with_settings(self, settings: Iterable[str]) -> Self:
        """With each `key=value` of the command line in force, even over a sweep or a tuning of that key."""
        document = self
        for setting in settings:
            key, equals, text = (part.strip() for part in setting.partition("="))
            if not equals or not key:
                raise InputError(f"--set {setting}: write it as key=value, such as --set model.C=10.")
            data = dict(document.data)
            for lists in ("sweep", "tune"):
                if isinstance(data.get(lists), dict):
                    data[lists] = {other: values for other, values in data[lists].items() if other != key}
            # A lone mark, such as a delimiter, which YAML would want quoted.
            is_mark = len(text) == 1 and not text.isalnum() and text != "~"
            value = text if is_mark else _parsed(text.encode(errors="replace"), f"--set {key}")[0]
            document = replace(document, data=data).changed({key: value}, {key: "--set"})
        return document

    def changed(self, changes: Mapping[str, Any], origins: Mapping[str, str]) -> Self:
        places = dict(self.places)
        for key, origin in origins.items():
            path = key_path(key)
            places = {each: place for each, place in places.items() if each[: len(path)] != path} | {path: origin}
        return replace(self, data=changed(self.data, changes), places=places)

    def place(self, path: KeyPath) -> str:
        """Where the key was written; else one within it, as `--set` gives; else the section that lacks it."""
        within = (key for key in self.places if path and key[: len(path)] == path)
        around = (path[:n] for n in range(len(path) - 1, -1, -1))
        return next((self.places[key] for key in chain([path], within, around) if key in self.places), "")

    def located(self, error: Mistakes) -> list[Mistake]:
        return [mistake._replace(place=self.place(mistake.path)) for mistake in error.mistakes]


def _parsed(content: bytes, source: str) -> tuple[Any, _Reader]:
    reader = _Reader()
    try:
        node = yaml.compose(content, Loader=_Loader)
        return (None if node is None else reader.value(node, ())), reader
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in problem:
            problem = "YAML allows no tabs here. Use spaces"
        elif "not allowed here" in problem or "expected" in problem:
            problem += ". Check the indentation, brackets and colons at or just above this line"
        raise InputError(f"{source}{line}: {problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not plain UTF-8 text. Save it as that.") from None
