"""Convert ibm-granite/granite-4.0-350m to a Q8_0 GGUF with only gguf and numpy: convert.py MODEL_DIR OUT.gguf"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np

Q8 = gguf.GGMLQuantizationType.Q8_0


def write_settings(writer, config):
    heads = config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def write_tokenizer(writer, config, folder):
    tokenizer, kinds = json.loads((folder / "tokenizer.json").read_bytes()), gguf.TokenType
    known = {number: (text, kinds.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        is_control = added["special"] or added["content"].startswith("<|")
        known[added["id"]] = added["content"], kinds.CONTROL if is_control else kinds.USER_DEFINED
    tokens = [known.get(number, (f"[PAD{number}]", kinds.UNUSED)) for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))


def tensors(config, folder):
    raw = np.memmap(folder / "model.safetensors", np.uint8, "r")
    (header_size,) = struct.unpack("<Q", raw[:8])
    index = json.loads(bytes(raw[8 : 8 + header_size]))

    def weight(name):
        entry = index[f"model.{name}.weight"]
        assert entry["dtype"] == "BF16"
        start, end = (8 + header_size + offset for offset in entry["data_offsets"])
        widened = np.array(raw[start:end]).view(np.uint16).astype(np.uint32) << 16
        return widened.view(np.float32).reshape(entry["shape"])

    def in_rope_order(matrix, heads):
        return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)

    yield "token_embd", weight("embed_tokens")
    yield "output_norm", weight("norm")
    for number in range(config["num_hidden_layers"]):
        layer, block = f"layers.{number}.", f"blk.{number}."
        gate, up = np.split(weight(layer + "shared_mlp.input_linear"), 2)
        yield block + "attn_norm", weight(layer + "input_layernorm")
        yield block + "ffn_norm", weight(layer + "post_attention_layernorm")
        yield block + "attn_q", in_rope_order(weight(layer + "self_attn.q_proj"), config["num_attention_heads"])
        yield block + "attn_k", in_rope_order(weight(layer + "self_attn.k_proj"), config["num_key_value_heads"])
        yield block + "attn_v", weight(layer + "self_attn.v_proj")
        yield block + "attn_output", weight(layer + "self_attn.o_proj")
        yield block + "ffn_gate", gate
        yield block + "ffn_up", up
        yield block + "ffn_down", weight(layer + "shared_mlp.output_linear")


def convert(folder, output):
    config = json.loads((folder / "config.json").read_bytes())
    assert set(config["layer_types"]) == {"attention"} and not config["num_local_experts"]
    writer = gguf.GGUFWriter(output, "granite")
    writer.add_name(folder.name)
    write_settings(writer, config)
    write_tokenizer(writer, config, folder)
    for name, tensor in tensors(config, folder):
        if tensor.ndim == 1:
            writer.add_tensor(f"{name}.weight", tensor)
        else:
            writer.add_tensor(f"{name}.weight", gguf.quantize(tensor, Q8), raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), sys.argv[2])
