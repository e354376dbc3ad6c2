"""The private Postgres that serves when no database is named.

It starts and stops processes, and touches none of Runwire's tables.
"""
