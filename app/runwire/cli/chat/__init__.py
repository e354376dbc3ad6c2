"""`runwire chat`. It reaches a server only through `runwire.client`."""
