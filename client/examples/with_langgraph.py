"""An agent on LangGraph. Run: python with_langgraph.py "Where is order 17?" """

import sys

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import SystemMessage, convert_to_openai_messages
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime, get_runtime
from myelinate_client import Learner, Turn


@tool
def skill_view(name: str) -> str:
    """Read the whole of a skill that the instructions list by name or cut short."""
    return get_runtime(Turn).context.skill_view(name)


def think(state: MessagesState, runtime: Runtime[Turn]) -> dict:
    system = SystemMessage(f"You answer customers of a shop.\n\n{runtime.context.instructions}")
    return {"messages": [model.invoke([system, *state["messages"]])]}


model = ChatAnthropic(model="claude-haiku-5-5", max_tokens=1024).bind_tools([skill_view])
graph = (
    StateGraph(MessagesState, context_schema=Turn)
    .add_node(think)
    .add_node("tools", ToolNode([skill_view]))
    .add_edge(START, "think")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile()
)
learner = Learner("support", framework="langgraph")


def answer(question: str, user_id: str) -> str:
    with learner.turn(question, user_id=user_id) as turn:
        messages = graph.invoke({"messages": [("user", question)]}, context=turn)["messages"]
        turn.messages = convert_to_openai_messages(messages)
        reply = messages[-1].text
        turn.verify("https://" in reply, "The reply must give a tracking link.")
    return reply


if __name__ == "__main__":
    print(answer(sys.argv[1], user_id="customer-1"))
