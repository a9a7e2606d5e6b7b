"""The start and end that the API, a worker and the migration step share."""

import sys
from collections.abc import Awaitable, Callable

import uvloop

from caseboard.errors import CaseboardError
from caseboard.logs import configure_logging
from caseboard.services import Services
from caseboard.settings import load_settings


def run_process(main: Callable[[Services], Awaitable[None]]) -> None:
    async def run() -> None:
        settings = load_settings()
        configure_logging(settings.log_level)
        services = Services(settings)
        try:
            await main(services)
        finally:
            await services.close()

    try:
        uvloop.run(run())
    except CaseboardError as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        sys.exit(130)
