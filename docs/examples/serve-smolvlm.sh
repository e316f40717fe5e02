#!/usr/bin/env bash
# Serves a small real vision model on the CPU, behind OpenAI's chat API. Usage: serve-smolvlm.sh FOLDER [PORT]
# FOLDER gets its own Python environment and the model, about 2.5 GB in all. Then, in another terminal:
#
#   OPENAI_BASE_URL=http://127.0.0.1:8000/v1 vialscope run TASKS -m openai/smolvlm -a direct --judge rules -n 1
#
# The model rarely keeps the answer format and never calls a tool. It proves the plumbing, and no more.
set -euo pipefail
mkdir -p "${1:?give a folder for the model}"
cd "$1"

if [[ ! -e ready ]]; then
  python3 -m venv venv
  venv/bin/pip install --quiet 'torch==2.13.0' 'transformers[serving]==5.27.1' pillow num2words requests
  venv/bin/python - <<'PYTHON'
import json
from pathlib import Path

from huggingface_hub import snapshot_download

snapshot_download("HuggingFaceTB/SmolVLM-500M-Instruct", local_dir="smolvlm", ignore_patterns=["onnx/*"])
# One 512-pixel view of each image keeps a reply to seconds, and sampling makes rollouts differ.
for name, changes in {
    "preprocessor_config.json": {"do_image_splitting": False, "size": {"longest_edge": 512}},
    "generation_config.json": {"do_sample": True},
}.items():
    file = Path("smolvlm", name)
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
PYTHON
  touch ready
fi
exec venv/bin/transformers serve smolvlm --host 127.0.0.1 --port "${2:-8000}" --device cpu --dtype bfloat16
