"""The start and end that the API, a worker and the migration step share."""

import gc
import sys
from collections.abc import Awaitable, Callable

import uvloop

from caseboard.errors import CaseboardError
from caseboard.logs import configure_logging
from caseboard.services import Services
from caseboard.settings import load_settings

# Python's default of 700 is less than one round of calls keeps alive, and cost a quarter of a worker's CPU.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run_process(main: Callable[[Services], Awaitable[None]]) -> None:
    async def run() -> None:
        settings = load_settings()
        configure_logging(settings.log_level)
        services = Services(settings)
        try:
            await main(services)
        finally:
            await services.close()

    # Imported code lasts as long as the process, so no collection need look at it.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        uvloop.run(run())
    except CaseboardError as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        sys.exit(130)
