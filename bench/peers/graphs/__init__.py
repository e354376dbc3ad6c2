"""The graphs of the shapes, one to a module. None knows of Runwire, so that each peer can load it.

The user's message is JSON that gives the size. A graph's last token is a *proof*: a number that it
works out from its state, and that is right only if all the work was done.
"""
