"""AG-UI, which is also the form in which events are stored."""
