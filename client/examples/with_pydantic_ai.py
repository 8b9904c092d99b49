"""An agent on Pydantic AI. Run: python with_pydantic_ai.py "Where is order 17?" """

import asyncio
import sys

from myelinate_client import AsyncLearner
from pydantic_ai import Agent, FunctionToolset

agent = Agent(
    "anthropic:claude-haiku-5-5",
    instructions="You answer customers of a shop.",
    model_settings={"max_tokens": 1024},
)
learner = AsyncLearner("support", framework="pydantic-ai")


async def answer(question: str, user_id: str) -> str:
    async with learner.turn(question, user_id=user_id) as turn:
        tools = FunctionToolset([turn.skill_view, turn.remember])
        result = await agent.run(question, instructions=turn.instructions, toolsets=[tools])
        parts = [part for message in result.new_messages() for part in message.parts]
        results = {p.tool_call_id: p.content for p in parts if p.part_kind == "tool-return"}
        for call in (part for part in parts if part.part_kind == "tool-call"):
            turn.add_tool_call(call.tool_name, call.args, results.get(call.tool_call_id))
        turn.add_message("user", question)
        turn.add_message("assistant", result.output)
        turn.verify("https://" in result.output, "The reply must give a tracking link.")
    return result.output


if __name__ == "__main__":
    print(asyncio.run(answer(sys.argv[1], user_id="customer-1")))
