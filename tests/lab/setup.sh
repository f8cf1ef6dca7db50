#!/usr/bin/env bash
# Installs llama.cpp, Ollama and a small tool-calling model under $IQPROBE_LAB (about 2 GB). Needs micromamba.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${IQPROBE_LAB:=$HOME/.cache/iqprobe-lab}"
cd "$IQPROBE_LAB"

[ -x llama/bin/llama-server ] || micromamba create -q -y -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
if [ ! -f granite.gguf ]; then
  python3 -m venv venv
  venv/bin/pip install -q gguf==0.19.0 huggingface_hub
  venv/bin/hf download ibm-granite/granite-4.0-350m --local-dir granite-4.0-350m \
    config.json tokenizer.json chat_template.jinja model.safetensors
  venv/bin/python "$here/convert.py" granite-4.0-350m partial.gguf
  mv partial.gguf granite.gguf
fi
[ -x ollama/bin/ollama ] || micromamba create -q -y -p "$PWD/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
