"""The vendors' real LangChain packages, against a local mock of each vendor's streaming API."""
