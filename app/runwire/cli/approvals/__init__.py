"""`runwire approvals`. It reaches a server only through `runwire.client`."""
