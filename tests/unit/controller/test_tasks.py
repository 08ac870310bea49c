import asyncio

from descheduler_operator.controller.tasks import Tasks


def test_a_task_that_fails_is_logged_and_started_again_and_the_others_go_on(caplog):
    tries = []

    async def fails_once():
        tries.append(None)
        if len(tries) == 1:
            raise RecursionError

    async def run():
        tasks = Tasks()
        other = tasks.start("other", asyncio.Event().wait)
        await tasks.start("odd", fails_once)
        assert not other.done()
        await tasks.cancel()
        assert other.cancelled()

    asyncio.run(run())
    assert len(tries) == 2
    assert [(record.task, record.exc_info[0]) for record in caplog.records] == [("odd", RecursionError)]
