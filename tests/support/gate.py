"""Holds a fake provider's calls until the test lets them go."""

import asyncio


class Gate:
    """Use it as the provider's `respond`. The first `free` calls are answered at once."""

    def __init__(self, answer=lambda request: "{}", free=0):
        self.answer = answer
        self.free = free
        self._opened = asyncio.Event()

    def open(self):
        self._opened.set()

    async def __call__(self, request):
        if request.number > self.free:
            await self._opened.wait()
        return self.answer(request)
