"""Specs that once showed a difference, by what must hold."""

REPLY = {"kind": "node", "does": ["reply"]}
PAIR = {"kind": "node", "does": ["pair"]}
KEEP = {"kind": "node", "does": ["keep"]}
ASK_AND_REPLY = {"kind": "node", "does": ["ask", "reply"]}

FOUND = {
    "an edit leaves a secret beside it as it is": {
        "steps": [{"kind": "node"}],
        "turns": [{"disturbances": [{"do": "edit_account"}]}],
    },
    "a hand-over does not repeat a subgraph that stores nothing": {
        "steps": [{"kind": "subgraph", "memory": "none", "steps": [{"kind": "agent"}]}],
        "turns": [{"disturbances": [{"do": "hand_over"}]}],
    },
    "a takeover withdraws what had finished in a subgraph that stores nothing": {
        "steps": [{"kind": "subgraph", "memory": "none", "steps": [{"kind": "agent"}, REPLY]}],
        "turns": [{"disturbances": [{"do": "hurry", "at": 2}]}],
    },
    "a hand-over does not go back to a subgraph's first attempt": {
        "steps": [{"kind": "subgraph", "trouble": "retried", "steps": [REPLY]}],
        "turns": [{"disturbances": [{"do": "hand_over", "at": 7}]}],
    },
    "a takeover in a subgraph's second attempt shows its reply once": {
        "steps": [{"kind": "subgraph", "trouble": "retried", "steps": [REPLY]}],
        "turns": [{"disturbances": [{"do": "hurry", "at": 10}]}],
    },
    "a subgraph that keeps the same text in each attempt shows it once": {
        "steps": [{"kind": "subgraph", "trouble": "retried", "steps": [KEEP]}],
        "turns": [{}],
    },
    "a cached pair of role and text is one message": {
        "delta_messages": True,
        "warm_cache": True,
        "steps": [{"kind": "node", "does": ["pair"], "cached": True}],
        "turns": [{}],
    },
    "a summary further in does not hide a subgraph's question": {
        "steps": [
            {
                "kind": "subgraph",
                "called": "async",
                "steps": [
                    {"kind": "node", "does": ["ask_user"]},
                    {"kind": "agent", "middleware": ["summary"]},
                ],
            }
        ],
        "turns": [{}, {}],
    },
    "a pause in a subgraph's second attempt loses no reply": {
        "steps": [{"kind": "subgraph", "trouble": "retried", "steps": [ASK_AND_REPLY]}],
        "turns": [{}],
    },
    "a kill in a subgraph's second attempt loses no reply that had no id": {
        "delta_messages": True,
        "steps": [{"kind": "subgraph", "trouble": "retried", "steps": [PAIR]}],
        "turns": [{"disturbances": [{"do": "kill", "at": 6}]}],
    },
    "a reply that its reducer gives an id can be rewritten": {
        "delta_messages": True,
        "steps": [PAIR, {"kind": "node", "does": ["rewrite"]}],
        "turns": [{}],
    },
    "a withdrawn call's id is not used again after two takeovers": {
        "steps": [
            {
                "kind": "subgraph",
                "memory": "none",
                "steps": [{"kind": "agent", "script": [{"calls": ["broken"]}]}],
            }
        ],
        "turns": [{"disturbances": [{"do": "hurry", "at": 37}, {"do": "crash", "at": 24}]}],
    },
    "a withdrawn reply's id does not come from the cache into another lane": {
        "steps": [{"kind": "send", "steps": [{**PAIR, "trouble": "retried", "cached": True}]}],
        "turns": [{"disturbances": [{"do": "crash", "at": 45}, {"do": "hurry", "at": 32}]}],
    },
    "an edit gives a branch's subgraph no key that it was not sent": {
        "steps": [{"kind": "send", "steps": [{"kind": "subgraph", "steps": [ASK_AND_REPLY]}]}],
        "turns": [{"disturbances": [{"do": "edit_account", "at": 1}]}],
    },
    "a node may add a user's answer and trim the history at once": {
        "steps": [{"kind": "node", "does": ["trim", "ask_user"]}],
        "turns": [{}, {}],
    },
    "it may also add the answer first": {
        "steps": [{"kind": "node", "does": ["ask_user", "trim"]}],
        "turns": [{}, {}],
    },
    "it may also add the answer ahead of a rewritten prompt": {
        "steps": [{"kind": "node", "does": ["ask_user", "prompt"]}],
        "turns": [{}],
    },
    "a cut call is tried again in a subgraph that stores nothing": {
        "steps": [
            {
                "kind": "subgraph",
                "memory": "none",
                "called": "async",
                "steps": [{"kind": "agent", "script": [{"calls": ["pay"], "fault": "cut_call"}]}],
            }
        ],
        "turns": [{}],
    },
    "filtered calls do not use up the tries for a cut one": {
        "steps": [
            {"kind": "agent", "script": [{"calls": ["pay"] * 3, "fault": "filtered_call"}]},
            {"kind": "agent", "script": [{"calls": ["pay"], "fault": "cut_call"}]},
        ],
        "turns": [{}],
    },
    "a redaction that is made again shows no prompt": {
        "steps": [
            {"kind": "node", "does": ["prompt"]},
            {"kind": "node"},
            {
                "kind": "subgraph",
                "memory": "none",
                "steps": [{"kind": "agent", "middleware": ["pii"]}],
            },
        ],
        "turns": [{"says": "mail ann@example.com ", "disturbances": [{"do": "crash", "at": 34}]}],
    },
    "an edit beside a question does not reset a call limit": {
        "steps": [
            {
                "kind": "parallel",
                "branches": [
                    [
                        {
                            "kind": "agent",
                            "script": [{"calls": ["delegate"]}, {"calls": ["count"]}],
                            "middleware": ["model_limit"],
                        }
                    ],
                    [{"kind": "agent", "script": [{"calls": ["confirm"]}]}],
                ],
            }
        ],
        "turns": [{"disturbances": [{"do": "edit_account", "at": 6}]}],
    },
    "a subgraph that had taken its last step still returns its counter": {
        "steps": [
            {"kind": "subgraph", "steps": [{"kind": "node", "does": ["counter"]}]},
            {"kind": "subgraph", "called": "async"},
        ],
        "turns": [{"disturbances": [{"do": "crash", "at": 12}]}],
    },
    "a subgraph with a memory has a reply once after a failure": {
        "steps": [
            {
                "kind": "subgraph",
                "memory": "own",
                "steps": [
                    {"kind": "node", "does": ["rebuilt"]},
                    {"kind": "node", "trouble": "fatal"},
                ],
            }
        ],
        "turns": [{}, {}],
    },
    "a reply with no id, ahead of an answer, outlasts a pause in a second attempt": {
        "delta_messages": True,
        "steps": [
            {
                "kind": "subgraph",
                "trouble": "retried",
                "steps": [{"kind": "node", "does": ["pair", "ask_user"]}],
            }
        ],
        "turns": [{}],
    },
    "a reply that its reducer gives the same id in each attempt shows once": {
        "delta_messages": True,
        "steps": [{"kind": "subgraph", "trouble": "retried", "steps": [PAIR]}],
        "turns": [{}],
    },
}
