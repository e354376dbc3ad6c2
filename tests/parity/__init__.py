"""One script of calls through LangGraph's Python SDK, on Runwire and on `langgraph dev`.

`calls/` is the script, and `graphs.py` the project that both serve. `compare.py` says what counts
as equal, and `deliberate.py` lists what differs on purpose. Run it with `make sdk-parity`.
"""
