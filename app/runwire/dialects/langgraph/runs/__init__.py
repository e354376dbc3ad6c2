"""`client.runs`: starting a run, waiting for it, looking at it and cancelling it."""
