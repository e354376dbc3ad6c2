"""Background work that belongs to no run: retention, and sending webhooks.

It may use the services and the store. Any number of nodes may do it at once.
"""
