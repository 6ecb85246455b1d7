import json

from engine.clients.decoding import decoded


def test_one_deeply_nested_object_does_not_hide_the_others():
    deep = b'{"a":[' * 4000 + b'"]\\"["' + b"]}" * 4000
    items = decoded(b'{"items":[{"name":"a [","spec":%s},{"name":"b"}]}' % deep)["items"]
    assert [item["name"] for item in items] == ["a [", "b"] and "too deeply" in json.dumps(items[0])
