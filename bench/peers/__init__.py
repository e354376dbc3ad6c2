"""What Runwire is compared with, and the graph that they all run."""
