"""Turning targets and `langgraph.json` into agents.

It may use only `agent` and `safeguards`, and imports LangGraph only once `env` is applied.
"""
