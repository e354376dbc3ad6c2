"""What the researcher says with no real model. It knows no facts, and makes none up."""

import json
import re

from langchain_core.messages import AIMessage, BaseMessage

from runwire_agents.researcher import INVESTIGATE_PROMPT, SPLIT_PROMPT, SUM_UP_PROMPT
from runwire_agents.scripted.model import ScriptedModel, gist, is_small_talk, unanswered

LEAD_IN = re.compile(r"^(please )?(research|look into|tell me about)\s+", re.IGNORECASE)
ANGLES = {
    "What is the background of": (
        "Start from a recent survey and follow its references back. Note which terms the sources "
        "define differently, since that explains many apparent disagreements."
    ),
    "What is the evidence on": (
        "Prefer measurements to opinions, and independent ones to a seller's. Trust a figure once "
        "two unrelated sources agree on it."
    ),
    "What are the risks of": (
        "Read the strongest critic, and the reports of people who tried it and gave up. Weigh "
        "each risk by how likely it is and how hard it is to undo."
    ),
}


def researcher_model(token_seconds: float = 0.04) -> ScriptedModel:
    return ScriptedModel(script=_reply, token_seconds=token_seconds)


def _reply(messages: list[BaseMessage]) -> AIMessage:
    prompt, said = messages[0].text, unanswered(messages) or [""]
    if prompt == SPLIT_PROMPT:
        return AIMessage(_split(said[-1]))
    if prompt == INVESTIGATE_PROMPT:
        return AIMessage(next(ANGLES[angle] for angle in ANGLES if said[-1].startswith(angle)))
    return AIMessage(_sum_up(json.loads(prompt.removeprefix(SUM_UP_PROMPT)), said[-1]))


def _topic(request: str) -> str:
    return LEAD_IN.sub("", gist(request))


def _split(request: str) -> str:
    if is_small_talk(request):
        return "NONE"
    return "\n".join(f'{angle} "{_topic(request)}"?' for angle in ANGLES)


def _sum_up(findings: list[dict[str, str]], latest: str) -> str:
    if not findings:
        return 'Name a topic, such as "heat pumps", and I will look into it from three sides.'
    lines = [f"- **{each['question']}** {each['answer'].partition('. ')[0]}." for each in findings]
    if _topic(latest) not in findings[0]["question"]:
        lines.append(f'\nYou added "{gist(latest)}": keep that in mind for each of them.')
    closing = "I am a scripted stand-in, so these are leads. Set RUNWIRE_MODEL for real answers."
    return "\n".join([f"I looked into {len(findings)} questions:", "", *lines, "", closing])
