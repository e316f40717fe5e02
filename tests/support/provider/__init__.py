"""A scripted model provider on loopback, which speaks the real wire formats and counts what it serves.

    from tests.support.provider.script import Say, Status, Tokens, ToolUse, in_order
    from tests.support.provider.server import MODELS, ScriptedProvider

    def script(request):
        if request.wants_json:                      # the judge
            return Say('{"reasoning": "The same number.", "equivalent": true}')
        if request.tools and request.turn == 0:     # `turn` counts the replies already in the history
            return Say(tool_calls=[ToolUse("bash", {"command": "ls"})], reasoning="Look first.")
        return Say("ANSWER: 4", usage=Tokens(input=1000, output=50))

    with ScriptedProvider(script) as provider:
        provider.patch(monkeypatch)                 # or give provider.environment() to a subprocess
        ...                                         # call a model; MODELS names one for each route
        provider.requests                           # every Request, in order of arrival
        provider.served                             # each with its status, error and tokens
        provider.total()                            # Tokens of whole replies: the ledger must equal it
        provider.billed()                           # Tokens of every reply that began, whole or not
        provider.unreported                         # requests whose usage never reached the client

A script is a function, plain or async, from a `Request` to a `Say` or a fault (both in script.py). It runs on
the server's thread, so it must not block. If it raises, the client gets a 400 and the `with` block raises the
error as it ends. `in_order(a, b, c)` plays replies one after another and repeats the last.

`patch` and `environment` take the names of providers.py, as in `patch(monkeypatch, "xai")`, and then set only
those keys and addresses. With `own_keys=True`, each provider takes only its own key.

vialscope's preflight call is answered with "OK" and counted, without asking the script; give
`preflight=script` to script it too. Any model name is served unless `models=` lists them.

Before the script is asked, a request is checked as its provider would check it: the key, MIME types against
bytes, image limits, tool results against calls, JSON arguments, and reasoning signatures. Unless a `Say` has
its own `usage`, tokens follow the request's size, and are cached as that provider would cache them.

By default it is a tolerant server with any model. With `strict=True` it is each real provider (see strict/):
own keys, only current models, only known parameters, and replies in that provider's own manner.
`provider.rejected` lists what it turned down.

As a process: `python -m tests.support.provider [MODULE:FUNCTION] [--delay S] [--port N] [--strict]` prints
one line of JSON (`url`, `environment`), and serves until its stdin closes. `GET /stats` returns the counts.
"""
