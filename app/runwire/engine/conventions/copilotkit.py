"""The names of CopilotKit's own parts, which an agent's graph may meet."""

MIDDLEWARE = "CopilotKitMiddleware"
"""It gives the model the frontend's tools and context. After the model it takes the calls of those
tools out of the reply, and after the agent it puts them back. It has no other effect."""

SUGGEST_TOOL = "copilotkitSuggest"
"""The frontend tool that a model must call to suggest what the user could say next."""
