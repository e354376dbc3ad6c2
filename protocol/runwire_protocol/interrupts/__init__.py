"""Interrupts, and what a person's decision on one means. It uses only the rest of the protocol.

A graph gives a *question* to `interrupt()`. Clients are shown an *interrupt*, a person sends a
*decision*, and `interrupt()` returns an *answer*. Read the modules in this order:

| Module      | Job                                                                    |
|-------------|------------------------------------------------------------------------|
| `body`      | The AG-UI interrupt that clients are shown, with Runwire's marks on it |
| `sources`   | Where in the graph an interrupt comes from                             |
| `spec`      | A body and its source together, which is what each rule here reads     |
| `decisions` | What a person can send                                                 |
| `forms`     | The ways in which an interrupt declares its answer, a class for each   |
| `meaning`   | What a decision means: the answer, or what happens in place of one     |
| `checks`    | Which decisions are refused                                            |
| `approvers` | When several people have agreed                                        |
| `changes`   | Whether a question is still the one that was approved                  |
| `outcomes`  | What came of an interrupt in the end                                   |

`questions` reads the fields of a question, and `schemas` wraps JSON Schema.
"""
