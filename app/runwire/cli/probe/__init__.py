"""`runwire probe`. It knows a deployment only by its HTTP responses."""
