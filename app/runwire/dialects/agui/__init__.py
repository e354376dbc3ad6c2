"""AG-UI. It is also the form in which events are stored, so logged frames go out as they are.

A POST has the client's whole conversation and state, and does not say what it wants. `posted`
parses it, `facts` sets it against the thread, and `interpret` gives its intent.
"""
