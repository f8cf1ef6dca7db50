"""A vLLM executor with no GPU. The HTTP server, scheduler, grammars, stop rules and parsers above it are vLLM's own."""

from concurrent.futures import Future
from typing import Any

from vllm.v1.core.sched.output import GrammarOutput, SchedulerOutput
from vllm.v1.executor.abstract import Executor
from vllm.v1.outputs import ModelRunnerOutput

from tests.lab.engines.models import Allowed, Live, Scripted, replier

# What a worker with no weights and no attention cache answers. To anything else it answers None.
_ANSWERS = {
    "get_kv_cache_spec": [{}],
    "get_supported_kv_cache_layouts": [["LBNHC"]],
    "get_supported_tasks": [("generate",)],
    "compile_or_warm_up_model": [],
}


def _allowed(grammar: GrammarOutput | None, request: str) -> Allowed | None:
    if grammar is None or request not in grammar.structured_output_request_ids:
        return None
    bits = grammar.grammar_bitmask[grammar.structured_output_request_ids.index(request)]
    return lambda token: bool(int(bits[token // 32]) >> token % 32 & 1)


class LabExecutor(Executor):
    def _init_executor(self) -> None:
        self._start = replier(self.model_config.model)
        self._replies: dict[str, Scripted | Live] = {}
        self._scheduled: list[str] = []

    def collective_rpc(self, method: Any, *args: Any, **kwargs: Any) -> list[Any]:
        return _ANSWERS.get(method, [None])

    def check_health(self) -> None:
        pass

    def execute_model(self, step: SchedulerOutput, non_block: bool = False) -> Future:
        for request in step.finished_req_ids:
            self._replies.pop(request, None)
        for new in step.scheduled_new_reqs:
            self._replies[new.req_id] = self._start(new.prompt_token_ids)
        self._scheduled = list(step.num_scheduled_tokens)
        done: Future = Future()
        done.set_result(None)  # which makes the engine call sample_tokens, with the grammar's mask
        return done

    def sample_tokens(self, grammar: GrammarOutput | None, non_block: bool = False) -> ModelRunnerOutput:
        requests = self._scheduled
        tokens = [[self._replies[request].next(_allowed(grammar, request))] for request in requests]
        return ModelRunnerOutput(requests, {request: index for index, request in enumerate(requests)}, tokens)
