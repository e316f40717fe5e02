from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def view(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="One or more run folders.")],
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")
    ] = 8425,
) -> None:
    """Browse runs in a web page, from any number down to what the agent saw."""
    import asyncio
    import contextlib
    import gc
    import signal
    import sys
    import threading
    import webbrowser

    from vialscope.cli.collector import collector_paused
    from vialscope.terminal import say
    from vialscope.viewer.server import serving

    async def serve() -> None:
        async with contextlib.AsyncExitStack() as stack:
            with collector_paused():
                address = await stack.enter_async_context(serving([run.expanduser() for run in runs], port))
                # The cycle collector, walking a whole run's records, must not keep a page waiting.
                gc.freeze()
                gc.set_threshold(100_000, 50, 100)
            stopped, loop = asyncio.Event(), asyncio.get_running_loop()
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: loop.call_soon_threadsafe(stopped.set))
                stack.callback(signal.signal, stop, signal.SIG_DFL)  # a second one ends it at once
            print(address, flush=True)
            say("Press Ctrl+C to stop the viewer.", "dim")
            if sys.stdin.isatty() and sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            await stopped.wait()

    asyncio.run(serve())
