"""The peer of a bulk run: `python sdk_bulk.py URL REQUEST.json REPEAT CONCURRENCY`. It records nothing."""

import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path

import jsonschema
import openai


async def main(url: str, request_file: str, repeat: str, concurrency: str) -> None:
    request, client = json.loads(Path(request_file).read_bytes()), openai.AsyncOpenAI(base_url=url, api_key="none")
    validator = jsonschema.Draft202012Validator(request["tools"][0]["function"]["parameters"])
    tries = iter(range(int(repeat)))

    async def worker() -> None:
        for _ in tries:
            arguments = defaultdict(list)
            async for chunk in await client.chat.completions.create(**request):
                for call in chunk.choices[0].delta.tool_calls or ():
                    arguments[call.index].append(call.function.arguments or "")
            validator.validate(json.loads("".join(arguments[0])))

    async with client:
        await asyncio.gather(*(worker() for _ in range(int(concurrency))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
