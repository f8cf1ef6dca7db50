#!/usr/bin/env bash
# Installs the lab under $IQPROBE_LAB. What is installed already is left alone.
# usage: setup.sh [llama.cpp] [ollama] [vllm] [sglang] [litellm] [agents]      The default is all of them.
# Needs Linux on x64, micromamba, Python 3.11 or later, and Node 20.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${IQPROBE_LAB:=$HOME/.cache/iqprobe-lab}"
cd "$IQPROBE_LAB"

# Point pip at a CPU build of this version, or each copy takes several GB more.
torch=torch==2.13.0

pip_install() {
  local venv=$1
  shift
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/pip" install -q --no-compile "$@"
}

# The other servers use this model too.
install_llama_cpp() {
  [ -x llama/bin/llama-server ] || micromamba create -q -y -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
  [ ! -f granite.gguf ] || return 0
  pip_install venv gguf==0.19.0 huggingface_hub
  venv/bin/hf download ibm-granite/granite-4.0-350m --local-dir granite-4.0-350m \
    config.json tokenizer.json chat_template.jinja model.safetensors
  venv/bin/python "$here/convert.py" granite-4.0-350m partial.gguf
  mv partial.gguf granite.gguf
}

install_ollama() {
  [ -x ollama/bin/ollama ] || micromamba create -q -y -p "$PWD/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
}

# vLLM and SGLang get only what their HTTP servers need.
install_vllm() {
  [ ! -f vllm/installed ] || return 0
  pip_install vllm $torch transformers==5.20.2 fastapi==0.136.3 mistral_common==1.13.1 llguidance==1.7.6 lark==1.2.2 \
    lm-format-enforcer==0.11.3 outlines_core==0.2.14 apache-tvm-ffi==0.1.11 aiohttp anthropic blake3 cachetools cbor2 \
    cloudpickle einops ijson model-hosting-container-standards msgspec openai orjson oss-harmony partial-json-parser \
    prometheus-fastapi-instrumentator protobuf psutil py-cpuinfo pybase64 python-json-logger python-multipart pyzmq \
    sentencepiece setproctitle uvicorn uvloop watchfiles
  pip_install vllm --no-deps vllm==0.33.0 xgrammar==0.2.8
  # IQuest-Q1's plugin pins vLLM 0.30.0. The iquest profiles put this folder first on the path.
  pip_install vllm --no-deps --upgrade --target vllm/iquest vllm==0.30.0 vllm-iquest-q1==0.1.1 openai-harmony
  touch vllm/installed
}

install_sglang() {
  [ ! -f sglang/installed ] || return 0
  pip_install sglang $torch transformers==5.19.0 openai==2.8.0 openai-harmony==0.0.4 apache-tvm-ffi==0.1.11 IPython \
    aiohttp anthropic dill easydict einops fastapi gguf interegular jsonschema loguru msgspec nvidia-ml-py orjson \
    partial_json_parser pillow prometheus-client psutil pybase64 python-dateutil python-multipart pyzmq requests scipy \
    sentencepiece setproctitle soundfile tiktoken triton uvicorn uvloop watchfiles xxhash zstandard
  pip_install sglang --no-deps sglang==0.5.23 xgrammar==0.2.7 compressed-tensors==0.18.0
  touch sglang/installed
}

install_litellm() {
  [ ! -f litellm/installed ] || return 0
  pip_install litellm 'litellm[proxy]==1.108.36'
  touch litellm/installed
}

install_agents() {
  [ ! -f agents/installed ] || return 0
  mkdir -p agents
  npm install --prefix agents --silent --no-audit --no-fund --ignore-scripts \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 opencode-ai@1.19.5 \
    @qwen-code/qwen-code@0.15.10 @mariozechner/pi-coding-agent@0.73.1
  touch agents/installed
}

[ $# -gt 0 ] || set -- llama.cpp ollama vllm sglang litellm agents
for part in "$@"; do
  if ! declare -F "install_${part/./_}" >/dev/null; then
    echo "The lab has no part named $part. Choose from: llama.cpp ollama vllm sglang litellm agents" >&2
    exit 2
  fi
  "install_${part/./_}"
done
