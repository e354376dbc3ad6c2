"""Routes, SSE and the control socket. They check input and leave the work to `runwire.runs`."""
