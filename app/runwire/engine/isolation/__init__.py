"""Keeping one run's code from taking the process: its exits, its threads and its loops.

It uses nothing else of the engine, and nothing of LangGraph.
"""
