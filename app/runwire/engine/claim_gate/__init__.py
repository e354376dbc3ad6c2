"""The claim gate: which sentences say that an action is done, and whether it is.

Pure functions of text and messages. This is the only place that reads English.
"""
