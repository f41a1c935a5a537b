"""A user's list of threads, and the metadata that it is found by."""

import pytest
from starlette.exceptions import HTTPException

from toolcall.agent import SqliteSaver

from .support import body, connect, events, payer, pays, user


def owner(request):
    return request.headers.get("user")


def product(agent, **settings):
    defaults = {
        "authorize": lambda request, thread_id: thread_id.startswith(f"{owner(request)}/"),
        "metadata": lambda request, run_input: {"user": owner(request), "ag_ui": {"title": run_input.thread_id}},
        "list_threads": lambda request: owner(request) and {"metadata": {"user": owner(request)}},
        "allow_fork": True,
    }
    return connect(agent, **(defaults | settings))


async def start(http, *thread_ids):
    for thread_id in thread_ids:
        events(await http.post("", json=body(user(), threadId=thread_id), headers={"user": thread_id.split("/")[0]}))


async def listed(http, **query):
    page = (await http.get("threads", params=query, headers={"user": "ann"})).json()
    return [thread["threadId"] for thread in page["threads"]], page["next"]


async def test_it_is_off_by_default():
    assert (await connect(payer([])[0]).get("threads", follow_redirects=True)).status_code == 422


async def test_pages_of_ones_own_threads(tmp_path):
    with SqliteSaver(tmp_path / "db") as saver:
        http = product(payer(["Hello."] * 5, checkpointer=saver)[0])
        await start(http, "ann/1", "bob/1", "ann/2", "ann/3", "ann/4")
        first, cursor = await listed(http, limit=2)
        assert (first, await listed(http, limit=2, after=cursor)) == (["ann/4", "ann/3"], (["ann/2", "ann/1"], None))
        assert await listed(http, prefix="bob/", user="bob") == await listed(http)
        assert (await http.get("threads")).status_code == 403


async def test_an_entry_has_only_the_metadata_that_is_for_the_client():
    agent, _ = payer([pays(5)], review=True)
    http = product(agent, config={"metadata": {"release": 7}})
    await start(http, "ann/1")
    (summary,) = agent.checkpointer.search_threads()
    assert summary.metadata == {"release": 7, "user": "ann", "ag_ui": {"title": "ann/1"}}
    assert (await http.get("threads", headers={"user": "ann"})).json()["threads"] == [
        {
            "threadId": "ann/1",
            "createdAt": summary.created_at.isoformat(),
            "updatedAt": summary.updated_at.isoformat(),
            "status": "paused",
            "metadata": {"title": "ann/1"},
        }
    ]


async def test_a_fork_is_listed_for_its_owner():
    http = product(payer(["Hello."])[0])
    await start(http, "ann/1")
    await http.post("fork", json={"threadId": "ann/1", "newThreadId": "ann/2", "before": "u1"}, headers={"user": "ann"})
    assert await listed(http) == (["ann/2", "ann/1"], None)


def only_own(request, thread_id):
    if not thread_id.startswith(f"{owner(request)}/"):
        raise HTTPException(404)
    return True


@pytest.mark.parametrize("settings", [{}, {"authorize": only_own}])
async def test_a_filter_that_is_too_wide_shows_nothing_that_authorize_refuses(settings):
    http = product(payer(["Hello."] * 2)[0], list_threads=lambda request: {"prefix": ""}, **settings)
    await start(http, "ann/1", "bob/1")
    nothing, cursor = await listed(http, limit=1)
    assert (nothing, await listed(http, after=cursor)) == ([], (["ann/1"], None))


@pytest.mark.parametrize("chosen", [{}, {"metadata": {}}, {"prefix": None}, {"user": "ann"}, "ann/", True])
async def test_what_is_no_filter_is_the_servers_error(chosen):
    assert (await product(payer([])[0], list_threads=lambda request: chosen).get("threads")).status_code == 500


@pytest.mark.parametrize("query", ["limit=0", "limit=101", "limit=-1", "limit=x", "limit=²", "after=x", "after="])
async def test_a_bad_page_is_the_clients_error(query):
    assert (await product(payer([])[0]).get(f"threads?{query}", headers={"user": "ann"})).status_code == 422
