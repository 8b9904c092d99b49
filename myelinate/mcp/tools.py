"""The MCP tools. Each calls the function that its REST route calls; a model reads their words."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, Field, ValidationError

from accounts.actors import Actor
from accounts.api.errors import MAX_PROBLEMS
from episodes import recall as recalling
from episodes.inputs import NewEpisode, NewFeedback, RecallRequest
from episodes.record import episodes_record, feedback_give
from learning import ask as asking
from memories.store import memory_add
from myelinate.core.errors import Forbidden, NotFound, Refusal
from myelinate.core.fields import AgentId, CallerId, Input, NotBlank, Remark, Scope, ShortId
from skills import viewing

INSTRUCTIONS = (
    "This server learns from your runs. Call `recall` before a task and follow what it returns. "
    "Call `record_episode` after the task, with the `recall_id` and how it really went. "
    "Call `remember` for a lasting fact or preference, and `feedback` when the user rates or "
    "corrects a run."
)
MAX_QUERY_CHARS = 100_000
NOTHING_RECALLED = "Nothing that was learned so far fits this task."

Session = Annotated[CallerId, Field(description="The same for every turn of a conversation.")]
Run = TypeVar("Run", bound=Callable[..., BaseModel])


@dataclass(frozen=True)
class Tool:
    run: Callable[[Any, Actor], BaseModel]
    description: str
    arguments: type[BaseModel]
    result: type[BaseModel]
    read_only: bool


TOOLS: dict[str, Tool] = {}


def tool(*, read_only: bool = False) -> Callable[[Run], Run]:
    """Offer a function under its name. Its docstring and annotations are what clients list."""

    def offer(run: Run) -> Run:
        hints, description = get_type_hints(run), " ".join((inspect.getdoc(run) or "").split())
        TOOLS[run.__name__] = Tool(run, description, hints["given"], hints["return"], read_only)
        return run

    return offer


def tool_call(name: str, arguments: dict[str, Any], *, actor: Actor) -> BaseModel:
    """Raises a Refusal whose text says what to send instead."""
    actor.require("learn")
    if (wanted := TOOLS.get(name)) is None:
        raise Refusal(f"Unknown tool: {name[:64]}. The tools are {', '.join(TOOLS)}.")
    _refuse_misspelt(arguments, wanted.arguments)
    if issubclass(wanted.arguments, ForAgent):
        arguments = arguments | {"agent_id": _agent_id(arguments.get("agent_id"), actor)}
    try:
        given = wanted.arguments.model_validate(arguments)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise Refusal("Nothing was done. " + "; ".join(problems[:MAX_PROBLEMS])) from None
    with actor.in_scope():
        return wanted.run(given, actor)


def _agent_id(named: Any, actor: Actor) -> Any:
    """A host is set up with a key alone, so its model cannot know whom the key is bound to."""
    allowed = list(actor.agent_ids or ())
    if named is None:
        named = allowed[0] if len(allowed) == 1 else "default"
    if allowed and named not in allowed:
        raise Forbidden(f"agent_id: not allowed for this key. Send one of {', '.join(allowed)}.")
    return named


def _refuse_misspelt(arguments: dict[str, Any], model: type[BaseModel]) -> None:
    """Some clients add arguments of their own, which are ignored. But ignoring `userId` would
    serve one user's memory to everybody."""
    if isinstance(arguments.get("scope"), dict):  # The REST API's shape.
        raise Refusal("Nothing was done. scope: send agent_id and user_id as arguments instead")
    absent = model.model_fields.keys() - arguments.keys()
    for name in [name for name in arguments if name not in model.model_fields][:MAX_PROBLEMS]:
        if close := get_close_matches(name[:64].lower(), absent, n=1, cutoff=0.7):
            raise Refusal(f"Nothing was done. {name[:64]}: unknown argument; send {close[0]}")


class Text(BaseModel):
    result: str


class ForAgent(Input):
    agent_id: AgentId = Field(
        default_factory=lambda: "default",  # Kept out of the schema: the key may name another.
        description="Whose skills and memories to use. Leave it out unless you were given one.",
    )


class ForUser(ForAgent):
    user_id: CallerId = Field("", description="The person whom you are working for.")

    @property
    def scope(self) -> Scope:
        return Scope(agent_id=self.agent_id, user_id=self.user_id)


class RecallArguments(ForUser):
    query: str = Field(max_length=MAX_QUERY_CHARS, description="The task, in the user's words.")
    session_id: Session = ""


class Recalled(BaseModel):
    recall_id: str
    instructions: str


