"""The graphs that people really run, on Runwire and its peers. The graphs are in `peers/graphs`."""
