"""The scripted provider as a process, which serves until its stdin closes."""

import argparse
import dataclasses
import json
import pkgutil
import sys

from tests.support.provider.script import Say
from tests.support.provider.server import ScriptedProvider


def always_four(request):
    if request.wants_json:
        return Say('{"reasoning": "The same number.", "equivalent": true}')
    return Say("REASONING: I counted them.\nANSWER: 4")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", nargs="?", type=pkgutil.resolve_name, default=always_four)
    parser.add_argument("--delay", type=float, default=0, help="seconds added to every reply")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--strict", action="store_true", help="be as strict as each real provider")
    options = parser.parse_args()

    def delayed(request):
        reply = options.script(request)
        return (
            dataclasses.replace(reply, delay=reply.delay + options.delay) if isinstance(reply, Say) else reply
        )

    with ScriptedProvider(delayed, port=options.port, strict=options.strict, keep_requests=False) as provider:
        print(json.dumps({"url": provider.url, "environment": provider.environment()}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
