"""Which device runs a network, and at which precision."""

import torch

from twodot.errors import TwodotError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, then Apple's MPS, then the CPU."""
    present = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        return torch.device(next(kind for kind, count in present.items() if count))
    kind, _, number = name.partition(":")
    if not (number or "0").isdecimal() or int(number or 0) >= present.get(kind, 0):
        usable = ", ".join(kind for kind, count in present.items() if count)
        raise TwodotError(f"PyTorch finds no device '{name}' here. Choose one of: auto, {usable}.")
    return torch.device(name)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` takes bfloat16 only where the hardware computes in it; elsewhere it is slower."""
    if precision == "auto":
        precision = "bfloat16" if _has_bfloat16(device) else "float32"
    return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]


def needs_blocked_attention(device: torch.device, dtype: torch.dtype) -> bool:
    """Without Intel's AMX, PyTorch's fused attention is no faster in bfloat16 than in float32."""
    return (
        (device.type, dtype) == ("cpu", torch.bfloat16)
        and _has_bfloat16(device)
        and not torch.cpu._is_amx_tile_supported()
    )


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
