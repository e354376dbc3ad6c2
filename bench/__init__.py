"""Measurements of real servers on a real Postgres: `python -m bench [name ...]`.

Only the model is scripted. Run them on a quiet machine.
"""
