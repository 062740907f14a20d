"""The JSON Schema of specs, with the shorthands that the validators accept."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from qmlcli.spec.experiment import SpecFile


class _WithShorthands(GenerateJsonSchema):
    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        """A bare word is a kind. A mapping may leave out its kind, and so may fit more than one section."""
        union = super().tagged_union_schema(schema)
        return {"anyOf": [{"enum": list(schema["choices"])}, *union["oneOf"]]}

    def float_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [super().float_schema(schema), {"type": "string", "pattern": "pi|π"}]}


def json_schema() -> dict[str, Any]:
    schema = SpecFile.model_json_schema(schema_generator=_WithShorthands)
    del schema["required"]  # a sweep or a case may supply any section
    for section in schema["$defs"].values():
        for name, key in section.get("properties", {}).items():
            if name in ("align", "observable"):
                section["properties"][name] = {"anyOf": [{"type": "string"}, key], "description": key["description"]}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}
