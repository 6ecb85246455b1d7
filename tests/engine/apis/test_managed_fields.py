import pytest

from engine.apis.kinds import SETS
from engine.apis.managed_fields import with_managers
from engine.sandbox import manifests
from tests.manifests import applied


def seen(image):
    return SETS.fact(applied(manifests.machine_set("web", 1, manifests.provider_spec(image))))


def owning(manager, ami):
    value = {"f:providerSpec": {"f:value": {"f:ami": ami}}}
    return {"manager": manager, "fieldsV1": {"f:spec": {"f:template": {"f:spec": value}}}}


@pytest.mark.parametrize(
    ("entries", "managers"),
    [
        ([owning("installer", {".": {}}), owning("mco", {"f:id": {}})], {"ami": "mco"}),
        ([owning("b", {"f:id": {}}), owning("a", {"f:id": {}})], {"ami": "a or b"}),
        ([owning("installer", {".": {}})], {}),
        ([7, {"manager": "x", "fieldsV1": []}, owning(None, {"f:id": {}})], {}),
        ("nonsense", {}),
    ],
)
def test_the_manager_is_whoever_owns_the_changed_value(entries, managers):
    assert with_managers(seen("ami-2"), seen("ami-1").view, entries).managers == managers
