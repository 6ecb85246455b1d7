"""Kubernetes label selectors."""

from collections.abc import Mapping
from typing import Literal

from statecharts.model.value import Value

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist"]


class Requirement(Value, frozen=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(Value, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.match_labels and not self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.match_labels.items() <= labels.items():
            return False
        return not self.match_expressions or all(term.holds(labels) for term in self.match_expressions)

    def __str__(self) -> str:
        parts = [(key, f"{key}={value}") for key, value in self.match_labels.items()]
        parts += [(term.key, str(term)) for term in self.match_expressions]
        return ",".join(text for _, text in sorted(parts))
