"""What is searched for when a request is not one plain question. tests/core/questions.rs has each wrapper."""

import json
from urllib.parse import quote

import pytest

from harness.gateway import CONTEXT, assert_error, chat
from harness.scripted import error

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
SALT = "aa7a84ff04fb1d168dc69c1b541ba746"
REMINDER = {"type": "text", "text": "<system-reminder>Keep a list.</system-reminder>"}
TOOL_STEP = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "42"}, REMINDER]},
]
STORED_STEP = {
    "previous_response_id": "resp_1",
    "input": [{"type": "function_call_output", "call_id": "1", "output": "42"}],
}
TITLE = chat("### Task:\nName this chat.\n<chat_history>\nUSER: How much leave?\n</chat_history>")


def user(*parts):
    return {
        "role": "user",
        "content": [{"type": "text", "text": it} if isinstance(it, str) else it for it in parts],
    }


def test_wrappers_are_not_searched_for_but_reach_the_model(gateway):
    messages = [user(REMINDER, "How much leave?"), *TOOL_STEP * 9]
    gateway.ask({"messages": messages}, path=MESSAGES)
    assert gateway.searched["question"]["text"] == "How much leave?"
    assert gateway.embeddings.requests[0].json["input"] == ["How much leave?"]
    assert gateway.forwarded == {"messages": messages, "system": CONTEXT, "cache_salt": SALT}


def test_a_follow_up_is_searched_with_the_earlier_questions_alone(tuned):
    turns = [[user(REMINDER, question), *TOOL_STEP * 3] for question in ("One", "Two", "Three", "Four")]
    tuned.ask({"messages": [message for turn in turns for message in turn]})
    assert tuned.searched["conversation"]["text"] == "Two\nThree\nFour"


def test_an_operator_adds_wrappers_and_the_context_follows_the_question_that_is_continued(servers):
    wrappers = {
        "ignored_tags": ["ticket"],
        "question_tags": ["ask"],
        "preambles": ["Dear bot,*--"],
        "automatic_messages": ["Retry *"],
        "side_requests": ["Label:*"],
        "side_request_headers": ["X-Job"],
    }
    with servers.gateway({"wrappers": wrappers, "placement": "question"}) as gateway:
        for text in ('<ticket id="7">t</ticket> q', "t\n<ask>q</ask>\nt", "Dear bot, t -- q"):
            later = [user("Retry 1"), *TOOL_STEP * 3]
            gateway.ask({"messages": [user(REMINDER, text), *later]})
            assert gateway.searched["question"]["text"] == "q"
            assert gateway.forwarded["messages"] == [user(REMINDER, text, f"\n\n{CONTEXT}"), *later]
        gateway.ask(chat("Label: q"))
        gateway.ask(x_job="label")
        assert len(gateway.kb.calls("search")) == 3

        gateway.ask(STORED_STEP, path=RESPONSES, x_llmgw_knowledge_query="q")
        assert gateway.forwarded["instructions"] == CONTEXT


@pytest.mark.parametrize("body", [chat(), TITLE, {"messages": []}, {"messages": [user(REMINDER)]}])
def test_the_query_header_is_searched_for_in_place_of_the_question(tuned, body):
    query = "C++ & 年假, 100%?\n"
    tuned.ask(body, x_llmgw_knowledge_query=quote(query, safe="+ "))
    assert tuned.searched["question"]["text"] == query.strip()
    assert "conversation" not in tuned.searched
    assert tuned.forwarded["messages"] == [{"role": "system", "content": CONTEXT}, *body["messages"]]
    assert "x-llmgw-knowledge-query" not in tuned.model.requests[0].headers


def test_a_query_header_that_is_blank_long_or_broken(gateway):
    gateway.ask(x_llmgw_knowledge_query="%20")
    assert gateway.searched["question"]["text"] == "How much leave?"
    gateway.ask(x_llmgw_knowledge_query="a" * 9000 + "z")
    assert gateway.searched["question"]["text"] == "a" * 4095 + "\n" + "a" * 4095 + "z"
    for query in ("%FF", "a" * 24_577):
        response = gateway.ask(x_llmgw_knowledge_query=query)
        assert_error(response, 400, "invalid_request_error", "invalid_header", "X-Llmgw-Knowledge-Query")


@pytest.mark.parametrize("knowledge", ["handbook", None])
def test_a_side_request_goes_on_untouched(gateway, knowledge):
    response = gateway.ask(TITLE, knowledge, x_llmgw_sources="links")
    assert response.headers["x-llmgw-retrieval"] == "no-question"
    assert response.json()["choices"][0]["message"]["content"] == "Twenty days [1]."
    gateway.ask(knowledge=knowledge, x_openwebui_task="title_generation")
    assert [it.body for it in gateway.model.requests] == [json.dumps(it).encode() for it in (TITLE, chat())]
    assert gateway.embeddings.started == gateway.kb.calls("search") == []
    for not_a_task in ("", "{{TASK}}"):
        assert gateway.ask(knowledge=knowledge, x_openwebui_task=not_a_task).headers["x-llmgw-sources"]


@pytest.mark.parametrize("step", [STORED_STEP, {"conversation": {"id": "c"}}])
def test_a_step_of_a_stored_conversation_keeps_its_salt_and_is_never_refused(gateway, step):
    assert gateway.ask(step, path=RESPONSES).headers["x-llmgw-retrieval"] == "no-question"
    assert gateway.forwarded == {**step, "cache_salt": SALT}
    gateway.kb.replies["resolve"] = error(503, "overloaded")
    assert gateway.ask(step, path=RESPONSES).status_code == 200
    salt = gateway.forwarded["cache_salt"]
    assert salt != SALT and gateway.forwarded == {**step, "cache_salt": salt}
    assert gateway.embeddings.started == gateway.kb.calls("search") == []


def test_a_count_of_tokens_is_of_the_request_that_would_be_sent(gateway):
    body = {"model": "m4096", "system": "Be brief.", "messages": [user("How much leave?")]}
    response = gateway.ask(body, path=f"{MESSAGES}/count_tokens?beta=true", x_llmgw_sources="links")
    gateway.ask(body, path=MESSAGES)
    counted, sent = (request.body for request in gateway.model.requests)
    assert counted == sent and b"20 days" in sent
    assert response.json() == {"input_tokens": len(sent)}
    assert gateway.ask(b"[]", path=f"{MESSAGES}/count_tokens").json()["type"] == "error"


@pytest.mark.parametrize(
    "body", [{"messages": []}, {"messages": [1, None, [], "q"]}, chat(" \u3000"), chat(None)]
)
def test_a_request_without_a_question_is_left_to_the_model_server(gateway, body):
    assert gateway.ask(body).headers["x-llmgw-retrieval"] == "no-question"
    assert gateway.model.requests[0].body == json.dumps(body).encode()
    assert gateway.embeddings.started == []
