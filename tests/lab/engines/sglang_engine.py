"""SGLang's launcher with another scheduler. The HTTP server, tokenizer, detokenizer and parsers are SGLang's own.

Grammars belong to the real scheduler, so nothing here enforces a forced tool_choice or a response_format.
"""

import multiprocessing
import runpy
import sys
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import transformers
import zmq

from tests.lab.engines.models import replier

# This lets SGLang load without its image and GPU packages. It is run by path, since iqprobe is not installed here.
runpy.run_path(str(Path(__file__).parents[3] / "iqprobe/servers/parser_runners/sglang_runner.py"))

from sglang.srt.entrypoints.http_server import launch_server  # noqa: E402
from sglang.srt.managers import io_struct  # noqa: E402
from sglang.srt.server_args import prepare_server_args  # noqa: E402

_CONTEXT = 5  # prompt tokens that the detokenizer is given, to decode the first of the reply


def _outputs(request: Any, reply: Any, end: int) -> Iterator[io_struct.BatchTokenIDOutput]:
    params, prompt = request.sampling_params, list(request.input_ids)
    limit = params.max_new_tokens or 8192
    required = (field for field in msgspec.structs.fields(io_struct.BatchTokenIDOutput) if field.required)
    blank = dict.fromkeys(field.name for field in required)
    for count in range(1, limit + 1):
        token = reply.next(None)
        finish = {"type": "length", "length": limit} if count == limit else None
        finish = {"type": "stop", "matched": token} if token == end else finish
        context = prompt[-_CONTEXT:]
        row = {
            "rids": request.rid,
            "http_worker_ipcs": request.http_worker_ipc,
            "finished_reasons": finish,
            "decoded_texts": "",
            "decode_ids": array("q", [*(context if count == 1 else ()), token]),
            "read_offsets": len(context),
            "output_ids": array("q", [token]),
            "skip_special_tokens": params.skip_special_tokens,
            "no_stop_trim": params.no_stop_trim,
            "spaces_between_special_tokens": params.spaces_between_special_tokens,
            "prompt_tokens": len(prompt),
            "reasoning_tokens": 0,
            "completion_tokens": count,
            "cached_tokens": 0,
            "retraction_counts": 0,
        }
        yield io_struct.BatchTokenIDOutput(**blank | {key: [value] for key, value in row.items()})
        if finish:
            return


def schedule(server_args: Any, ports: Any, *rest: Any, **_: Any) -> None:
    """Answer one request at a time."""
    config = transformers.AutoConfig.from_pretrained(server_args.model_path)
    start, context = replier(server_args.model_path), zmq.Context()
    requests, replies = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    requests.connect(ports.scheduler_input_ipc_name)
    replies.connect(ports.detokenizer_ipc_name)
    length = server_args.context_length or config.max_position_embeddings
    pipe = next(argument for argument in rest if hasattr(argument, "send"))
    pipe.send({"status": "ready", "max_total_num_tokens": length, "max_req_input_len": length - 6, "startup_time": {}})
    while True:
        if isinstance(request := io_struct.sock_recv(requests), io_struct.TokenizedGenerateReqInput):
            for output in _outputs(request, start(list(request.input_ids)), config.eos_token_id):
                io_struct.sock_send(replies, output)


def main() -> None:
    # Forked children need not import everything again.
    multiprocessing.set_start_method("fork", force=True)
    multiprocessing.set_start_method = lambda *args, **kwargs: None
    launch_server(prepare_server_args(sys.argv[1:]), run_scheduler_process_func=schedule)


if __name__ == "__main__":
    main()
