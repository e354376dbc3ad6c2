"""How well the claim gate's default rules do on a model-labelled set: `python -m bench.claims`."""