@tool(read_only=True)
def recall(given: RecallArguments, actor: Actor) -> Recalled:
    """Call this before you start a task. It returns the rules and memories from earlier runs that
    fit the task, and a recall_id for record_episode."""
    request = RecallRequest(scope=given.scope, query=given.query, session_id=given.session_id)
    found = recalling.recall(request)
    return Recalled(
        recall_id=found["recall_id"], instructions=found["instructions"] or NOTHING_RECALLED
    )


class SkillViewArguments(ForAgent):
    name: CallerId = Field(description="The skill's name, as recall listed it.")


@tool(read_only=True)
def skill_view(given: SkillViewArguments, actor: Actor) -> Text:
    """Read the whole of a skill that recall listed by name or cut short."""
    try:
        return Text(result=viewing.skill_view(given.name, agent_id=given.agent_id))
    except NotFound:
        return Text(result=f"Skill not found: {given.name}. Use a name that recall listed.")


class RememberArguments(ForUser):
    content: Annotated[str, Field(max_length=4000), NotBlank] = Field(
        description="One statement that makes sense by itself."
    )
    kind: Literal["fact", "preference", "lesson"] = "fact"


@tool()
def remember(given: RememberArguments, actor: Actor) -> Text:
    """Keep a lasting fact, preference or lesson for later runs. Give user_id when it is about one
    person: without it, the memory is served to all of the agent's users."""
    memory = memory_add(**dict(given), actor=actor)
    if memory is None:
        return Text(result="Already known or waiting for review, so nothing was added.")
    if memory.hold_reason:
        return Text(
            result=f"Held for review as {memory.id}, because {memory.hold_reason}. "
            "It is not recalled until a reviewer approves it."
        )
    return Text(result=f"Saved as {memory.id}.")


class RecordArguments(ForUser):
    task: str = Field(description="What you were asked to do.")
    outcome: Literal["success", "failure", "partial", "unknown"]
    summary: str = Field(description="What you did, and what went wrong on the way.")
    recall_id: ShortId = Field("", description="From recall. It credits the skills that you got.")
    error: str = Field("", description="The error that ended the run.")
    tests_passed: bool | None = Field(None, description="Only if tests or checks were run.")
    test_details: str = Field("", description="Their messages, word for word.")
    skills_used: list[CallerId] = Field(
        [], max_length=100, description="The skills that you read with skill_view."
    )
    session_id: Session = ""


class Recorded(BaseModel):
    episode_id: str
    reflection_scheduled: bool


@tool()
def record_episode(given: RecordArguments, actor: Actor) -> Recorded:
    """Call this once after a task, whether it succeeded or failed, so that later runs learn from
    it. It returns an episode_id for feedback."""
    run = given.model_dump(include={"task", "outcome", "recall_id", "error", "session_id"})
    if given.tests_passed is not None:
        run["verification"] = {"passed": given.tests_passed, "details": given.test_details or None}
    elif given.test_details:
        run["metadata"] = {"test_details": given.test_details}
    episode = NewEpisode(
        **run,
        scope=given.scope,
        messages=[
            {"role": "user", "content": given.task},
            {"role": "assistant", "content": given.summary},
        ],
        skills_loaded=given.skills_used,
        framework="mcp",
    )
    ids, scheduled = episodes_record([episode], actor=actor)
    return Recorded(episode_id=ids[0], reflection_scheduled=scheduled)


class FeedbackArguments(Input):
    episode_id: ShortId = Field(description="From record_episode.")
    score: float = Field(ge=0, le=1, description="From 0 (bad) to 1 (good).")
    comment: Remark = Field("", description="What the user said.")
    correction: Remark = Field("", description="What should have been done instead.")


@tool()
def feedback(given: FeedbackArguments, actor: Actor) -> Text:
    """Pass on the user's rating or correction of a recorded run."""
    try:
        feedback_give(NewFeedback(**dict(given)), actor=actor)
    except NotFound:
        raise NotFound(
            f"episode_id: {given.episode_id} was not found. Use the id from record_episode."
        ) from None
    return Text(result="Feedback recorded.")


class AskArguments(ForUser):
    question: Annotated[str, Field(max_length=MAX_QUERY_CHARS), NotBlank]


class Answer(BaseModel):
    answer: str
    evidence: list[str]


@tool(read_only=True)
def ask(given: AskArguments, actor: Actor) -> Answer:
    """Ask a question about the user or about earlier runs. It returns an answer, and the ids of
    what the answer rests on."""
    return Answer(**asking.ask(**dict(given)))
