"""Checkpoints with random weights, in folders like those of the model hub."""

import torch
import transformers


def write_whisper(folder, seed=0):
    sizes = {"d_model": 32, "encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 64}
    sizes |= {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8, "max_source_positions": 50}
    torch.manual_seed(seed)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes, init_std=0.1))
    model.bfloat16().float().save_pretrained(folder)
    return folder


def write_ast(folder):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    model = transformers.ASTForAudioClassification(transformers.ASTConfig(**sizes, max_length=100))
    for weight in model.base_model.embeddings.parameters(recurse=False):  # they start at zero
        torch.nn.init.normal_(weight, std=0.1)
    model.bfloat16().float().save_pretrained(folder)
    transformers.ASTFeatureExtractor(max_length=100, mean=-4, std=3).save_pretrained(folder)
    return folder
