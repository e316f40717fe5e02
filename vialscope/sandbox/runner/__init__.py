"""The program that runs inside a sandbox. It is sent as source, and needs only Python 3.8's standard library.

It has one thread, which never blocks: so it outlives a fork bomb, and sees at once that its stdin has closed.
Every import here is paid for at each sandbox's start.
"""
