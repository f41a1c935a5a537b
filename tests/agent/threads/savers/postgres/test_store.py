"""`PostgresStore` behind PgBouncer and through outages. It is here because these tests have the servers."""

import asyncio

import pytest

from toolcall.agent import PostgresStore, ThreadStoreError


async def test_many_calls_share_a_few_connections(url):
    async def remember(store, user):
        for turn in range(8):  # A driver would prepare a statement by now, which a pooler cannot keep.
            await store.aput(("users", user), "k", {"turn": turn})
            [item] = await store.asearch(("users", user), filter={"turn": turn})
        await store.adelete(item.namespace, item.key)

    with PostgresStore(url, max_connections=3) as one, PostgresStore(url, max_connections=3) as other:
        await asyncio.gather(*(remember(store, f"{id(store)}/{n}") for store in (one, other) for n in range(6)))
        assert one.search(()) == []


def test_the_first_call_after_a_restart_succeeds(cluster, direct_url):
    with PostgresStore(direct_url, timeout=1) as store:
        store.put((), "k", {"n": 1})
        cluster.stop()
        try:
            with pytest.raises(ThreadStoreError, match="Cannot use the store database") as raised:
                store.put((), "k", {"n": 2})
        finally:
            cluster.start()
        assert cluster.password not in f"{raised.value} {store!r}"
        assert store.get((), "k").value == {"n": 1}


async def test_calls_to_a_stalled_server_share_one_timeout(cluster, direct_url, proxy):
    with PostgresStore(cluster.url(proxy.port), timeout=0.5, max_connections=2) as store:
        await store.aput((), "k", {})
        proxy.flowing.clear()
        errors = await asyncio.gather(*(store.aget((), "k") for _ in range(100)), return_exceptions=True)
        assert {type(error) for error in errors} == {ThreadStoreError}
        assert proxy.accepted < 6
        proxy.flowing.set()
        assert await store.aget((), "k") is not None
