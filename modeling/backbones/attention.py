"""Queries, keys, values and head outputs of a timm attention layer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

PARTS = ("queries", "keys", "values", "heads")


def last_attention(module: nn.Module) -> nn.Module | None:
    """The last block's attention, if it is of the kind that sees all patches at once."""
    blocks = getattr(module, "blocks", None)
    if not isinstance(blocks, nn.Sequential | nn.ModuleList):
        return None
    attention = getattr(blocks[-1], "attn", None)
    needed = ("q_norm", "k_norm", "proj", "num_heads")
    return attention if all(hasattr(attention, name) for name in needed) else None


@contextmanager
def recording(attention: Any) -> Iterator[dict[str, Tensor]]:
    """Fill a dict with PARTS, each (batch, tokens, heads, width), during a forward pass."""
    parts: dict[str, Tensor] = {}

    def by_head(tokens: Tensor) -> Tensor:
        return torch.unflatten(tokens, -1, (attention.num_heads, -1))

    # q_norm and k_norm come before any rotary embedding, and no variant bypasses them.
    with ExitStack() as hooks:
        for handle in (
            attention.q_norm.register_forward_hook(
                lambda _, __, out: parts.update(queries=out.transpose(1, 2))
            ),
            attention.k_norm.register_forward_hook(
                lambda _, __, out: parts.update(keys=out.transpose(1, 2))
            ),
            attention.register_forward_pre_hook(
                lambda _, inputs: parts.update(values=by_head(_values(attention, inputs[0])))
            ),
            attention.proj.register_forward_pre_hook(
                lambda _, inputs: parts.update(heads=by_head(inputs[0]))
            ),
        ):
            hooks.callback(handle.remove)
        yield parts


def _values(attention: Any, tokens: Tensor) -> Tensor:
    """Computed anew, since some DINOv3 variants use qkv's weights without calling it."""
    if attention.qkv is None:
        values: Tensor = attention.v_proj(tokens)
        return values
    fused_bias = attention.qkv.bias
    bias = getattr(attention, "v_bias", None) if fused_bias is None else fused_bias.chunk(3)[2]
    return functional.linear(tokens, attention.qkv.weight.chunk(3)[2], bias)
