"""Timing streams, and reporting the deployment's figures.

It may use the services and the store's metrics. It changes no thread.
"""
