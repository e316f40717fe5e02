"""Downloads SmolVLM and writes it into the working folder for llama.cpp. It needs no PyTorch."""

import json
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

SOURCE = Path(snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", ignore_patterns=["onnx/*"]))
SHRINK = 2  # one view of each image, at half the model's own size, keeps a reply to seconds on any CPU


def read(name):
    return json.loads((SOURCE / name).read_text(encoding="utf-8"))


def weights():
    for name, tensor in safetensors.deserialize((SOURCE / "model.safetensors").read_bytes()):
        # A bfloat16 is the upper half of a float32.
        values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        yield name, values.reshape(tensor["shape"])


def language_model(text):
    writer = gguf.GGUFWriter("model.gguf", "llama")
    writer.add_block_count(text["num_hidden_layers"])
    writer.add_context_length(text["max_position_embeddings"])
    writer.add_embedding_length(text["hidden_size"])
    writer.add_feed_forward_length(text["intermediate_size"])
    writer.add_head_count(text["num_attention_heads"])
    writer.add_head_count_kv(text["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(text["rms_norm_eps"])
    writer.add_rope_freq_base(text["rope_theta"])
    tokenizer = read("tokenizer.json")
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(text["bos_token_id"])
    writer.add_eos_token_id(special["<end_of_utterance>"])
    writer.add_chat_template(read("chat_template.json")["chat_template"])
    return writer


def projector(config):
    writer, vision = gguf.GGUFWriter("projector.gguf", "clip"), config["vision_config"]
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_image_size(vision["image_size"] // SHRINK)
    writer.add_vision_preproc_image_size(vision["image_size"] // SHRINK)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_use_gelu(True)
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    return writer


def main():
    config = read("config.json")
    text = config["text_config"]
    language, vision = language_model(text), projector(config)
    names = {
        language: gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, text["num_hidden_layers"]),
        vision: gguf.get_tensor_name_map(
            gguf.MODEL_ARCH.MMPROJ, config["vision_config"]["num_hidden_layers"]
        ),
    }
    for name, values in weights():
        writer = vision if name.startswith(("model.vision_model", "model.connector")) else language
        if writer is language and name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring rows of a head, where transformers pairs its two halves.
            halves = values.reshape(-1, 2, text["head_dim"] // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if "position_embedding" in name:
            side = config["vision_config"]["image_size"] // config["vision_config"]["patch_size"]
            values = values.reshape(side, side, -1)[::SHRINK, ::SHRINK].reshape(-1, values.shape[1])
        writer.add_tensor(
            names[writer].get_name(name.replace("text_model.", ""), (".weight", ".bias")), values
        )
    for writer in (language, vision):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


if __name__ == "__main__":
    main()
