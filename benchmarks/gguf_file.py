"""A transformers checkpoint as a file for llama.cpp."""

import json
from pathlib import Path

import gguf
import transformers


def write_gguf(name: str, path: Path, *, eight_bits: bool = False) -> None:
    """Of a SmolLM or Granite 3 checkpoint, in float16 or Q8_0."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(name), model.config
    writer = gguf.GGUFWriter(path, config.model_type, use_temp_file=True)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.model_type == "granite":
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_logit_scale(config.logits_scaling)

    tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for special in tokenizer.added_tokens_decoder:
        kinds[special] = gguf.TokenType.CONTROL
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre({"smollm3": "llama-bpe", "granite": "refact"}.get(config.model_type, "smollm"))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    matrices = gguf.GGMLQuantizationType["Q8_0" if eight_bits else "F16"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        weight = parameter.detach().float()
        if "q_proj" in key or "k_proj" in key:  # llama.cpp rotates neighbours, and transformers halves
            halves = weight.reshape(
                -1, 2, config.hidden_size // config.num_attention_heads // 2, config.hidden_size
            )
            weight = halves.transpose(1, 2).reshape(weight.shape)
        kind = matrices if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        stored = gguf.quantize(weight.numpy(), kind)
        writer.add_tensor(names.get_name(key, try_suffixes=(".weight",)), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
