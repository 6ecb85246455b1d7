"""Reads where a pod may be scheduled."""

from typing import get_args

import msgspec

from engine.apis.meta import Wire
from statecharts.model.selectors import Operator, Requirement, Selector


class Expression(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class Term(Wire, frozen=True):
    match_expressions: tuple[Expression, ...] = ()


class Required(Wire, frozen=True):
    node_selector_terms: tuple[Term, ...] = ()


class NodeAffinity(Wire, frozen=True):
    required: Required = msgspec.field(
        default=Required(), name="requiredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()


def node_selectors(node_selector: dict[str, str], affinity: Affinity) -> tuple[Selector, ...]:
    """A Node must match one of them. `Gt`, `Lt` and `matchFields` count as met."""
    terms = affinity.node_affinity.required.node_selector_terms or (Term(),)
    return tuple(Selector(node_selector, _requirements(term)) for term in terms)


def _requirements(term: Term) -> tuple[Requirement, ...]:
    known = (each for each in term.match_expressions if each.operator in get_args(Operator))
    return tuple(msgspec.convert(each, Requirement, from_attributes=True) for each in known)
