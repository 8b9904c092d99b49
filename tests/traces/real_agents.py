"""Real agents under real instrumentation, run as a program because instrumenting is global.

Each has the same second turn of a chat, inside a plain span that carries the attributes given in
`sys.argv[1]` for it. The exporter and the model SDKs read their addresses from the environment.
"""

import json
import sys

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

MODEL = "claude-haiku-5-5"
QUESTION = "Where is order 17?"
CHAT = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "How can I help?"},
    {"role": "user", "content": QUESTION},
]
SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}}


def find_order(number: int) -> str:
    """Look an order up."""
    return "packed"


def pydantic_ai(provider):
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart

    agent = Agent(
        f"anthropic:{MODEL}", name="Support Agent", instructions="Be brief.", tools=[find_order]
    )
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    history = [ModelRequest.user_text_prompt("Hello"), ModelResponse([TextPart("How can I help?")])]
    agent.run_sync(QUESTION, message_history=history, model_settings={"max_tokens": 99})


def openai(provider):
    from openai import OpenAI
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tools = [{"type": "function", "function": {"name": "find_order", "parameters": SCHEMA}}]
    chat = [{"role": "system", "content": "Be brief."}, *CHAT]
    create = OpenAI().chat.completions.create
    asked = create(model="gpt", messages=chat, tools=tools).choices[0].message
    answer = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": find_order(17)}
    create(model="gpt", messages=[*chat, asked.to_dict(), answer], tools=tools)
    OpenAIInstrumentor().uninstrument()


def anthropic(provider):
    from anthropic import Anthropic
    from openinference.instrumentation.anthropic import AnthropicInstrumentor

    AnthropicInstrumentor().instrument(tracer_provider=provider)
    tools = [{"name": "find_order", "input_schema": SCHEMA}]
    options = {"model": MODEL, "max_tokens": 99, "system": "Be brief.", "tools": tools}
    create = Anthropic().messages.create
    asked = create(messages=CHAT, **options).content
    answer = [{"type": "tool_result", "tool_use_id": asked[0].id, "content": find_order(17)}]
    turn = [{"role": "assistant", "content": asked}, {"role": "user", "content": answer}]
    create(messages=[*CHAT, *turn], **options)
    AnthropicInstrumentor().uninstrument()


def langgraph(provider):
    from langchain_anthropic import ChatAnthropic
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=provider)
    model = ChatAnthropic(model=MODEL).bind_tools([find_order])
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([find_order]))
    graph.add_edge(START, "agent").add_edge("tools", "agent")
    graph.add_conditional_edges("agent", tools_condition)
    graph.compile().invoke({"messages": CHAT})
    LangChainInstrumentor().uninstrument()


AGENTS = {run.__name__: run for run in (pydantic_ai, openai, anthropic, langgraph)}

if __name__ == "__main__":
    provider = TracerProvider()
    # Each span goes in an export of its own as it ends, so children always precede their parents.
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    for name, attributes in json.loads(sys.argv[1]).items():
        with provider.get_tracer("shop").start_as_current_span("request", attributes=attributes):
            AGENTS[name](provider)
    provider.shutdown()
