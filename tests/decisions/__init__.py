"""What a decision does to each kind of graph, and what the record then says.

| Module       | Job                                                              |
|--------------|------------------------------------------------------------------|
| `parts`      | What the graphs are made of                                      |
| `ways`       | A graph for each way of asking that LangGraph's docs teach       |
| `situations` | Graphs whose questions, prices or nodes a test changes           |
| `steps`      | Pausing a thread, and reading what came of it                    |
"""
