"""Generated graphs, each run on bare LangGraph and on Runwire, and the results compared.

| Module                           | Job                                                         |
|----------------------------------|-------------------------------------------------------------|
| `specs`                          | Generates a graph and its turns, as plain data              |
| `graphs`, `nodes`, `agents`      | Build the real graph of a spec                              |
| `states`, `model`                | Its channels and values, and its scripted provider          |
| `world`                          | Records what the graph does, and lets it be disturbed       |
| `bare`                           | Runs it on LangGraph, in a process that has no Runwire      |
| `served`, `client`, `workers`    | Run it on Runwire, with edits, reconnections and kills      |
| `transcript`                     | States the transcript's rule                                |
| `deliberate`                     | States where Runwire differs from LangGraph on purpose      |
| `compare`, `bench`, `shrink`     | Find the differences, and make a spec that has one small    |
| `found`                          | Specs that once showed a difference                         |
"""
