"""An agent on the Anthropic SDK. Run: python with_anthropic.py "Where is order 17?" """

import sys

from anthropic import Anthropic, beta_tool
from myelinate_client import Learner

claude = Anthropic()
learner = Learner("support", framework="anthropic")


def answer(question: str, user_id: str) -> str:
    with learner.turn(question, user_id=user_id) as turn:
        turn.add_message("user", question)
        runner = claude.beta.messages.tool_runner(
            model="claude-haiku-5-5",
            max_tokens=1024,
            system=f"You answer customers of a shop.\n\n{turn.instructions}",
            messages=list(turn.messages),
            tools=[beta_tool(turn.skill_view), beta_tool(turn.remember)],
        )
        for message in runner:
            turn.add_message("assistant", message.content)
            if results := runner.generate_tool_call_response():
                turn.messages.append(results)
        reply = "".join(block.text for block in message.content if block.type == "text")
        turn.verify("https://" in reply, "The reply must give a tracking link.")
    return reply


if __name__ == "__main__":
    print(answer(sys.argv[1], user_id="customer-1"))
