"""Searches a dump's files for the pods of some Nodes, with their budgets and Events.

Pods are most of a must-gather's YAML. So a List as `oc` writes it is cut into its items as text, and only
those that can matter are parsed, without their containers.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from engine.sources import workloads
from engine.sources.dumps import layouts, rereading, texts
from engine.sources.dumps.dump import Dump
from engine.sources.dumps.opening import DAMAGE, LARGEST_FILE
from engine.sources.dumps.plain_yaml import Allowance, Broken
from projections.wording import some
from statecharts.model.names import DO_NOT_DISRUPT_ANNOTATION, DOMAIN

NAMESPACE = re.compile(r".*(?:^|/)namespaces/([^/]+)/core/pods\.")
NODE = re.compile(r"\n    nodeName: (\S+)")
UNREAD = re.compile(
    r"\n    (?:managedFields|containers|initContainers|volumes|containerStatuses|initContainerStatuses):"
    r"(?:\n(?:    [ -].*|(?=\n)))*+"
)
MOST_ITEMS = 200_000  # in one file
MARKS = ("deletionTimestamp", DOMAIN, DO_NOT_DISRUPT_ANNOTATION.partition("/")[2])


class Reader:
    def __init__(self, dump: Dump, nodes: Collection[str]) -> None:
        self._dump, self._nodes, self._found = dump, nodes, dump.workloads
        self._seen: set[str] = set()  # the namespaces whose pods the dump has
        self._problems: list[str] = []
        self._allowance = Allowance()

    def read(self) -> str:
        """Fills the dump's workloads. Gives the reason if pods or budgets may be missing from them."""
        for path, text in self._texts("PodDisruptionBudget"):
            self._parse(path, text, "PodDisruptionBudget")
        spent = {
            namespace: [name for name, each in held.items() if each.view.allowed < 1 and each.view.expected]
            for namespace, held in self._found.budgets.items()
        }
        for path, text in self._texts("Pod", "Event"):
            if layouts.workload_at(path) == "Event":
                self._parse(path, _only(text, _is_telling), "Event")
            elif at := NAMESPACE.match(path):
                self._seen.add(at[1])
                self._parse(path, _only(text, self._may_block(at[1])), "Pod")
            else:
                self._parse(path, text, "")
        self._seen |= {pod.namespace for held in self._found.pods.values() for pod in held.values()}
        unseen = [f"{at}/{name}" for at in sorted(spent.keys() - self._seen) for name in spent[at]]
        if unseen:
            self._problems.append(f"the dump lacks the pods of {some(unseen)}, which allow no disruption")
        if self._dump.is_piped:
            self._problems.insert(0, "an archive in a pipe can be read only once: give it as a file")
        if not self._found.budgets:
            self._problems.append("the dump has no PodDisruptionBudget" if self._seen else "not in the dump")
        return next(iter(self._problems), "" if self._seen else "not in the dump")

    def _may_block(self, namespace: str) -> Callable[[str], bool]:
        budgets = self._found.budgets.get(namespace, {}).values()
        is_guarded = len(budgets) > 1 or any(each.view.allowed < 1 for each in budgets)

        def matters(item: str) -> bool:
            if not (is_guarded or any(each in item for each in MARKS)):
                return False
            node = NODE.search(item)
            return node is None or node[1].strip("'\"") in self._nodes

        return matters

    def _texts(self, *kinds: str) -> Iterator[tuple[str, str]]:
        for member in rereading.members(self._dump.kept):
            is_placed = layouts.workload_at(member.path) in kinds
            try:
                if is_placed and member.size > LARGEST_FILE:
                    self._problems.append(f"{member.path} is too large")
                elif is_placed or (layouts.is_loose(member.path) and member.size <= LARGEST_FILE):
                    text = texts.decoded(member.read())
                    if text.count("\n- ") > MOST_ITEMS:
                        self._problems.append(f"{member.path} is too large")
                    elif is_placed or texts.names_a_kind(text, kinds):
                        yield member.path, text
            except DAMAGE:
                self._problems.append(f"{member.path} is damaged")

    def _parse(self, path: str, text: str, kind: str) -> None:
        for document, _ in texts.documents(text, self._allowance):
            if isinstance(document, Broken):
                self._problems.append(f"{path} is broken")
            elif isinstance(document, dict):
                items: Any = document.get("items", [document])
                listed = str(document.get("kind")).removesuffix("List")
                for raw in items if isinstance(items, list) else ():
                    if (
                        isinstance(raw, dict)
                        and (own := str(raw.get("kind") or kind or listed)) in workloads.KINDS
                    ):
                        workloads.add(self._found, own, raw)


def _is_telling(item: str) -> bool:
    return any(f"reason: {each}" in item for each in workloads.REASONS)


def _only(text: str, matters: Callable[[str], bool]) -> str:
    """The List without its other items. The last one carries the List's own kind, which nothing needs."""
    head, *items = text.split("\n- ")
    return "\n- ".join([head, *(UNREAD.sub("", each) for each in items if matters(each))])
