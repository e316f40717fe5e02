import contextlib
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from vialscope.cli.options import ComparedArms, RunFolders, VerdictsBy
from vialscope.cli.process import collector_paused


def view(
    runs: RunFolders,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")
    ] = 8425,
    compare: ComparedArms = None,
    verdicts: VerdictsBy = None,
) -> None:
    """Browse runs in a web page. Every number leads down to what the agent saw."""
    import asyncio

    from vialscope.terminal import say
    from vialscope.viewer.server import serving
    from vialscope.viewer.state.snapshot import ViewOptions

    options = ViewOptions(compare or (), verdicts)

    async def serve() -> None:
        async with contextlib.AsyncExitStack() as stack:
            with collector_paused():
                address = await stack.enter_async_context(serving(runs, port, options))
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
                stack.enter_context(_browser_at(address))
            await stopped.wait()

    asyncio.run(serve())


@contextlib.contextmanager
def _browser_at(address: str) -> Iterator[None]:
    """By way of a private file, since other users can read a browser's command line, and so the token."""
    import tempfile
    import webbrowser

    with tempfile.TemporaryDirectory(prefix="vialscope-") as folder:
        redirect = Path(folder, "open.html")
        redirect.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
        threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()
        yield
