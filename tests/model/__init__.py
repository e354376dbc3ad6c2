"""A real model behind llama.cpp's server: `make test-model`. The usual suite leaves it out."""

ENDLESS_TOKENS = 3000
