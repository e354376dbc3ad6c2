"""Everything that knows LangGraph: loading graphs, running them, and translating what they do.

It may use the store and the protocol. It knows no route, command or worker: it writes through the
`Log` that it is given. Each room uses only those below it in `docs/architecture.md`.
"""
