"""The OpenAI and Anthropic SDKs with their stream helpers, and LangChain."""

import anthropic
import openai
import pydantic
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from rig import ADDRESS, ANSWER, QUESTION, WITH_LINKS

MESSAGES = [{"role": "user", "content": QUESTION}]
STREAM = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])


def openai_client(rig, sources):
    headers = rig.headers(sources)
    return openai.OpenAI(base_url=f"{rig.url}/v1", api_key=rig.key, default_headers=headers, max_retries=0)


def anthropic_client(rig, sources):
    return anthropic.Anthropic(
        base_url=rig.url, api_key=rig.key, default_headers=rig.headers(sources), max_retries=0
    )


def chat_completions(rig, sources, stream):
    api = openai_client(rig, sources).chat.completions
    if stream:
        with api.stream(model="m", messages=MESSAGES) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = api.create(model="m", messages=MESSAGES).choices[0].message
    cited = [it.url_citation for it in message.annotations or []]
    return message.content, [
        (it.url, it.title, message.content[it.start_index : it.end_index]) for it in cited
    ]


def responses(rig, sources, stream):
    api = openai_client(rig, sources).responses
    if stream:
        with api.stream(model="m", input=QUESTION) as events:
            deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
            response = events.get_final_response()
        assert "".join(deltas) == response.output_text
    else:
        response = api.create(model="m", input=QUESTION)
    part = response.output[0].content[0]
    return part.text, [
        (it.url, it.title, part.text[it.start_index : it.end_index]) for it in part.annotations
    ]


def messages(rig, sources, stream):
    api = anthropic_client(rig, sources).messages
    if stream:
        with api.stream(model="m", max_tokens=99, messages=MESSAGES) as events:
            [block] = events.get_final_message().content
    else:
        [block] = api.create(model="m", max_tokens=99, messages=MESSAGES).content
    return block.text, [(it.source, it.title, it.cited_text) for it in block.citations or []]


@STREAM
@pytest.mark.parametrize("api", [chat_completions, responses, messages])
def test_the_sdks_give_annotations_and_links(rig, api, stream):
    text, cited = api(rig, "annotations", stream)
    assert (text, cited[0][:2]) == (ANSWER, (ADDRESS, "holidays.md"))
    assert ("27 days" if api is messages else "[1]") in cited[0][2]
    # The five best passages are in three documents.
    assert len({address for address, *_ in cited}) == 3

    text, cited = api(rig, "links", stream)
    assert text.startswith(WITH_LINKS) and "\n3. [" in text and cited == []
    rig.assert_grounded(2)


def test_structured_output_parses_with_links_asked_for(rig):
    class Leave(pydantic.BaseModel):
        days: int

    rig.script(*[(['{"days":', " 27}"], None)] * 2)
    client = openai_client(rig, "links")
    completion = client.chat.completions.parse(model="m", messages=MESSAGES, response_format=Leave)
    with client.responses.stream(model="m", input=QUESTION, text_format=Leave) as events:
        assert (
            completion.choices[0].message.parsed
            == events.get_final_response().output_parsed
            == Leave(days=27)
        )
    rig.assert_grounded(2)


def test_anthropics_sdk_counts_the_passages(rig):
    counted = anthropic_client(rig, "links").messages.count_tokens(model="m", messages=MESSAGES)
    assert counted.input_tokens == len(rig.prompts[0].body)
    rig.assert_grounded()


@STREAM
@pytest.mark.parametrize("api", ["chat_completions", "responses", "messages"])
def test_langchain(rig, api, stream):
    def ask(sources):
        options = {
            "model": "m",
            "api_key": rig.key,
            "default_headers": rig.headers(sources),
            "max_retries": 0,
        }
        if api == "messages":
            model = ChatAnthropic(base_url=rig.url, max_tokens=99, **options)
        else:
            model = ChatOpenAI(base_url=f"{rig.url}/v1", use_responses_api=api == "responses", **options)
        first, *rest = model.stream(QUESTION) if stream else [model.invoke(QUESTION)]
        return sum(rest, first)

    assert ask("links").text.startswith(WITH_LINKS)
    annotated = ask("annotations")
    assert annotated.text == ANSWER
    # The guide sends users of Chat Completions to `links`, since LangChain drops that API's annotations.
    assert (ADDRESS in str(annotated.content_blocks)) == (api != "chat_completions")
    rig.assert_grounded(2)
