"""All that Runwire relies on inside LangGraph and LangChain, which an upgrade may change.

It imports no other room. Each thing here has a test of its behaviour.
"""
