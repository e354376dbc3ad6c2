"""A browser tab with a stock client, which posts all of the history and state that it holds."""

import copy


class Tab:
    """It only adds items and ticks its own field, so no two changes are in true conflict."""

    def __init__(self, name):
        self.name = name
        self.messages, self._state = [], {}

    def load(self, thread):
        self.messages, self._state = thread.messages, copy.deepcopy(thread.state)

    def edit(self, label, rng):
        """Change the list. Give what to post, and the changes as `(item, field)`."""
        if not self.messages:  # It would not say what it had been sent, and so replace the list.
            return {}, []
        todos = self._state.setdefault("todos", [])
        todos.append({"id": label})
        ticked = rng.choice(todos)
        ticked[self.name] = True
        posted = {"messages": self.messages, "state": copy.deepcopy(self._state)}
        return posted, [(label, "id"), (ticked["id"], self.name)]

    def without_last_answer(self):
        roles = [message.role for message in self.messages]
        return self.messages[: len(roles) - roles[::-1].index("user")]
