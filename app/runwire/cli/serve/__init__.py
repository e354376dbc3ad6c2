"""`runwire serve`: its flags and its processes. No other command starts a server."""
