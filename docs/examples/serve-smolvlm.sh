#!/usr/bin/env bash
# Serves a small real vision model on the CPU. Usage: serve-smolvlm.sh FOLDER [PORT [LLAMA-SERVER FLAGS...]]
# It needs llama-server on PATH (conda-forge's package llama.cpp has it). FOLDER gets the model, about 1 GB.
# Then, in another terminal:
#
#   OPENAI_BASE_URL=http://127.0.0.1:8000/v1 vialscope run TASKS -m openai/smolvlm -a direct --judge rules -n 1
#
# The model rarely keeps the answer format and never calls a tool. It proves the plumbing, and no more.
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
command -v llama-server >/dev/null || { echo "Install llama.cpp: llama-server is not on PATH." >&2; exit 1; }
mkdir -p "${1:?give a folder for the model}"
cd "$1"

if [[ ! -e converted ]]; then
  python3 -m venv venv
  venv/bin/pip install --quiet gguf==0.19.0 safetensors huggingface-hub
  venv/bin/python "$examples/smolvlm_to_gguf.py"
  touch converted
fi
# All is in 32 bits, since a build for any x86 CPU takes minutes over 16-bit numbers.
exec llama-server --model model.gguf --mmproj projector.gguf --alias smolvlm --n-predict 256 --parallel 1 \
  --flash-attn off --cache-type-k f32 --cache-type-v f32 --offline --metrics \
  --host 127.0.0.1 --port "${2:-8000}" "${@:3}"
