"""A stand-in for a model, so that the example runs with no API key."""

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from runwire_agents.scripted.model import ScriptedModel, call, gist

ADVICE = (
    "That covers the basics. Roll your clothes to save room, keep your passport and charger in "
    "your hand luggage, and wear your heaviest shoes on the way. Leave a little space for what "
    "you bring home. Tick things off as you pack them, and ask me what is left."
)
SUGGESTIONS = ["What is left?", "Buy sunscreen", "Dark theme"]


def reply(messages: list[BaseMessage]) -> AIMessage:
    last = messages[-1]
    if isinstance(last, ToolMessage):
        if last.status == "error":
            return AIMessage("Very well, I have left it.")
        return AIMessage(ADVICE if last.name == "add_items" else last.text)
    said = gist(last.text).lower()
    if "copilotkitSuggest" in last.text:
        suggestions = [{"title": text, "message": text} for text in SUGGESTIONS]
        chosen = call("copilotkitSuggest", suggestions=suggestions)
    elif said.startswith("buy "):
        chosen = call("buy", item=said.removeprefix("buy "))
    elif "theme" in said:
        chosen = call("set_theme", theme="dark" if "dark" in said else "light")
    elif "left" in said:
        chosen = call("read_list")
    else:
        chosen = call("add_items", names=["Passport", "Charger", "Walking shoes", "Rain jacket"])
    return AIMessage("", tool_calls=[chosen])


model = ScriptedModel(script=reply, token_seconds=0.08)
