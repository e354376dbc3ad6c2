"""The one graph that needs an option: its page knows only the old form of an interrupt."""

from runwire import Agent
from tests.dojo.graphs import choose_steps

legacy = Agent(choose_steps, legacy_interrupts=True)
