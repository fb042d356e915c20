"""Agent frameworks, whose loops send steps that hold no new question."""

import asyncio

import agents
import openai
import pydantic
import pydantic_ai
import pytest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from rig import ANSWER, PASSAGE, QUESTION, WITH_LINKS

agents.set_tracing_disabled(True)


def client(rig):
    headers = rig.headers("links")
    return openai.AsyncOpenAI(
        base_url=f"{rig.url}/v1", api_key=rig.key, default_headers=headers, max_retries=0
    )


def run_agent(rig, model_type, stream, **options):
    @agents.function_tool
    def country() -> str:
        return "Spain"

    async def run():
        async with client(rig) as api:
            agent = agents.Agent(
                name="hr", instructions="Be brief.", tools=[country], model=model_type("m", api)
            )
            if not stream:
                return await agents.Runner.run(agent, QUESTION, **options)
            result = agents.Runner.run_streamed(agent, QUESTION, **options)
            async for _ in result.stream_events():
                pass
            return result

    rig.call_first("country")
    result = asyncio.run(run())
    assert b"Spain" in rig.prompts[1].body
    return result.final_output


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model_type", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_the_agents_sdk_has_the_passages_at_each_step_and_the_links_once(rig, model_type, stream):
    assert run_agent(rig, model_type, stream).startswith(WITH_LINKS)
    rig.assert_grounded(2)
    assert b"Sources:" not in rig.prompts[1].body


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("placement", ["system", "question"])
def test_the_agents_sdk_with_stored_responses(rig, placement, stream):
    assert run_agent(rig, agents.OpenAIResponsesModel, stream, auto_previous_response_id=True) == ANSWER
    first, step = (prompt.json for prompt in rig.prompts)
    assert rig.searched == [QUESTION]
    assert [item["type"] for item in step["input"]] == ["function_call_output"]
    assert step["previous_response_id"] and step["cache_salt"] == first["cache_salt"]
    # A server stores the input, and drops the instructions.
    assert PASSAGE.decode() in str(first["input" if placement == "question" else "instructions"])


def test_a_retry_of_pydantic_ai_keeps_the_question(rig):
    class Leave(pydantic.BaseModel):
        days: int

    rig.script((['{"days": "many"}'], None), (['{"days": 27}'], None))
    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client(rig)))
    agent = pydantic_ai.Agent(model, output_type=pydantic_ai.PromptedOutput(Leave))
    assert agent.run_sync(QUESTION).output == Leave(days=27)
    assert rig.prompts[1].json["messages"][-1]["role"] == "user"
    rig.assert_grounded(2)
