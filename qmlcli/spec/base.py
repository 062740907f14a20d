"""What all sections of a spec share."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)


class Section(BaseModel):
    """A mapping in a spec. The docstring under each key becomes its entry in the schema and the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, use_attribute_docstrings=True
    )


class Incidental:
    """Annotates a key that cannot change the answer, and so stays out of a run's id."""


def _word_as_kind(value: Any) -> Any:
    if isinstance(value, str):
        return {"kind": value.lower()}
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        return value | {"kind": value["kind"].lower()}
    return value


def default_kind(kind: str) -> BeforeValidator:
    """Annotates a union of sections, so that a mapping may leave this kind unsaid."""
    return BeforeValidator(lambda value: {"kind": kind} | value if isinstance(value, dict) else value)


def expecting(wanted: str) -> WrapValidator:
    """One message for a union, in place of one for each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"expected {wanted}") from None

    return WrapValidator(validate)


# Annotate a union of sections with both: `Annotated[A | B, BY_KIND, BARE_WORD]`.
BY_KIND = Field(discriminator="kind")
BARE_WORD = BeforeValidator(_word_as_kind)


def _beside_spec(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).resolve()


_MULTIPLE_OF_PI = re.compile(r"(-?)(\d*\.?\d+)? ?\*? ?(?:pi|π)(?: ?/ ?([1-9]\d*))?")


def _as_number(value: Any) -> Any:
    if isinstance(value, str) and (match := _MULTIPLE_OF_PI.fullmatch(value)):
        sign, factor, divisor = match.groups()
        return float(sign + (factor or "1")) * math.pi / float(divisor or 1)
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


# A file that a spec names. Its bytes, not its place, go into the run's id.
SpecPath = Annotated[Path, AfterValidator(_beside_spec)]

NUMERIC = BeforeValidator(_as_number)
Number = Annotated[float, NUMERIC]
Positive = Annotated[float, Field(gt=0), NUMERIC]
Fraction = Annotated[float, Field(ge=0, le=1), NUMERIC]
Count = Annotated[int, Field(ge=1), NUMERIC]
Index = Annotated[int, Field(ge=0), NUMERIC]
Seed = Annotated[int, Field(ge=0, lt=2**32), NUMERIC]
