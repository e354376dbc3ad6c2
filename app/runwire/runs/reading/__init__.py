"""Feeds and queries. A reader is only a cursor into a thread's log.

It may use control's rules and the services. It never starts, stops or decides anything.
"""
