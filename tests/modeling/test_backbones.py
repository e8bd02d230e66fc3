import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn
from torch.nn import functional

from twodot import paper
from twodot.errors import TwodotError, WeightsUnavailableError
from twodot.modeling.backbones import Backbone, Grid, choose_device, choose_dtype, load_backbone
from twodot.modeling.backbones.kernels import BlockedAttention, blocked_attention
from twodot.modeling.backbones.loading import folder_name

TINY_VIT = "test_vit"
# The paper's nine models are five networks, some with several sets of weights.
ARCHITECTURES = [*{m.timm_name.partition(".")[0]: m.short_name for m in paper.MODELS}.values()]


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def keep_only_local_paths(module):
    """Leave each random filter its middle, so that a change stays where the geometry puts it."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size > (1, 1) and layer.stride == (1, 1):
            middle = layer.kernel_size[0] // 2
            kept = layer.weight.data[..., middle, middle].clone()
            layer.weight.data.zero_()[..., middle, middle] = kept


def most_changed(before, after):
    return (after - before).flatten(2).norm(dim=-1).argmax()


def test_timm_has_the_weights_of_each_of_the_papers_models():
    assert all(folder_name(model.short_name) == model.short_name for model in paper.MODELS)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*ARCHITECTURES, "swin_tiny_patch4_window7_224"])
def test_a_dot_maps_to_its_own_token(name):
    backbone = load_backbone(name, random_weights=True)
    keep_only_local_paths(backbone.module)
    # In each case, rounding or a swap of the axes would name another patch.
    for size, (x, y) in [((101, 59), (76, 26)), ((45, 83), (10, 60))]:
        blank = Image.new("RGB", size, "grey")
        dotted = blank.copy()
        dotted.paste("white", (x - 1, y - 1, x + 2, y + 2))
        before, after = backbone.features([blank, dotted])
        assert after.grid.patch_px in (14, 16)
        assert after.tokens.shape[:2] == after.grid.shape
        assert most_changed(before.tokens, after.tokens) == after.grid.index(x, y)
        if backbone.has_attention:
            keys = before.attention["keys"], after.attention["keys"]
            assert most_changed(*keys) == after.grid.index(x, y)
    assert backbone.has_attention == backbone.timm_name.startswith(("vit", "deit"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "tf_mobilenetv3_small_minimal_100"])
@pytest.mark.parametrize("dot", [(195, 124), (172, 115)])
def test_a_padded_convolutions_token_is_found_half_a_patch_off(name, dot):
    backbone = load_backbone(name, random_weights=True)
    for layer in backbone.module.modules():  # a plain blur, whose peak is at the nearest token
        if isinstance(layer, nn.Conv2d):
            nn.init.constant_(layer.weight, 1 / layer.weight[0].numel())
        elif isinstance(layer, nn.BatchNorm2d):
            nn.init.ones_(layer.weight)
    backbone.mean, (x, y) = (0, 0, 0), dot
    dotted = (blank := Image.new("RGB", (351, 253))).copy()
    dotted.paste("white", (x - 1, y - 1, x + 2, y + 2))
    before, after = backbone.features([blank, dotted])
    assert abs(after.grid.origin_px) == pytest.approx(8, abs=0.5)
    assert most_changed(before.tokens, after.tokens) == after.grid.index(x, y)


@pytest.mark.parametrize("name", [TINY_VIT, "vit_small_patch16_dinov3_qkvb"])
def test_the_recorded_parts_are_those_that_attention_uses(name, monkeypatch):
    backbone = load_backbone(name, random_weights=True)
    attention = backbone.module.blocks[-1].attn
    for parameter in attention.parameters():
        nn.init.normal_(parameter, std=0.05)
    calls, attend = [], functional.scaled_dot_product_attention

    def spy(*parts, **options):
        calls.append((*parts, attend(*parts, **options)))
        return calls[-1][-1]

    monkeypatch.setattr(functional, "scaled_dot_product_attention", spy)
    (features,) = backbone.features([noise(70, 40)])
    rotated = hasattr(backbone.module, "rope")
    for part, used in zip(("queries", "keys", "values", "heads"), calls[-1], strict=True):
        ours = features.attention[part].flatten(0, 1)
        used = used[0, :, backbone.module.num_prefix_tokens :].transpose(0, 1)
        if rotated and part in ("queries", "keys"):  # ours come before the rotation
            assert not torch.allclose(ours, used, atol=1e-3)
            ours, used = ours.norm(dim=-1), used.norm(dim=-1)
        torch.testing.assert_close(ours, used, atol=1e-4, rtol=1e-4)
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in backbone.module.modules())


@pytest.mark.parametrize("name", [TINY_VIT, "test_convnext", "test_resnet"])
def test_the_last_layer_is_the_normalised_output_of_timm(name):
    backbone = load_backbone(name, random_weights=True)
    pixels = backbone.prepare(picture := noise(70, 40))[None]
    tokens = backbone.features([picture])[0].tokens
    expected = backbone.last_tokens(backbone.module.forward_features(pixels), pixels)[0]
    torch.testing.assert_close(tokens, expected[: len(tokens)], atol=1e-4, rtol=1e-4)
    if name != "test_resnet":
        assert tokens.mean(-1).abs().max() < 1e-4


def test_input_is_normalised_by_the_weights_own_values_and_padded():
    backbone = load_backbone(TINY_VIT, random_weights=True)
    assert backbone.mean == (0.5, 0.5, 0.5)
    pixels = backbone.prepare(Image.new("RGB", (17, 15), "white"))
    assert pixels.shape == (3, 16, 32)
    assert (pixels[:, :15, :17] == 1).all()
    assert pixels.sum() == 3 * 15 * 17


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([(14, 0), (16, -7.75), (1, -0.25)]))
def test_patches_share_out_every_pixel(width, height, geometry):
    grid = Grid.covering((width, height), *geometry)
    mask = np.random.default_rng(width).random((height, width)) < 0.5
    y, x = np.nonzero(mask)
    counts = np.bincount(grid.index(x, y), minlength=grid.rows * grid.columns)
    np.testing.assert_allclose(grid.coverage(mask).ravel() * grid.patch_px**2, counts)


def test_blocked_attention_is_attention_even_with_a_large_common_key():
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 2, 2, 600, 16)
    expected = functional.scaled_dot_product_attention(queries, keys + 50, values)
    assert (blocked_attention(queries, keys + 50, values) - expected).abs().max() < 0.03
    with BlockedAttention():
        assert (
            functional.scaled_dot_product_attention(queries, keys, values).dtype == torch.bfloat16
        )
        masked = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    torch.testing.assert_close(masked[:, :, 0], values[:, :, 0])


def test_weights_that_cannot_be_had_are_an_error_with_the_cure(monkeypatch):
    def refuse(*_, **__):
        raise OSError("gated repo")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", refuse)
    with pytest.raises(WeightsUnavailableError, match=r"gated repo.*test_vit=FILE"):
        load_backbone(TINY_VIT)


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("dinov22", "Did you mean 'dinov2'"),
        ("resnet18.a9", "It has: resnet18.a1_in1k"),
        ("dinov3=nowhere.pth", "nowhere.pth is not a file"),
        (__file__, "name its architecture too"),
    ],
)
def test_a_wrong_name_is_explained_before_anything_loads(name, fix):
    with pytest.raises(TwodotError, match=fix):
        folder_name(name)


def test_a_module_of_ones_own_is_a_backbone():
    module = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.AvgPool2d(4))
    backbone = Backbone(module, "mine")
    (features,) = backbone.features([noise(70, 40)])
    assert features.grid == Grid(6, 9, 8, -0.5)
    assert backbone.cache_key is None


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (nn.Flatten(), "returns no"),
        (nn.AdaptiveAvgPool2d(7), "doesn't tile"),
        (nn.Conv2d(1, 4, 8, 8), "fails on a"),
    ],
)
def test_a_module_without_a_patch_grid_is_refused(module, cause):
    with pytest.raises(TwodotError, match=cause):
        Backbone(module, "mine")


def test_devices_and_precision(monkeypatch):
    with pytest.raises(TwodotError, match="no device 'cuda:99'"):
        choose_device("cuda:99")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert choose_dtype("auto", choose_device("cpu")) == torch.float32
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device().type == "mps"


def test_a_gpu_that_is_listed_but_unusable_is_not_chosen(monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # as with too old a driver
    assert choose_device().type == "cpu"

    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device().type == "cpu"
    assert "no kernel image" in capsys.readouterr().err
    with pytest.raises(TwodotError, match="no kernel image"):
        choose_device("cuda")


def test_a_forward_pass_has_tf32_off():
    backbone, seen = Backbone(nn.AvgPool2d(8), "mine"), []
    switches = torch.backends.cudnn, torch.backends.cuda.matmul
    for switch in switches:
        switch.allow_tf32 = True
    backbone.module.register_forward_hook(lambda *_: seen.extend(s.allow_tf32 for s in switches))
    backbone.features([noise(16, 16)])
    assert seen == [False, False]
    torch.backends.fp32_precision = torch.backends.cudnn.fp32_precision = "tf32"  # the newer way
    backbone.features([noise(16, 16)])
    assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.get_float32_matmul_precision() == "highest"


def test_a_module_with_only_buffers_is_where_they_are():
    backbone = Backbone(nn.BatchNorm2d(3, affine=False), "mine")
    assert backbone.to(torch.device("meta")).device.type == "meta"


def test_bfloat16_is_the_default_only_for_weights_known_to_bear_it(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    cpu, known = choose_device("cpu"), load_backbone("resnet18")
    assert known.at_precision(cpu).dtype == torch.bfloat16
    torch.save(known.module.state_dict(), tmp_path / "other.pt")
    for unknown in (
        load_backbone(f"resnet18={tmp_path / 'other.pt'}"),
        load_backbone("test_convnext", random_weights=True),
        Backbone(known.module, "mine"),
    ):
        assert unknown.at_precision(cpu).dtype == torch.float32
        assert unknown.at_precision(cpu, "bfloat16").dtype == torch.bfloat16
