"""What all three stores do alike."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from toolcall.agent import InMemoryStore

TEXTS = [
    *("", " ", "a", "A", "a.b", "a/b", 'a","b', "%", "_", "?", "%s", "*", "\\", "$.a", "'; DROP TABLE x; --"),
    *("\x00", "a\x00b", "\n", "\u00e9", "e\u0301", "\U0001f600", "\ud83d", "\ud83d\ude00", "\ufeff"),
    "".join(map(str, range(5000))),
]


def keys(items):
    return [item.key for item in items]


def test_an_item_is_put_replaced_and_deleted(store, use):
    assert use("get", store, ("a",), "k") is None
    use("put", store, ["a"], "k", {"n": 1})
    use("put", store, ("a",), "later", {})
    first = use("get", store, ("a",), "k")
    assert (first.namespace, first.key, first.value) == (("a",), "k", {"n": 1})
    assert first.created_at == first.updated_at
    assert first.created_at.utcoffset() == timedelta(0)

    use("put", store, ("a",), "k", {"n": 2})
    second, later = use("search", store, ("a",))
    assert second.value == {"n": 2}
    assert second.created_at == first.created_at < second.updated_at
    assert store.search(("a",), filter={"n": 1}) == []

    use("delete", store, ("a",), "k")
    use("delete", store, ("a",), "k")
    assert use("search", store, ()) == [later]
    use("put", store, ("a",), "k", {})
    assert keys(use("search", store, ())) == ["later", "k"]
    assert store.search((), filter={"n": 2}) == []


def test_values_are_copied_in_and_out(store):
    value = {"list": [1]}
    store.put((), "k", value)
    value["list"].clear()
    store.get((), "k").value["list"].clear()
    store.search(())[0].value["list"].clear()
    assert store.get((), "k").value == {"list": [1]}


def test_a_prefix_matches_whole_parts(store):
    for key, namespace in {"1": ("u", "a"), "2": ("u", "ab"), "3": ("u", "a", "x"), "4": ("u",), "5": ()}.items():
        store.put(namespace, key, {})
    assert keys(store.search(("u", "a"))) == ["1", "3"]
    assert keys(store.search(("u",))) == ["1", "2", "3", "4"]
    assert keys(store.search(())) == ["1", "2", "3", "4", "5"]


def test_any_text_is_only_itself(store):
    for text in TEXTS:
        store.put((text,), text, {text: text, "text": text})
    for text in TEXTS:
        item = store.get((text,), text)
        assert (item.namespace, item.key, item.value) == ((text,), text, {text: text, "text": text})
        assert store.search((text,)) == [item]
        assert store.search((), filter={text: text}) == [item]
        assert store.search((), filter={"text": text}) == [item]


def test_a_filter_compares_as_python_does(store):
    contents = [None, 0, -0.0, False, 1, 1.0, True, 1.5, "1", 2**53 + 1, 2.0**53, 10**30, [], {}, [1, 2], [2, 1.0]]
    contents += [{"a": 1, "b": [True]}, {"b": [1.0], "a": 1}, {"a": 1}]
    store.put((), "without the field", {})
    for number, content in enumerate(contents):
        store.put((), str(number), {"field": content})
    for wanted in contents:
        found = [item.value["field"] for item in store.search((), filter={"field": wanted})]
        assert repr(found) == repr([content for content in contents if content == wanted])


async def test_pages_are_cut_after_filtering(store):
    for number in range(25):
        await store.aput(("n",), str(number), {"two": number % 2, "three": number % 3})
    assert keys(await store.asearch(("n",))) == [str(number) for number in range(10)]
    assert keys(await store.asearch(("n",), filter={"two": 0, "three": 0}, limit=2, offset=1)) == ["6", "12"]
    assert keys(await store.asearch(("n",), limit=10**30, offset=24)) == ["24"]
    assert await store.asearch(("n",), limit=0) == await store.asearch(("n",), offset=10**30) == []


def test_a_value_and_a_filter_may_have_many_fields(store):
    value = {str(number): number for number in range(1200)}
    store.put(("a",), "k", value)
    assert keys(store.search(("a",), filter=value)) == ["k"]
    assert store.search(("a",), filter=value | {"1199": 0}) == []


def test_writers_of_one_key_leave_one_whole_item(store):
    def write(number):
        store.delete(("a",), "k")
        store.put(("a",), "k", {"n": number})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(30)))
    [item] = store.search(("a",))
    assert [number for number in range(30) if store.search(("a",), filter={"n": number})] == [item.value["n"]]


def test_bad_arguments_are_refused(store):
    with pytest.raises(TypeError, match="tuple of strings"):
        store.put("users", "k", {})
    for page in ({"limit": 1.5}, {"limit": None}, {"offset": "1"}):
        with pytest.raises(TypeError):
            store.search((), **page)


def test_in_memory_a_negative_limit_or_offset_slices_as_it_did_in_the_first_release():
    store = InMemoryStore()
    for key in "abc":
        store.put((), key, {})
    assert keys(store.search((), limit=-1)) == ["a", "b"]
    assert keys(store.search((), offset=-2)) == ["b", "c"]
