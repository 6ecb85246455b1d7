"""The labels and annotations that a rollout gives a new Machine."""

import hashlib

from statecharts.model import names
from statecharts.model.aws import spec_hash
from statecharts.model.pairing import both_sides
from statecharts.model.views import MachineView, SetView

ANNOTATIONS = (
    names.REPLACEMENT_FOR_ANNOTATION,
    names.WITHHELD_LABEL_ANNOTATION,
    names.TEMPLATE_HASH_ANNOTATION,
    names.REQUEST_ANNOTATION,
)


def withheld_labels(of: SetView) -> set[str]:
    """Those that keep a replacement out of the set until it gets them. Empty if there are none."""
    key = _selecting_label(of)
    # The Cluster API takes a Machine with its own set label for one that has an owner.
    return {key, names.CAPI_SET_LABEL} & of.template_labels.keys() if key else set()


def _selecting_label(of: SetView) -> str:
    selector, labels = of.selector, of.template_labels
    keys = {*selector.match_labels, *(requirement.key for requirement in selector.match_expressions)}
    keys -= {names.CLUSTER_LABEL, names.CAPI_CLUSTER_LABEL}
    for key in sorted(keys, key=lambda key: (key not in (names.SET_LABEL, names.CAPI_SET_LABEL), key)):
        if not selector.matches({other: value for other, value in labels.items() if other != key}):
            return key
    return ""


def replacement_labels(of: SetView) -> dict[str, str]:
    withheld = withheld_labels(of)
    return {key: value for key, value in of.template_labels.items() if key not in withheld}


def replacement_annotations(of: SetView) -> dict[str, str]:
    annotations = {
        names.REPLACEMENT_FOR_ANNOTATION: of.name,
        names.WITHHELD_LABEL_ANNOTATION: _selecting_label(of),
        names.TEMPLATE_HASH_ANNOTATION: template_hash(of),
    }
    if of.rollout.request:
        annotations[names.REQUEST_ANNOTATION] = of.rollout.request
    return annotations


def is_outside(view: MachineView) -> bool:
    """Whether it is a replacement that nobody has let into its set. It can tell after that set has gone."""
    if not view.replacement_for or names.REPLACES_ANNOTATION in view.annotations:
        return False
    withheld = view.annotations.get(names.WITHHELD_LABEL_ANNOTATION)
    keys = [withheld] if withheld else [names.SET_LABEL, names.CAPI_SET_LABEL]
    return not any(key in obj.labels for obj in both_sides(view) for key in keys)


def template_hash(of: SetView) -> str:
    parts = [spec_hash(of.aws) if of.aws else "", of.access.region, of.access.secret]
    parts += [*of.rollout.fallback_types, *filter(None, [of.node_digest])]
    return hashlib.sha256("/".join(parts).encode()).hexdigest()[:12]
