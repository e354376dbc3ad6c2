"""Admission, the worker, the journal, feeds, commands and approvals."""
