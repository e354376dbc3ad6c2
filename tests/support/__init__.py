"""Parts for driving real Runwire servers from outside. None of them needs pytest.

| Module     | Job                                                              |
|------------|------------------------------------------------------------------|
| `postgres` | A Postgres, and fresh databases in it                            |
| `server`   | One `runwire serve` process                                      |
| `forks`    | Starting such a process quickly                                  |
| `cluster`  | Two nodes that serve the test graphs from one database           |
| `chat`     | One thread, through every route and the socket                   |
| `judge`    | Tabs of the stock `@ag-ui/client`                                |
| `sse`      | A strict SSE reader                                              |
| `control`  | The control socket                                               |
| `proxy`    | A TCP proxy that cuts connections                                |
| `script`   | User messages that tell the scripted model what to do            |
| `probe`    | What the graphs did, and the gates that hold them                |
| `graphs`   | The scripted model, its tools and the graphs                     |
| `events`   | Questions about lists of events and messages                     |
| `checks`   | The checks that end a scenario                                   |
"""
