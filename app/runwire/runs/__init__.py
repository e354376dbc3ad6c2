"""Threads and their runs: taking requests, working on runs, and reading their logs.

It may use the engine and the store. It knows no transport and no client's request format.
"""
