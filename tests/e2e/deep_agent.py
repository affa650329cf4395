"""A DeepAgents program, as a user would write it. Arguments: sync or async, a model, then a prompt a turn."""

import asyncio
import sys

from deepagents import create_deep_agent
from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver

from scrimp.agents.deepagents import RouteMiddleware

how, name, *prompts = sys.argv[1:]
thinking = {"thinking": {"type": "adaptive"}, "max_tokens": 128_000, "streaming": True}
model = init_chat_model(name, reasoning_effort="max", **(thinking if name.startswith("anthropic") else {}))
router = RouteMiddleware()
helper = {"name": "helper", "description": "Looks.", "system_prompt": "Look.", "middleware": [router]}
agent = create_deep_agent(
    model, system_prompt="Help.", middleware=[router], subagents=[helper], checkpointer=InMemorySaver()
)
config = {"configurable": {"thread_id": "1"}}


async def converse():
    for prompt in prompts:
        await agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}, config)


if how == "async":
    asyncio.run(converse())
else:
    for prompt in prompts:
        agent.invoke({"messages": [{"role": "user", "content": prompt}]}, config)
