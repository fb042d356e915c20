"""The official MCP client, on both generations of the protocol."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from rig import ADDRESS, PASSAGE, QUESTION


@pytest.mark.parametrize(("mode", "opening"), [("legacy", "initialize"), ("auto", "server/discover")])
def test_the_official_client_lists_and_calls_both_tools(rig, mode, opening):
    async def converse():
        headers = {"Authorization": f"Bearer {rig.key}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
            Client(streamable_http_client(f"{rig.url}/v1/llmgw/mcp", http_client=http), mode=mode) as client,
        ):
            tools = (await client.list_tools()).tools
            # The client checks each result against the tool's output schema.
            best = (await client.call_tool("search", {"query": QUESTION})).structured_content["results"][0]
            fetched = await client.call_tool("fetch", {"id": best["id"]})
            return tools, best, fetched.structured_content, await client.call_tool("fetch", {"id": "none"})

    tools, best, fetched, missing = asyncio.run(converse())
    methods = [request.json["method"] for request in rig.kb.requests if request.method == "POST"]
    assert [it for it in methods if it in ("initialize", "server/discover")] == [opening]
    assert [(tool.name, tool.input_schema["required"]) for tool in tools] == [
        ("search", ["query"]),
        ("fetch", ["id"]),
    ]
    assert all(tool.output_schema and tool.annotations.read_only_hint for tool in tools)
    assert "acme/handbook" in tools[0].description
    assert best["url"] == fetched["url"] == ADDRESS
    assert PASSAGE.decode() in best["text"]
    assert fetched["text"].startswith("# Holidays and leave")
    assert PASSAGE.decode() in fetched["text"]
    assert missing.is_error
    assert rig.prompts == []
