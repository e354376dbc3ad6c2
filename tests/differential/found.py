"""Specs that once showed a difference, by what must hold."""

FOUND = {
    "an edit leaves a secret beside it as it is": {
        "steps": [{"kind": "node"}],
        "turns": [{"disturbances": [{"do": "edit_account"}]}],
    },
}
