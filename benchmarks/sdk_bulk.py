"""The peer of a bulk run: `python sdk_bulk.py hand|accumulator|httpx URL REQUEST REPEAT CONCURRENCY`."""

import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path

import httpx
import jsonschema
import openai


async def joined_by_hand(client: openai.AsyncOpenAI, request: dict) -> str:
    arguments = defaultdict(list)
    async for chunk in await client.chat.completions.create(**request, stream=True):
        for call in chunk.choices[0].delta.tool_calls or ():
            arguments[call.index].append(call.function.arguments or "")
    return "".join(arguments[0])


async def accumulated(client: openai.AsyncOpenAI, request: dict) -> str:
    async with client.chat.completions.stream(**request) as stream:
        return (await stream.get_final_completion()).choices[0].message.tool_calls[0].function.arguments


async def main(way: str, url: str, request_file: str, repeat: str, concurrency: str) -> None:
    request, client = json.loads(Path(request_file).read_bytes()), openai.AsyncOpenAI(base_url=url, api_key="none")
    validator = jsonschema.Draft202012Validator(request["tools"][0]["function"]["parameters"])
    ask, tries = accumulated if way == "accumulator" else joined_by_hand, iter(range(int(repeat)))

    async def worker() -> None:
        for _ in tries:
            validator.validate(json.loads(await ask(client, request)))

    async def floor() -> None:
        async with httpx.AsyncClient() as own:
            for _ in tries:
                async with own.stream("POST", url, json=request) as response:
                    async for _ in response.aiter_raw():
                        pass

    async with client:
        await asyncio.gather(*((floor if way == "httpx" else worker)() for _ in range(int(concurrency))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
