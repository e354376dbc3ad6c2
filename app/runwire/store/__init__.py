"""All SQL, the pool, wake-ups and the private Postgres.

It may use the protocol, and knows nothing of LangGraph or of routes. Rows leave it as real types.
"""
