"""Feeds and queries. A reader is only a cursor into a thread's log.

It may use control's rules and the services. It never starts or stops a run. Its only changes
are to a thread's name, to whether it is archived, and deleting it.
"""
