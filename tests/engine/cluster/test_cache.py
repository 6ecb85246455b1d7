from engine.apis.kinds import NODES
from engine.cluster.cache import Cache


def node(version, uid="u1", **labels):
    return {"metadata": {"name": "n", "uid": uid, "resourceVersion": str(version), "labels": labels}}


def cache_and_facts():
    facts = []
    return Cache(NODES, [], facts.append), facts


def kinds(facts):
    return [type(fact).__name__ for fact in facts]


def test_a_late_watch_event_does_not_undo_a_fresh_read_or_a_deletion():
    cache, facts = cache_and_facts()
    cache.saw(node(5, a="new"))
    cache.saw(node(4, a="old"))
    cache.saw(node(6, a="new"))
    cache.lost("n", "u1")
    cache.saw(node(7, a="late"))
    assert kinds(facts) == ["NodeSeen", "ObjectGone"]


def test_a_name_used_again_is_another_object():
    cache, facts = cache_and_facts()
    cache.saw(node(1))
    cache.saw(node(2, uid="u2"))
    cache.lost("n", "u1")
    assert kinds(facts) == ["NodeSeen", "ObjectGone", "NodeSeen"]


def test_a_list_outranks_what_came_before_it_and_not_what_came_after():
    cache, facts = cache_and_facts()
    cache.saw(node(9, a="before the restore"))
    mark = cache.mark()
    cache.saw(node(2, a="restored"), mark)
    cache.listed(mark)
    assert facts[-1].view.labels == {"a": "restored"}

    mark = cache.mark()
    cache.saw(node(3, a="seen while an older list was read"))
    cache.listed(mark)
    assert "n" in cache.entries
    cache.listed(cache.mark())
    assert kinds(facts)[-1] == "ObjectGone"


def test_the_manager_of_a_change_is_recorded_and_makes_no_record_by_itself():
    def managed(raw, **labels):
        raw["metadata"]["managedFields"] = [
            {"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": {f"f:{key}": {}}}}}
            for key, manager in labels.items()
        ]
        return raw

    cache, facts = cache_and_facts()
    cache.saw(managed(node(1, a="1", b="1"), a="kubelet", b="kubelet"))
    cache.saw(managed(node(2, a="1", b="1"), a="other", b="other"))
    cache.saw(managed(node(3, a="1", b="2"), a="other", b="kubectl-label"))
    cache.saw(managed(node(4, a="1"), a="other"))
    assert [fact.managers for fact in facts] == [{}, {"label b": "kubectl-label"}, {}]
