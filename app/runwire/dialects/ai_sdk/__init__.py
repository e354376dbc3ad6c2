"""The AI SDK's UI message stream, for `useChat` with its default transport.

All that the agent does in a turn is one assistant message, the turn's *answer*. `parts` says what
an answer holds. `loading` gives that whole, and `writer` brings a page to it chunk by chunk, as
`streaming` follows the log. `posted` parses a POST, and `interpret` gives its intent.
"""
