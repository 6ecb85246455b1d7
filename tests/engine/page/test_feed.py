"""The life of the reader's process."""

import asyncio
import json

from engine.page import feed


def test_a_reader_that_fails_says_why_and_is_started_again_only_if_asked(monkeypatch):
    monkeypatch.setattr(feed, "RETRY_SECONDS", 0.3)
    monkeypatch.setattr(feed, "HOLD_SECONDS", 0.01)
    jobs = []

    def job():
        jobs.append(feed.Job("nats://me:secret@127.0.0.1:0", "demo", []))
        return jobs[-1]

    async def story():
        source = feed.Feed(job)
        while not (answer := json.loads(await source.since("", 0)))["batches"]:
            await asyncio.sleep(0.02)
        assert json.loads(await source.since(answer["reading"], answer["count"]))["batches"] == []
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        assert len(jobs) == 1
        assert json.loads(await source.since(answer["reading"], 1))["reading"] != answer["reading"]
        monkeypatch.setattr(feed, "IDLE_SECONDS", 0)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return answer["batches"][0]["problem"]

    problem = asyncio.run(story())
    assert "is not a NATS URL" in problem and "secret" not in problem and len(jobs) == 2


def test_a_page_that_has_every_batch_is_answered_by_the_next(monkeypatch):
    monkeypatch.setattr(feed, "HOLD_SECONDS", 60)

    async def story():
        source = feed.Feed(lambda: feed.Job("nats://127.0.0.1:0", "demo", []))
        first = json.loads(await source.since("", 0))
        second = json.loads(await asyncio.wait_for(source.since(first["reading"], 0), 30))
        await source.close()
        return first["count"], second["count"]

    assert asyncio.run(story()) == (0, 1)
