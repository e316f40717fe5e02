import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def view(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="One or more run folders.")],
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")
    ] = 8425,
    compare: Annotated[
        list[str] | None,
        Option(metavar="ARM,BASELINE", help="Also compare these two arms. Repeat it for more pairs."),
    ] = None,
    verdicts: Annotated[
        str | None,
        Option(metavar="JUDGE|user", help="Score by another judge of the run, or by your own verdicts."),
    ] = None,
) -> None:
    """Browse runs in a web page, from any number down to what the agent saw."""
    import asyncio
    import gc
    import signal
    import sys

    from vialscope.cli.process import collector_paused
    from vialscope.terminal import say
    from vialscope.viewer.server import serving
    from vialscope.viewer.state.snapshot import ViewOptions

    folders, options = [run.expanduser() for run in runs], ViewOptions(compare or (), verdicts)

    async def serve() -> None:
        async with contextlib.AsyncExitStack() as stack:
            with collector_paused():
                address = await stack.enter_async_context(serving(folders, port, options))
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
    import threading
    import webbrowser

    with tempfile.TemporaryDirectory(prefix="vialscope-") as folder:
        redirect = Path(folder, "open.html")
        redirect.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
        threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()
        yield
