"""Tool calls: how they are shown, which call a tool's run belongs to, and which have finished.

A *call* is what a model asks for. A tool's *run* is LangChain's: one execution of its code.
`enclosing` knows which tool's run is around a callback, and two modules go on from that:

- `served_calls` finds the call in the transcript that a run serves, to show its lanes and its
  result. It reads the log, so it works on the event loop.
- `tool_uses` gives a run a key that it has again when its node is repeated, for approvals. That is
  needed in the tool's own thread before the tool starts, and also for a run that serves no call.

It may use the context and the rooms below. It runs no tool itself.
"""
