"""Specs that once showed a difference, by what must hold."""

FOUND = {
    "an edit leaves a secret beside it as it is": {
        "steps": [{"kind": "node"}],
        "turns": [{"disturbances": [{"do": "edit_account"}]}],
    },
    "a hand-over does not repeat a subgraph that stores nothing": {
        "steps": [{"kind": "subgraph", "memory": "none", "steps": [{"kind": "agent"}]}],
        "turns": [{"disturbances": [{"do": "hand_over"}]}],
    },
    "a node may add a user's message and trim the history at once": {
        "steps": [{"kind": "node", "does": ["ask_user", "trim"]}],
        "turns": [{}, {}],
    },
}
